"""A LightGBM booster as the numbers of its model text, which is written afresh once they are checked."""

import operator
import re
from typing import Any

import numpy as np

from confide.models.file.adapters.base import ensure, ensure_array, ensure_below, ensure_shallow, ensure_tree

_SPLIT = np.dtype(
    [
        *((name, "<i4") for name in ("split_feature", "left_child", "right_child", "internal_count")),
        ("decision_type", "u1"),
        *((name, "<f8") for name in ("threshold", "split_gain", "internal_value", "internal_weight")),
    ]
)
_LEAF = np.dtype([("leaf_value", "<f8"), ("leaf_weight", "<f8"), ("leaf_count", "<i4")])
_CATEGORY_FIELDS = ("cat_boundaries", "cat_threshold")
_SIGMOID = r"sigmoid:[0-9]{1,6}(\.[0-9]{1,17})?"
_RANGE_OR_CATEGORIES = re.compile(r"[-+:.\[\]0-9a-z]+")
_MOST_CLASSES = 100_000


def pack(booster: Any) -> dict[str, Any]:
    text = booster.model_to_string(num_iteration=-1).partition("\nend of trees\n")[0]
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.split("\n")) for part in text.split("\nTree=")
    )
    ensure("objective" in header, "LightGBM has an objective of its own, which cannot be stored")
    return {
        "objective": header["objective"],
        "n_outputs": int(header["num_class"]),
        "average_output": "average_output" in header,
        "feature_names": header["feature_names"].split(" "),
        "feature_infos": header["feature_infos"].split(" "),
        "trees": [_pack_tree(fields) for fields in trees],
        "best_iteration": booster.best_iteration,
        "pandas_categorical": booster.pandas_categorical,
    }


def _pack_tree(fields: dict[str, str]) -> dict[str, Any]:
    ensure(fields["is_linear"] == "0", "LightGBM's linear trees are not supported")
    n_leaves = int(fields["num_leaves"])
    splits, leaves = np.zeros(n_leaves - 1, _SPLIT), np.zeros(n_leaves, _LEAF)
    for records in (splits, leaves):
        for name in records.dtype.names or ():
            records[name] = fields[name].split() or 0  # a tree of one leaf gives no weight for it
    categories = [[int(word) for word in fields.get(name, "").split()] for name in _CATEGORY_FIELDS]
    return {
        "splits": splits,
        "leaves": leaves,
        "categories": categories,
        "shrinkage": float(fields["shrinkage"]),
    }


def build(cls: Any, state: dict[str, Any]) -> Any:
    names, infos, trees = list(state["feature_names"]), list(state["feature_infos"]), state["trees"]
    n_outputs = operator.index(state["n_outputs"])
    ensure(
        0 < n_outputs <= _MOST_CLASSES and trees and len(trees) % n_outputs == 0,
        "LightGBM miscounts its trees",
    )
    # The objective has its own count of classes, by which it writes the output.
    many = rf"multiclass num_class:{n_outputs}|multiclassova num_class:{n_outputs} {_SIGMOID}"
    objectives = rf"binary {_SIGMOID}|cross_entropy" if n_outputs == 1 else many
    ensure(re.fullmatch(objectives, state["objective"]), "LightGBM's objective is not a classifier's")
    ensure(0 < len(names) == len(infos), "LightGBM's names do not match its features")
    words = all(re.fullmatch(r"[^ \0\r\n]+", name) for name in names) and all(
        map(_RANGE_OR_CATEGORIES.fullmatch, infos)
    )
    ensure(words, "LightGBM's features have names that it could not read")
    lines = [
        "tree",
        "version=v4",
        f"num_class={n_outputs}",
        f"num_tree_per_iteration={n_outputs}",
        "label_index=0",
        f"max_feature_idx={len(names) - 1}",
        f"objective={state['objective']}",
        *(["average_output"] if state["average_output"] else []),
        f"feature_names={' '.join(names)}",
        f"feature_infos={' '.join(infos)}",
        "",
        *(_tree_text(place, tree, len(names)) for place, tree in enumerate(trees)),
        "end of trees\n\npandas_categorical:null\n",
    ]
    booster = cls(model_str="\n".join(lines))
    booster.best_iteration = operator.index(state["best_iteration"])
    booster.pandas_categorical = state["pandas_categorical"]
    return booster


def _tree_text(place: int, tree: dict[str, Any], n_features: int) -> str:
    splits = ensure_array(tree["splits"], "V", (None,), "a LightGBM tree")
    leaves = ensure_array(tree["leaves"], "V", (len(splits) + 1,), "a LightGBM tree")
    ensure(splits.dtype == _SPLIT and leaves.dtype == _LEAF, "a LightGBM tree's nodes have the wrong fields")
    _check_links(splits)
    ensure_below(splits["split_feature"], n_features, "the feature of a LightGBM tree")
    ensure_below(splits["decision_type"], 12, "the kind of a LightGBM split")
    starts, sets = (
        np.array([operator.index(value) for value in values], np.int64) for values in tree["categories"]
    )
    n_sets = max(len(starts) - 1, 0)
    # A split by category keeps the place of its set of categories in its threshold.
    places = splits["threshold"][splits["decision_type"] & 1 == 1]
    ensure_below(places, n_sets, "a LightGBM tree's set of categories")
    ensure_below(sets, 2**32, "a LightGBM tree's set of categories")
    in_order = n_sets == 0 or (
        starts[0] == 0 and starts[-1] == len(sets) and (starts[1:] > starts[:-1]).all()
    )
    ensure(in_order, "a LightGBM tree's sets of categories are out of order")

    fields = {name: records[name] for records in (splits, leaves) for name in records.dtype.names or ()}
    fields |= dict(zip(_CATEGORY_FIELDS, (starts, sets), strict=True)) if n_sets else {}
    lines = (f"{name}={' '.join(map(repr, values.tolist()))}\n" for name, values in fields.items())
    start = f"Tree={place}\nnum_leaves={len(leaves)}\nnum_cat={n_sets}\n"
    return f"{start}{''.join(lines)}is_linear=0\nshrinkage={float(tree['shrinkage'])!r}\n\n"


def _check_links(splits: np.ndarray) -> None:
    """A negative child, ~k, is leaf k. Number the leaves after the splits, and check it as one tree."""
    n_splits = len(splits)
    children = np.zeros((2, 2 * n_splits + 1), np.int64)
    children[:, :n_splits] = splits["left_child"], splits["right_child"]
    ensure((children[:, :n_splits] < n_splits).all(), "a LightGBM tree's child is out of range")
    left, right = np.where(children < 0, n_splits + ~children, children)
    is_split = np.arange(len(left)) < n_splits
    ensure_tree(left, right, is_split)
    ensure_shallow(left, right, is_split)
