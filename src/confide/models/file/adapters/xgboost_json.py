"""An XGBoost booster as its JSON model, with each tree's lists as arrays and every index checked."""

import json
import re
from typing import Any

import numpy as np

from confide.models.file.adapters.base import ensure, ensure_array, ensure_below, ensure_shallow, ensure_tree

_NODE_FIELDS = {
    **dict.fromkeys(("left_children", "right_children", "parents", "split_indices"), "<i4"),
    **dict.fromkeys(("default_left", "split_type"), "u1"),
    **dict.fromkeys(("split_conditions", "base_weights", "loss_changes", "sum_hessian"), "<f4"),
}
_NODE = np.dtype(list(_NODE_FIELDS.items()))
_CATEGORY_FIELDS = ("categories", "categories_nodes", "categories_segments", "categories_sizes")
_OBJECTIVES = (
    "binary:logistic",
    "binary:logitraw",
    "binary:hinge",
    "multi:softprob",
    "multi:softmax",
    "reg:logistic",
)
_MOST_CLASSES, _MOST_FEATURES, _MOST_CATEGORIES = 100_000, 2**24, 2**20
_NO_PARENT = 2**31 - 1


def pack(booster: Any) -> dict[str, Any]:
    state = json.loads(booster.save_raw("json"))
    model = _model(state["learner"])
    for place, tree in enumerate(model.get("trees", ())):
        ensure(int(tree["tree_param"]["size_leaf_vector"]) <= 1, "XGBoost's vector leaves are not supported")
        nodes = np.empty(len(tree["parents"]), _NODE)
        for name in _NODE_FIELDS:
            nodes[name] = tree[name]
        model["trees"][place] = {"nodes": nodes, "categories": [tree[name] for name in _CATEGORY_FIELDS]}
    return state


def build(cls: Any, state: dict[str, Any]) -> Any:
    learner = state["learner"]
    n_features, n_outputs = _check_shape(learner)
    model = _model(learner)
    if learner["gradient_booster"]["name"] == "gblinear":
        ensure(
            len(model["weights"]) == (n_features + 1) * n_outputs, "XGBoost's weights do not match its shape"
        )
    else:
        _check_rounds(learner["gradient_booster"], model, n_outputs)
        _check_encoder(model.get("cats"), n_features)
        model["trees"] = [_tree_json(place, tree, n_features) for place, tree in enumerate(model["trees"])]
    booster = cls()
    booster.load_model(bytearray(json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode()))
    return booster


