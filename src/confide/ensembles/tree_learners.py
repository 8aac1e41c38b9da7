"""Learners that are confide's own trees: binned once, grown together and kept in one forest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from confide.ensembles.confidence import Measure, confidence_of
from confide.ensembles.fusion import Rule
from confide.support.errors import ConfideError
from confide.tables.encoding import ColumnEncoder
from confide.trees import inputs
from confide.trees.classifier import DecisionTree, importances
from confide.trees.forest import Forest
from confide.trees.growing import Grower, Tree
from confide.trees.predicting import Voting, find_leaves, fuse_leaves


class TreeTrainer:
    """Grows trees like `base` on samples of one table."""

    def __init__(
        self,
        base: DecisionTree,
        X: Any,
        classes: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
        threads: int,
    ) -> None:
        self.base, self.n_classes, self.labels, self.threads = base, len(classes), labels, threads
        weights = inputs.check_weights(weights, len(labels), base.class_weight, classes, labels)
        self.encoder = ColumnEncoder.of(X)
        self.X = inputs.encode(self.encoder, X)
        self.grower = Grower(self.X, labels, len(classes), weights, threads)

    def prepare(self, index: int, seed: int) -> int:
        return seed

    def train(self, seed: int, rows: np.ndarray, features: np.ndarray | None) -> Tree:
        return self.grower.grow(rows, features, self.base.limits, seed)

    def training_confidence(self, tree: Tree, measure: Measure) -> np.ndarray:
        if len(tree.mixed_leaves) == 0 and not callable(measure):
            return np.ones(len(self.labels))  # wherever a row lands, the leaf is pure
        forest = self.join([tree])
        by_slot = confidence_of(forest.values, measure).take(~forest.children, mode="clip")
        return by_slot.take(find_leaves(forest, self.X, self.threads)[0])

    def finish(self, trees: list[Tree], features: list[np.ndarray | None]) -> "TreeLearners":
        shares = importances(trees, self.X.shape[1])
        return TreeLearners(clone(self.base), self.encoder, self.join(trees), features, shares)

    def join(self, trees: list[Tree]) -> Forest:
        return Forest.of_trees(trees, self.X.shape[1], self.n_classes)


@dataclass(eq=False)
class TreeLearners:
    """An ensemble's fitted trees."""

    base: DecisionTree
    encoder: ColumnEncoder
    forest: Forest
    features: list[np.ndarray | None]
    importances: np.ndarray
    sharpness: float | None = None

    def check(self, ensemble: Any, X: Any) -> Any:
        return inputs.engine_input(ensemble, self.encoder, X)

    def outputs(self, X: Any, measure: Measure, threads: int) -> tuple[np.ndarray, np.ndarray]:
        leaves = ~self.forest.children[find_leaves(self.forest, X, threads)]
        return self.forest.values[leaves], confidence_of(self.forest.values, measure)[leaves]

    def fused(self, X: Any, rule: Rule, measure: Measure, threads: int, class_only: bool) -> np.ndarray:
        cached = self.__dict__.get("_voting")
        if cached is None or cached[0] != (rule, measure):
            voting = Voting(confidence_of(self.forest.values, measure), *rule, self.sharpness or 0.0)
            cached = self.__dict__["_voting"] = (rule, measure), voting
        return fuse_leaves(self.forest, X, cached[1], threads, class_only)

    def estimators(self) -> list[DecisionTree]:
        return [self._estimator(index) for index in range(self.forest.n_trees)]

    def _estimator(self, index: int) -> DecisionTree:
        """One tree as an estimator that, like any other learner, takes its own columns only."""
        tree, forest, encoder = clone(self.base), self.forest.tree(index), self.encoder
        if (columns := self.features[index]) is not None:
            own = np.searchsorted(columns, forest.feature).astype(np.uint32)
            forest, encoder = replace(forest, n_features=len(columns), feature=own), encoder.among(columns)
        tree.classes_, tree.encoder_, tree.forest_ = np.arange(forest.n_classes), encoder, forest
        tree.__dict__.update(n_features_in_=forest.n_features, _columns=None)
        return tree

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if not (self.sharpness is None or (isinstance(self.sharpness, float) and 0 < self.sharpness < 10)):
            raise ConfideError("The model's calibration is damaged. Use an intact copy, or fit again.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_voting"}
