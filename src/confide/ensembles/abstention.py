"""`Abstaining`: decline the least confident rows, to reach a target error rate or coverage."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import betaincinv
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from confide.ensembles.boosting import ConfidenceBoosting
from confide.ensembles.detectors import detects
from confide.ensembles.foreign_learners import take_rows
from confide.ensembles.open_set.base import seeded
from confide.ensembles.open_set.budget import Units
from confide.ensembles.open_set.columns import codes_of
from confide.ensembles.open_set.labels import answers_with, unused_label
from confide.metrics.open_set import RiskCoverage, risk_coverage
from confide.support.errors import ConfideError, name_some
from confide.tables.encoding import ColumnEncoder
from confide.trees import inputs

_HELD_OUT_SHARE = 0.25
_ASSURANCE = 0.9  # of the upper bound on the error that must meet the target


class Abstaining(ClassifierMixin, BaseEstimator):
    """A classifier that answers "abstain" where its confidence is too low.

    Give one of `error_rate` and `coverage`. `set_params` changes either with no refit.

    Parameters
    ----------
    estimator : classifier or None
        Any with `predict_confidence` or `predict_proba`; None is `ConfidenceBoosting()`. It is fitted on
        three quarters of the rows, and the rest set the threshold. Wrap one that is already fitted in
        scikit-learn's `FrozenEstimator`, and all the rows set the threshold.
    error_rate : float
        Answer as many rows as keeps the share of wrong answers under this.
    coverage : float
        Answer at least this share of the rows. Rows of equal confidence are answered together.
    abstain_label : text or a number
        The answer for a declined row. With numeric classes, a number such as -1 keeps `predict` numeric.
    random_state : int, generator or None

    Attributes
    ----------
    curve_ : the risk–coverage curve of the held-out rows
    abstain_label_ : `abstain_label`, with "?" added if a class has that name
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        error_rate: float | None = None,
        coverage: float | None = None,
        abstain_label: Any = "abstain",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.error_rate = error_rate
        self.coverage = coverage
        self.abstain_label = abstain_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("curve_points_", None)
        self._check_target()
        estimator = self._estimator()
        is_usable = hasattr(estimator, "predict_confidence") or hasattr(estimator, "predict_proba")
        inputs.require(
            "estimator", estimator, is_usable, "a classifier with predict_confidence or predict_proba"
        )
        X = inputs.check_table(self, X, reset=True, allow_nd=True)
        classes, labels = inputs.check_labels(y, X.shape[0])
        rng, unit = np.random.default_rng(inputs.draw_seeds(self.random_state, 1)), _units(X)
        if isinstance(estimator, FrozenEstimator):
            held, self.estimator_ = np.arange(len(labels)), estimator.estimator
        else:
            is_held = rng.permutation(unit.max() + 1) < _HELD_OUT_SHARE * (unit.max() + 1)
            is_held[unit[np.unique(labels, return_index=True)[1]]] = False  # training sees every class
            held, trained = np.flatnonzero(is_held[unit]), np.flatnonzero(~is_held[unit])
            self.estimator_ = seeded(estimator, rng).fit(take_rows(X, trained), classes[labels[trained]])
        if not len(held):
            raise ConfideError("No row is left to set the threshold: each class has one sample. Add rows.")
        self.classes_ = self.estimator_.classes_
        if not set(classes.tolist()) & set(self.classes_.tolist()):
            hint = " A detector's labels are 0 and 1." if detects(self.estimator_) else ""
            raise ConfideError(
                f"y has {name_some(classes)}; the classes are {name_some(self.classes_)}.{hint}"
            )
        self.abstain_label_ = unused_label(self.abstain_label, self.classes_)
        self.held_out_units_ = len(np.unique(unit[held]))
        self.curve_points_ = np.array(
            risk_coverage(classes[labels[held]], *self._answers(take_rows(X, held)))
        )
        _ = self.threshold_  # a target out of reach is told now
        return self

    @property
    def curve_(self) -> RiskCoverage:
        return RiskCoverage(*self.curve_points_)

    @property
    def threshold_(self) -> float:
        """The least confidence at which a row is answered."""
        check_is_fitted(self)
        self._check_target()
        threshold, coverage, risk = self.curve_
        if self.error_rate is None:
            point = np.argmax(coverage >= self.coverage)
        else:
            # The Clopper–Pearson bound, so that a lucky run of held-out rows does not set the threshold.
            answered = coverage * self.held_out_units_
            bound = betaincinv(risk * answered + 1, np.maximum((1 - risk) * answered, 1e-9), _ASSURANCE)
            if not (bound <= self.error_rate).any():
                raise ConfideError(
                    f"No threshold assures an error rate of {self.error_rate:g} on the "
                    f"{self.held_out_units_:,} held-out rows. "
                    f"Ask for {bound.min() * 1.05:.2g} or more, or add rows."
                )
            point = np.flatnonzero(bound <= self.error_rate)[-1]
        return 0.0 if point == len(threshold) - 1 else float(threshold[point])

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, or `abstain_label_`."""
        threshold = self.threshold_
        prediction, confidence = self._answers(inputs.check_table(self, X, reset=False, allow_nd=True))
        answers = prediction.astype(
            np.result_type(answers_with(self.classes_, self.abstain_label_), prediction)
        )
        answers[confidence < threshold] = self.abstain_label_
        return answers

    def predict_confidence(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._confidence(inputs.check_table(self, X, reset=False, allow_nd=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are answered, and rightly."""
        right = self.predict(X).astype(object) == np.asarray(y, dtype=object).ravel()
        return float(np.average(right, weights=sample_weight))

    def _answers(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.estimator_.predict(X), self._confidence(X)

    def _confidence(self, X: Any) -> np.ndarray:
        if hasattr(self.estimator_, "predict_confidence"):
            return self.estimator_.predict_confidence(X)
        return self.estimator_.predict_proba(X).max(axis=1)

    def _estimator(self) -> Any:
        return ConfidenceBoosting() if self.estimator is None else self.estimator

    def _check_target(self) -> None:
        if (self.error_rate is None) == (self.coverage is None):
            raise ConfideError(
                "Give one of error_rate and coverage, such as error_rate=0.01 or coverage=0.9."
            )
        name = "coverage" if self.error_rate is None else "error_rate"
        target = self.coverage if self.error_rate is None else self.error_rate
        inputs.require(name, target, inputs.is_share(target), "in (0, 1]")

    def __sklearn_is_fitted__(self) -> bool:
        return "curve_points_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._estimator()).input_tags
        return tags


def _units(X: Any) -> np.ndarray:
    """Copies of a row share a number, so that they stay on one side of the split."""
    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).random((X.shape[1], 4))
    elif isinstance(X, np.ndarray):
        X = X.reshape(len(X), -1)
    return Units.of(codes_of(ColumnEncoder.of(X), X)).number