def _model(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    ensure(booster["name"] in ("gbtree", "dart", "gblinear"), "XGBoost's kind of booster is unknown")
    return booster["gbtree"]["model"] if booster["name"] == "dart" else booster["model"]


def _count(text: str, most: int) -> int:
    ensure(re.fullmatch(r"[0-9]{1,9}", text) and int(text) <= most, "one of XGBoost's counts is out of range")
    return int(text)


def _check_shape(learner: dict[str, Any]) -> tuple[int, int]:
    shape, objective = learner["learner_model_param"], learner["objective"]
    n_features, n_classes = (
        _count(shape["num_feature"], _MOST_FEATURES),
        _count(shape["num_class"], _MOST_CLASSES),
    )
    ensure(n_features > 0 and shape["num_target"] == "1", "XGBoost must have features, and one target")
    ensure(
        objective["name"] in _OBJECTIVES, f"XGBoost's objective {objective['name']!r} is not a classifier's"
    )
    if objective["name"].startswith("multi:"):
        agreed = n_classes > 0 and objective["softmax_multiclass_param"] == {"num_class": shape["num_class"]}
        ensure(agreed, "XGBoost's objective does not match its classes")
    n_outputs = max(n_classes, 1)
    ensure(
        np.size(json.loads(shape["base_score"])) in (1, n_outputs), "XGBoost's base score has the wrong size"
    )
    for names in (learner["feature_names"], learner["feature_types"]):
        ensure(len(names) in (0, n_features), "XGBoost's names do not match its features")
    return n_features, n_outputs


def _integers(values: list[int], what: str) -> np.ndarray:
    ensure(type(values) is list and all(type(value) is int for value in values), f"{what} is not of integers")
    return np.array(values, np.int64)


def _check_starts(starts: list[int], total: int, what: str) -> None:
    ends = _integers(starts, what)
    ensure(
        len(ends) and ends[0] == 0 and ends[-1] == total and (np.diff(ends) >= 0).all(),
        f"{what} is out of order",
    )


def _check_rounds(booster: dict[str, Any], model: dict[str, Any], n_outputs: int) -> None:
    n_trees, counts = len(model["trees"]), model["gbtree_model_param"]
    ensure(counts["num_trees"] == str(n_trees), "XGBoost miscounts its trees")
    ensure(_count(counts["num_parallel_tree"], max(n_trees, 1)) > 0, "XGBoost miscounts its trees")
    outputs = _integers(model["tree_info"], "XGBoost's list of classes")
    ensure_below(outputs, n_outputs, "the class of an XGBoost tree")
    ensure(len(outputs) == len(booster.get("weight_drop", outputs)) == n_trees, "XGBoost miscounts its trees")
    _check_starts(model["iteration_indptr"], n_trees, "XGBoost's list of rounds")


def _check_encoder(encoder: dict[str, Any] | None, n_features: int) -> None:
    """The categories seen in training, by which XGBoost recodes a frame's."""
    if not encoder or not any(encoder.values()):
        return
    what, sizes = "XGBoost's list of categories", []
    for column in encoder["enc"]:
        if "offsets" in column and (column["offsets"] or column["values"]):
            _check_starts(column["offsets"], len(column["values"]), what)
        sizes.append(max(len(column["offsets"]) - 1, 0) if "offsets" in column else len(column["values"]))
    ends = np.cumsum([0, *sizes])
    order = _integers(encoder["sorted_idx"], what)
    sound = (
        len(sizes) == n_features and encoder["feature_segments"] == ends.tolist() and len(order) == ends[-1]
    )
    ensure(
        sound and (order >= 0).all() and (order < np.repeat(sizes, sizes)).all(), f"{what} is out of range"
    )


def _tree_json(place: int, tree: dict[str, Any], n_features: int) -> dict[str, Any]:
    nodes = ensure_array(tree["nodes"], "V", (None,), "an XGBoost tree")
    ensure(nodes.dtype == _NODE, "an XGBoost tree's nodes have the wrong fields")
    left, right, parents = nodes["left_children"], nodes["right_children"], nodes["parents"]
    splits = left != -1
    ensure_tree(left, right, splits)
    ensure_shallow(left, right, splits)
    ensure_below(nodes["split_indices"][splits], n_features, "the feature of an XGBoost tree")
    # Its predictor takes the right child to be the node after the left one, and climbs by `parents`.
    splitting = np.flatnonzero(splits)
    linked = (
        (right[splits] == left[splits] + 1)
        & (parents[left[splits]] == splitting)
        & (parents[right[splits]] == splitting)
    )
    climbs = parents[0] == _NO_PARENT and ((parents >= 0) & (parents < np.arange(len(nodes))))[1:].all()
    ensure(linked.all() and climbs and (right[~splits] == -1).all(), "an XGBoost tree's links disagree")
    _check_categories(tree["categories"], nodes)
    # Pruning leaves nodes behind, marked by this feature.
    deleted = np.count_nonzero((nodes["split_indices"] == _NO_PARENT) & (nodes["default_left"] == 1))
    ensure(2 * len(splitting) + 1 + deleted == len(nodes), "an XGBoost tree has nodes that no row can reach")
    counts = {
        "num_deleted": deleted,
        "num_feature": n_features,
        "num_nodes": len(nodes),
        "size_leaf_vector": 1,
    }
    return {
        "id": place,
        "tree_param": {name: str(count) for name, count in counts.items()},
        **{name: nodes[name].tolist() for name in _NODE_FIELDS},
        **dict(zip(_CATEGORY_FIELDS, tree["categories"], strict=True)),
    }


def _check_categories(lists: list[list[int]], nodes: np.ndarray) -> None:
    what, by_category = "an XGBoost tree's list of categories", np.flatnonzero(nodes["split_type"])
    if len(by_category) == 0 and lists == [[], [], [], []]:
        return
    codes, owners, starts, sizes = (_integers(values, what) for values in lists)
    ensure_below(codes, _MOST_CATEGORIES, what)
    sound = (
        nodes["split_type"].max() <= 1 and np.array_equal(owners, by_category) and len(sizes) == len(owners)
    )
    sound = sound and ((sizes > 0) & (sizes <= len(codes))).all() and sizes.sum() == len(codes)
    ensure(sound and np.array_equal(starts, np.cumsum(sizes) - sizes), f"{what} is out of range")
