"""Combine classifiers by a vote on their labels, or by the sum or mean of their probabilities."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from confide.support.errors import ConfideError, name_some

RULES = ("unanimous", "majority", "plurality", "weighted", "sum", "mean")


def decide(
    proba: np.ndarray, rule: str, weights: Any = None, undecided: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class, and whether a vote carried, from `proba[member, row, class]`.

    Where no unanimous or majority vote carries, the class is `undecided`. A tied plurality or weighted vote
    goes to the tied class with the largest mean probability.
    """
    if rule not in RULES:
        raise ConfideError(f"rule={rule!r} is not one of {name_some(RULES)}.")
    members, rows, _ = proba.shape
    total = proba.sum(axis=0, dtype=np.float64)
    if rule in ("sum", "mean"):  # they differ by a constant factor, so they always agree
        return total.argmax(axis=1), np.ones(rows, dtype=bool)
    if rule != "weighted" or weights is None:
        weights = np.ones(members)
    votes = np.zeros_like(total)
    for choices, weight in zip(proba.argmax(axis=2), weights, strict=True):
        votes[np.arange(rows), choices] += weight
    most = votes.max(axis=1)
    leader = np.where(np.isclose(votes, most[:, None], rtol=1e-12, atol=0), total, -1).argmax(axis=1)
    needed = {"unanimous": members, "majority": members // 2 + 1}.get(rule, 0)
    return np.where(most >= needed, leader, undecided), most >= needed


def vote_proba(proba: np.ndarray, decision: np.ndarray) -> np.ndarray:
    """The members' mean probabilities, with the decided class raised just enough to lead."""
    mean = proba.mean(axis=0, dtype=np.float64)
    overruled = np.flatnonzero(mean.argmax(axis=1) != decision)
    mean[overruled, decision[overruled]] = mean[overruled].max(axis=1) + 1e-4
    return mean / mean.sum(axis=1, keepdims=True)


class Vote(ClassifierMixin, BaseEstimator):
    """A vote among `members` by one of RULES.

    "weighted" gives each member's label its entry in `weights`. Where no "unanimous" or "majority" vote
    carries, the answer is the class `undecided`: by default the most frequent one in training.
    """

    def __init__(
        self,
        members: Sequence[Any],
        rule: str = "plurality",
        weights: Sequence[float] | None = None,
        undecided: Any = None,
    ) -> None:
        self.members = members
        self.rule = rule
        self.weights = weights
        self.undecided = undecided

    def fit(self, X: Any, y: Any) -> Self:
        return self.adopt([clone(member).fit(X, y) for member in self.members], y)

    def adopt(self, fitted: Sequence[Any], y: Any) -> Self:
        """Take members that were already fitted on the classes of `y`."""
        self.members_ = list(fitted)
        self.classes_, counts = np.unique(y, return_counts=True)
        names = self.classes_.tolist()
        if self.undecided is not None and self.undecided not in names:
            raise ConfideError(f"undecided={self.undecided!r} is not one of the classes {name_some(names)}.")
        self.undecided_ = int(counts.argmax()) if self.undecided is None else names.index(self.undecided)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.combine(np.stack([member.predict_proba(X) for member in self.members_]))

    def combine(self, proba: np.ndarray) -> np.ndarray:
        """The answer to the members' `proba[member, row, class]`."""
        return vote_proba(proba, decide(proba, self.rule, self.weights, self.undecided_)[0])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
