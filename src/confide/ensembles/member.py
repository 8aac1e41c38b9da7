"""Make any library's classifier a well-behaved member of a bag, a vote or a stack."""

import json
import warnings
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from confide.support.extras import require


class Member(ClassifierMixin, BaseEstimator):
    """`estimator`, on numeric arrays, able to learn from whatever a fold or a bootstrap sample holds.

    It takes any labels, even of one class or with a class of one row, and always gives probabilities.
    With `balanced`, a class n times rarer than the largest weighs √n times more a row.
    """

    def __init__(self, estimator: Any, balanced: bool = False) -> None:
        self.estimator = estimator
        self.balanced = balanced

    def fit(self, X: np.ndarray, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        y, weight = np.asarray(y), sample_weight
        if weight is not None:
            # A bootstrap sample arrives as weights. A third of them are 0, and would cost as much as any row.
            X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0].astype(np.float64)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.estimator_, self.on_gpu_ = None, False
        if len(counts) == 1:
            return self
        if self.balanced:
            weight = np.sqrt(counts.max() / counts)[codes] * (1 if weight is None else weight)
        # Early stopping splits its rows by class, and refuses a class of one row.
        copies = np.where(counts == 1, 2, 1)[codes]
        if weight is not None and _wants_repeats(self.estimator):
            copies, weight = np.maximum(copies, np.round(weight)).astype(int), None
        if copies.max() > 1:
            X, codes = X.repeat(copies, axis=0), codes.repeat(copies)
            weight = None if weight is None else (weight / copies).repeat(copies)
        self.estimator_ = self._fit_estimator(X, codes, {} if weight is None else {"sample_weight": weight})
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        if self.estimator_ is None:
            return np.ones((len(X), 1))
        if hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.predict_proba(X)
        # An SVM's own probabilities would cost five more fits.
        margin = self.estimator_.decision_function(X)
        return softmax(np.column_stack([-margin, margin]) if margin.ndim == 1 else 2 * margin, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _fit_estimator(self, X: np.ndarray, codes: np.ndarray, options: dict[str, Any]) -> Any:
        model = clone(self.estimator)
        is_xgboost = type(model).__module__.startswith("xgboost.")
        self.on_gpu_ = is_xgboost and model.device is None and xgboost_has_gpu()
        if not self.on_gpu_:
            return model.fit(X, codes, **options)
        # Rows to score are in main memory, and may be on a machine with no GPU.
        return model.set_params(device="cuda").fit(X, codes, **options).set_params(device="cpu")


class StudyWinner(Member):
    """The model that a study chose, which was fitted on codes and answers with the table's own labels."""

    def adopt(self, fitted: Any, classes: np.ndarray) -> Self:
        self.estimator_, self.classes_, self.on_gpu_ = fitted, classes, False
        return self


def _wants_repeats(estimator: Any) -> bool:
    """Whether to repeat rows for weights. Histogram boosting takes longer to bin weights than to fit."""
    is_histogram = type(estimator).__name__ == "HistGradientBoostingClassifier"
    return is_histogram or not has_fit_parameter(estimator, "sample_weight")


def class_proba(model: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """Probabilities of all classes from a model that was fitted on some of the codes 0 to `n_classes` - 1."""
    proba = np.zeros((len(X), n_classes))
    proba[:, model.classes_] = model.predict_proba(X)
    if not np.isfinite(proba).all():
        raise ArithmeticError("the model gave probabilities that are not numbers")
    return proba


@cache
def xgboost_has_gpu() -> bool:
    """Asked for a GPU that is not there, XGBoost warns and moves to the CPU. So ask where it ended up."""
    xgboost = require("xgboost")
    if not xgboost.build_info().get("USE_CUDA"):
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            booster = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
    except xgboost.core.XGBoostError:  # a GPU that this build or driver cannot use
        return False
    return json.loads(booster.save_config())["learner"]["generic_param"]["device"].startswith("cuda")
