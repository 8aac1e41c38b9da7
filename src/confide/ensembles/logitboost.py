"""`LogitBoost`: additive logistic regression on stumps (Friedman, Hastie and Tibshirani, 2000)."""

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from confide.ensembles.stumps import STUMP, add_stumps, boost_round, bucket_table
from confide.support.threads import row_blocks, thread_count, thread_map
from confide.tables.encoding import ColumnEncoder
from confide.trees import inputs
from confide.trees.binning import bin_table

_CELLS_AT_A_TIME = 100_000  # of scores, which then stay in the cache through a softmax


class LogitBoost(ClassifierMixin, BaseEstimator):
    """Newton steps on the logistic likelihood, each a regression stump, for two classes or many.

    Like `DecisionTree`, it takes missing cells, infinities, text columns and sparse input. It draws nothing
    at random.

    Parameters
    ----------
    n_estimators : int
        The number of rounds. A round fits one stump for two classes, and else one for each class.
    learning_rate : float
        Scales each step. The published algorithm has 1.
    max_response : float
        The bound on the working response, which the authors put between 2 and 4.
    weight_trim : float
        Rows whose weight is under this share of the mean sit out a round's search for its cut, though they
        count in the stump's values. 0 searches every row.
    n_jobs : int or None
        Threads, which share out the classes; None is every core. It never changes a result.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learning_rate: float = 1.0,
        max_response: float = 4.0,
        weight_trim: float = 0.05,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_response = max_response
        self.weight_trim = weight_trim
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X = inputs.check_table(self, X, reset=True)
        classes, labels = inputs.check_labels(y, X.shape[0])
        weights = inputs.check_weights(sample_weight, len(labels))
        weights = np.ones(len(labels)) if weights is None else weights / weights.max()
        inputs.require_two_classes(classes, labels, weights)

        encoder = ColumnEncoder.of(X)
        rows = inputs.encode(encoder, X)
        if not weights.all():  # a row of no weight must not even move a threshold
            kept = np.flatnonzero(weights)
            rows, labels, weights = rows[kept], labels[kept], weights[kept]
        self.stumps_ = self._boost(rows, labels, weights, len(classes))
        self.classes_, self.encoder_ = classes, encoder
        return self

    def _boost(self, rows: Any, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
        threads = thread_count(self.n_jobs) if len(labels) * n_classes > _CELLS_AT_A_TIME else 1
        table = bin_table(rows, threads)
        buckets = bucket_table(table, len(labels))
        # With two classes the two stumps mirror each other, so one is fitted, at twice the step.
        fitted = np.arange(n_classes) if n_classes > 2 else np.array([1])
        rate = self.learning_rate * ((n_classes - 1) / n_classes if n_classes > 2 else 1.0)
        settings = float(self.max_response), float(self.weight_trim), float(rate)
        stumps, scores = np.zeros((self.n_estimators, len(fitted)), STUMP), np.zeros((n_classes, len(labels)))
        proba, height = np.empty_like(scores), max(256, _CELLS_AT_A_TIME // n_classes)
        blocks = [slice(top, top + height) for top in range(0, len(labels), height)]

        def boost(added: np.ndarray, own: slice) -> None:
            boost_round(table, buckets, fitted[own], labels, weights, proba, *settings, added[own], scores)

        for added in stumps:
            thread_map(lambda rows: _softmax(scores[:, rows], proba[:, rows]), blocks, threads)
            thread_map(partial(boost, added), row_blocks(len(fitted), threads, 1), threads)
        return stumps

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second class or, for more classes, each one's score, with a mean of 0."""
        scores = self._scores(X)
        return scores[1] if len(scores) == 2 else (scores - sum(scores) / len(scores)).T

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.ascontiguousarray(_softmax(self._scores(X)).T)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=0)
        return self.classes_[best]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in squared error."""
        gains = np.bincount(
            self.stumps_["feature"].ravel(), self.stumps_["gain"].ravel(), self.n_features_in_
        )
        return gains / (gains.sum() or 1)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "stumps_")
        rows = inputs.engine_input(self, self.encoder_, X)
        scores = np.zeros((len(self.classes_), rows.shape[0]))
        add_stumps(self.stumps_, rows, scores[-self.stumps_.shape[1] :])
        return scores

    def _check_parameters(self) -> None:
        rounds, rate, bound, trim = self.n_estimators, self.learning_rate, self.max_response, self.weight_trim
        inputs.require("n_estimators", rounds, inputs.is_count(rounds), "an integer from 1")
        inputs.require("learning_rate", rate, isinstance(rate, Real) and 0 < rate < np.inf, "above 0")
        inputs.require(
            "max_response", bound, isinstance(bound, Real) and 1 <= bound < np.inf, "a number from 1"
        )
        inputs.require("weight_trim", trim, isinstance(trim, Real) and 0 <= trim < 1, "from 0 to under 1")
        inputs.check_jobs(self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _softmax(scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Probabilities from scores[class, row]. Python's sum adds the classes in order for any size of batch."""
    proba = np.subtract(scores, scores.max(axis=0), out=out)
    np.exp(proba, out=proba)
    proba /= sum(proba)
    return proba
