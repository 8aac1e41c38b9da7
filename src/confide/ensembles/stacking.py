"""A second-level classifier that learns from the out-of-fold probabilities of the first level."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import cross_val_predict
from sklearn.utils.validation import check_is_fitted

from confide.ensembles.member import class_proba


def side_by_side(proba: Sequence[np.ndarray]) -> np.ndarray:
    """The second level's features. With two classes, one column a member says it all."""
    return np.hstack([each[:, 1:] if each.shape[1] == 2 else each for each in proba]).astype(np.float32)


class Stack(ClassifierMixin, BaseEstimator):
    """`final` stacked on `members`. Unlike scikit-learn's, it can be put together from fitted parts."""

    def __init__(self, members: Sequence[Any], final: Any) -> None:
        self.members = members
        self.final = final

    def fit(self, X: Any, y: Any) -> Self:
        held_out = [cross_val_predict(member, X, y, method="predict_proba") for member in self.members]
        final = clone(self.final).fit(side_by_side(held_out), np.unique(y, return_inverse=True)[1])
        return self.adopt([clone(member).fit(X, y) for member in self.members], final)

    def adopt(self, fitted: Sequence[Any], final: Any) -> Self:
        """Take fitted members, and a `final` that was fitted on positions in their `classes_`."""
        self.members_, self.final_, self.classes_ = list(fitted), final, fitted[0].classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.combine([member.predict_proba(X) for member in self.members_])

    def combine(self, proba: Any) -> np.ndarray:
        """The answer to the members' `proba[member][row, class]`."""
        return class_proba(self.final_, side_by_side(proba), len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
