"""`DecisionTree`: one tree of the engine, as a scikit-learn classifier."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from confide.support.threads import thread_count
from confide.tables.encoding import ColumnEncoder
from confide.trees import inputs
from confide.trees.forest import Forest
from confide.trees.growing import Grower, Tree
from confide.trees.predicting import Voting, fuse_leaves
from confide.trees.splitting import Limits


class DecisionTree(ClassifierMixin, BaseEstimator):
    """A classification tree that takes missing cells, infinities, text columns and sparse input.

    With no arguments it is fully grown and looks at every feature.

    Parameters
    ----------
    max_depth : int or None
        The most splits between the root and a leaf.
    min_samples_leaf : int
        The fewest rows in a leaf. With weights, a row counts by its weight against the mean.
    min_weight_fraction_leaf : float
        The least share of all the weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        How many features, or what share of them, a split tries. Those constant in the node do not count.
    class_weight : "balanced", dict or None
    random_state : int, generator or None
        Sets the order in which features are tried, which also breaks ties.
    """

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = inputs.check_table(self, X, reset=True)
        n_rows, n_features = X.shape
        classes, labels = inputs.check_labels(y, n_rows)
        weights = inputs.check_weights(sample_weight, n_rows, self.class_weight, classes, labels)
        (seed,) = inputs.draw_seeds(self.random_state, 1)
        encoder = ColumnEncoder.of(X)
        grower = Grower(inputs.encode(encoder, X), labels, len(classes), weights, thread_count(None))
        tree = grower.grow(np.arange(n_rows), None, self.limits, seed)
        self.classes_, self.encoder_ = classes, encoder
        self.forest_ = Forest.of_trees([tree], n_features, len(classes))
        self.feature_importances_ = importances([tree], n_features)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        if not hasattr(self, "forest_"):
            check_is_fitted(self, "forest_")
        # With no admission and no weights, confidence is not read.
        everyone = Voting(np.empty(0), 0, 0.0, False)
        return fuse_leaves(self.forest_, inputs.engine_input(self, self.encoder_, X), everyone)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def limits(self, n_features: int, n_rows: int, weight: int) -> Limits:
        """Check the parameters, and state them as the grower takes them."""
        depth, leaf, wanted = self.max_depth, self.min_samples_leaf, self.max_features
        inputs.require(
            "max_depth", depth, depth is None or inputs.is_count(depth), "None or an integer from 1"
        )
        inputs.require("min_samples_leaf", leaf, inputs.is_count(leaf), "an integer from 1")
        named: dict[Any, Any] = {
            None: n_features,
            "sqrt": math.sqrt(n_features),
            "log2": math.log2(n_features),
        }
        tried = named.get(wanted)
        if tried is None:
            is_valid = inputs.is_count(wanted) or inputs.is_share(wanted)
            inputs.require("max_features", wanted, is_valid, "a count, a share, 'sqrt', 'log2' or None")
            tried = wanted if isinstance(wanted, Integral) else float(wanted or 0) * n_features
        share = self.min_weight_fraction_leaf
        inputs.require("min_weight_fraction_leaf", share, share == 0 or inputs.is_share(share), "from 0 to 1")
        least_weight = max(1, math.ceil(share * weight), 0 if leaf == 1 else int(leaf) * weight // n_rows)
        return Limits(max(1, int(tried)), int(depth or 2**31), min(least_weight, 2**61))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def importances(trees: Sequence[Tree], n_features: int) -> np.ndarray:
    """Each feature's share of the fall in impurity, with every tree counting the same."""
    totals = np.zeros(n_features)
    for tree in trees:
        totals += np.bincount(tree.feature, tree.gain, n_features) / (tree.gain.sum() or 1)
    return totals / (totals.sum() or 1)
