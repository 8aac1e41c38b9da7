"""Adapters for scikit-learn's trees and boosted trees, whose compiled walks check no index."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from confide.models.file.adapters.base import (
    Adapter,
    ensure,
    ensure_array,
    ensure_below,
    ensure_tree,
    for_each,
    pack_without,
)

_TREE_MODELS = "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
_HISTOGRAM_BOOSTER = "sklearn.ensemble.HistGradientBoostingClassifier"
_HISTOGRAM_PARTS = "sklearn.ensemble._hist_gradient_boosting"


def _pack_tree(tree: Any) -> dict[str, Any]:
    state = tree.__getstate__()
    return {"n_features": tree.n_features, "nodes": state["nodes"], "values": state["values"]}


def _build_tree(cls: Any, state: dict[str, Any]) -> Any:
    nodes = ensure_array(state["nodes"], "V", (None,), "a tree's list of nodes")
    values = ensure_array(state["values"], "f", (len(nodes), 1, None), "a tree's matrix of values")
    ensure(values.size > 0, "a tree has no values")
    tree = cls(state["n_features"], np.array([values.shape[2]], np.intp), 1)
    tree.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": values})
    # Checked as the tree itself now sees them. Its depth sizes a buffer, so is measured and not stored.
    splits = tree.children_left != -1
    ensure_tree(tree.children_left, tree.children_right, splits)
    ensure_below(tree.feature[splits], tree.n_features, "a tree's feature")
    ensure(2 * np.count_nonzero(splits) + 1 == len(nodes), "a tree has nodes that no row can reach")
    ensure(((tree.children_right != -1) == splits).all(), "a tree has a node with one child")
    tree.max_depth = tree.compute_node_depths().max() - 1
    return tree


def _check_tree_model(model: Any) -> None:
    """The model checks the width of its input, so the tree must be no wider than the model."""
    if hasattr(model, "tree_"):
        sound = _is(model.tree_, "Tree") and model.tree_.n_features == operator.index(model.n_features_in_)
        ensure(sound, "a tree does not match the model that holds it")


def _check_gradient_boosting(model: Any) -> None:
    """One compiled loop adds every tree to an array that `init_` shapes, after one check of the input."""
    if not hasattr(model, "estimators_"):
        return
    trees = ensure_array(model.estimators_, "O", (None, None), "a gradient booster's table of trees")
    ensure(
        trees.size and all(_is(tree, "DecisionTreeRegressor") for tree in trees.flat), "a booster lacks trees"
    )
    ensure(len({tree.tree_.n_features for tree in trees.flat}) == 1, "a booster's trees differ in width")
    if type(model.init_) is str:
        columns = model.n_trees_per_iteration_
    else:
        start = model.init_
        from_prior = _is(start, "DummyClassifier") and start._strategy == "prior" and start.n_outputs_ == 1
        ensure(from_prior, "a gradient booster starts from an `init` of its own, which cannot be checked")
        n_classes = len(ensure_array(start.class_prior_, "f", (None,), "a gradient booster's prior"))
        ensure(type(model._loss).__module__ == "sklearn._loss.loss", "a gradient booster has no loss")
        columns = n_classes if model._loss.is_multiclass else 1
    ensure(operator.index(columns) == trees.shape[1], "a booster's trees do not match its classes")


@dataclass
class _WidthGuard:
    """Wraps a histogram booster's encoder of categories, whose output its trees would read unchecked."""

    encoder: Any
    width: int

    def transform(self, X: Any) -> Any:
        rows = self.encoder.transform(X)
        return ensure_array(rows, "f", (None, self.width), "a histogram booster's encoded input")


def _check_histogram_boosting(model: Any) -> None:
    if not hasattr(model, "_predictors"):
        return
    n_features = operator.index(model.n_features_in_)
    ensure(not hasattr(model, "_in_fit") and _is(model._bin_mapper, "_BinMapper"), "a booster is half fitted")
    categorical = ensure_array(
        model._bin_mapper.is_categorical_, "bu", (n_features,), "a booster's categories"
    )
    if model._preprocessor is not None:
        encoder = model._preprocessor
        model._preprocessor = _WidthGuard(
            encoder.encoder if type(encoder) is _WidthGuard else encoder, n_features
        )
    ensure(type(model._predictors) is list, "a histogram booster lacks trees")
    for trees in model._predictors:
        ensure(
            type(trees) is list and all(_is(tree, "TreePredictor") for tree in trees), "a booster lacks trees"
        )
        for tree in trees:
            _check_histogram_tree(tree, categorical)


def _check_histogram_tree(tree: Any, categorical: np.ndarray) -> None:
    from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE

    nodes = ensure_array(tree.nodes, "V", (None,), "a histogram tree's list of nodes")
    ensure(nodes.dtype == PREDICTOR_RECORD_DTYPE, "a histogram tree's nodes have the wrong fields")
    splits = nodes["is_leaf"] == 0
    ensure_tree(nodes["left"], nodes["right"], splits)
    ensure_below(nodes["feature_idx"][splits], len(categorical), "a histogram tree's feature")
    by_category = nodes[splits & (nodes["is_categorical"] != 0)]
    sets = ensure_array(tree.raw_left_cat_bitsets, "u", (None, 8), "a histogram tree's sets of categories")
    ensure_below(by_category["bitset_idx"], len(sets), "a histogram tree's set of categories")
    ensure(categorical[by_category["feature_idx"]].all(), "a histogram tree splits a number by category")


def _is(item: Any, class_name: str) -> bool:
    return type(item).__name__ == class_name and type(item).__module__.startswith("sklearn.")


_TREE_OWNERS = tuple(f"sklearn.tree.{name}" for name in _TREE_MODELS.split())

ADAPTERS = {
    "sklearn.tree._tree.Tree": Adapter(_pack_tree, _build_tree, owners=_TREE_OWNERS),
    **for_each("sklearn.tree", _TREE_MODELS, Adapter(check=_check_tree_model)),
    "sklearn.ensemble.GradientBoostingClassifier": Adapter(check=_check_gradient_boosting),
    # Early stopping by a scorer leaves the class's own method behind as an attribute.
    _HISTOGRAM_BOOSTER: Adapter(pack_without("_raw_predict"), check=_check_histogram_boosting),
    f"{_HISTOGRAM_PARTS}.predictor.TreePredictor": Adapter(owners=(_HISTOGRAM_BOOSTER,)),
    f"{_HISTOGRAM_PARTS}.binning._BinMapper": Adapter(owners=(_HISTOGRAM_BOOSTER,)),
    **for_each(
        "sklearn._loss.loss",
        "ExponentialLoss HalfBinomialLoss",
        Adapter(lambda _: None, lambda cls, _: cls()),
    ),
    "sklearn._loss.loss.HalfMultinomialLoss": Adapter(
        lambda loss: loss.n_classes, lambda cls, n_classes: cls(n_classes=operator.index(n_classes))
    ),
}
