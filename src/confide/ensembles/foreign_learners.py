"""Learners that are any other classifier or detector, called through their public methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from confide.ensembles.calibration import best_sharpness, sharpen
from confide.ensembles.confidence import Measure, checked_confidence, confidence_of
from confide.ensembles.detectors import DetectorLearner, final_step, is_detector, is_pipeline
from confide.ensembles.fusion import Rule, fuse
from confide.support.errors import ConfideError
from confide.support.progress import listening
from confide.support.threads import thread_map
from confide.trees import inputs

_CELLS_AT_A_TIME = 8_000_000  # of learners' probabilities, held while a batch is fused
_CALIBRATION_ROWS = 5_000


@dataclass(eq=False)
class Learner:
    """A base's fitted copy, with what it takes to line its answers up with the ensemble's classes."""

    estimator: Any
    features: np.ndarray | None = None
    sharpness: float | None = None  # the power on its probabilities, among bases of several kinds

    def outputs(self, X: Any, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
        X = take_columns(X, self.features)
        proba = np.asarray(self.estimator.predict_proba(X), np.float64)
        if not np.isfinite(proba.sum()):
            # A learner with no answer (naive Bayes on constant columns, say) is as unsure as can be.
            proba = np.where(np.isfinite(proba).all(axis=1, keepdims=True), proba, 1 / proba.shape[1])
        if self.sharpness is not None:
            proba = sharpen(proba, self.sharpness)
        if measure is None and _has_own_confidence(self.estimator):
            source = f"{type(self.estimator).__name__}.predict_confidence"
            return proba, checked_confidence(self.estimator.predict_confidence(X), len(proba), source)
        return proba, confidence_of(proba, measure)


class ForeignTrainer:
    """Fits copies of `bases`, in turn, on samples of one table."""

    def __init__(
        self,
        bases: list[Any],
        X: Any,
        classes: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
    ) -> None:
        self.bases, self.X, self.weights = bases, X.tocsr() if sparse.issparse(X) else X, weights
        self.detects, self.n_classes = is_detector(bases[0]), len(classes)
        # Learners see the classes that have weight, numbered from 0 with no gap, as XGBoost needs.
        self.seen = np.arange(2) if self.detects else np.flatnonzero(np.bincount(labels, weights))
        self.labels = np.searchsorted(self.seen, labels).clip(max=len(self.seen) - 1).astype(np.uint32)
        self.number_of_class = {name: number for number, name in enumerate(classes[self.seen].tolist())}
        self._changes = [self._parameters_to_change(base) for base in bases]
        self._scores: dict[Learner, np.ndarray] = {}
        self.drawable = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
        if not takes_weights(bases):
            self.weights = None

    def prepare(self, index: int, seed: int) -> Any:
        """An unfitted copy of the base. Cloning a PyOD detector is not safe in a worker thread."""
        estimator = clone(self.bases[index % len(self.bases)], safe=False)
        seeded, renumbered = self._changes[index % len(self.bases)]
        if seeded or renumbered:
            estimator.set_params(**dict.fromkeys(seeded, seed), **renumbered)
        return DetectorLearner(estimator) if self.detects else estimator

    def train(self, estimator: Any, rows: np.ndarray, features: np.ndarray | None) -> Learner:
        learner, calibrates = Learner(estimator, features), len(self.bases) > 1 and not self.detects
        if calibrates:
            rows, held_out = self._hold_out(rows)
        sample = take_columns(take_rows(self.X, rows), features)
        with listening(None):
            if self.detects:
                estimator.fit(sample)
            else:
                weights = {} if self.weights is None else {_weight_keyword(estimator): self.weights[rows]}
                estimator.fit(sample, self.labels[rows].astype(np.int64), **weights)
        if calibrates and len(held_out):
            proba, _ = learner.outputs(take_rows(self.X, held_out), "max")
            learner.sharpness = best_sharpness(proba, self.labels[held_out], np.ones(len(held_out)))
        return learner

    def training_proba(self, learner: Learner) -> np.ndarray:
        return self._training_outputs(learner, "max")[0]

    def training_confidence(self, learner: Learner, measure: Measure) -> np.ndarray:
        return self._training_outputs(learner, measure)[1]

    def outlier_scores(self, learners: list[Learner], threads: int) -> np.ndarray:
        """Each detector's probability that each training row is an outlier."""
        thread_map(self.training_proba, [one for one in learners if one not in self._scores], threads)
        return np.array([self._scores[learner] for learner in learners])

    def _training_outputs(self, learner: Learner, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
        proba, confidence = learner.outputs(self.X, measure)
        if self.detects:
            self._scores[learner] = proba[:, 1].copy()
        return proba, confidence

    def finish(self, learners: list[Learner], features: list[np.ndarray | None]) -> "ForeignLearners":
        return ForeignLearners(learners, self.seen, self.n_classes)

    def _parameters_to_change(self, base: Any) -> tuple[list[str], dict[str, Any]]:
        """The names of the base's seeds, at any depth, and its class weights as keyed by class number."""
        parameters = base.get_params() if hasattr(base, "get_params") else {}
        renumbered = {
            name: {self.number_of_class.get(key, key): weight for key, weight in value.items()}
            for name, value in parameters.items()
            if name.rpartition("__")[2] == "class_weight" and isinstance(value, Mapping)
        }
        return inputs.seed_names(parameters), renumbered

    def _hold_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows to fit on, and to calibrate on: those outside the sample, or else a fifth of each class."""
        outside = np.setdiff1d(self.drawable, rows, assume_unique=True)
        if len(outside) < len(rows) // 10:
            outside = np.concatenate([rows[self.labels[rows] == c][4::5] for c in range(len(self.seen))])
            rows = np.setdiff1d(rows, outside, assume_unique=True)
        return rows, outside[:: 1 + len(outside) // _CALIBRATION_ROWS]


@dataclass(eq=False)
class ForeignLearners:
    """An ensemble's fitted learners."""

    learners: list[Learner]
    seen: np.ndarray  # the ensemble's classes that the learners know
    n_classes: int

    @property
    def features(self) -> list[np.ndarray | None]:
        return [learner.features for learner in self.learners]

    def check(self, ensemble: Any, X: Any) -> Any:
        X = inputs.check_table(ensemble, X, reset=False, allow_nd=True)
        return X.tocsr() if sparse.issparse(X) else X

    def outputs(self, X: Any, measure: Measure, threads: int) -> tuple[np.ndarray, np.ndarray]:
        proba = np.zeros((len(self.learners), X.shape[0], self.n_classes))
        confidence = np.empty(proba.shape[:2])
        columns = slice(None) if len(self.seen) == self.n_classes else self.seen

        def ask(index: int) -> None:
            proba[index][:, columns], confidence[index] = self.learners[index].outputs(X, measure)

        thread_map(ask, range(len(self.learners)), threads if X.shape[0] > 100 else 1)
        return proba, confidence

    def fused(self, X: Any, rule: Rule, measure: Measure, threads: int, class_only: bool) -> np.ndarray:
        n_rows, height = X.shape[0], max(1000, _CELLS_AT_A_TIME // (len(self.learners) * self.n_classes))
        fused = np.empty((n_rows, self.n_classes))
        for top in range(0, n_rows, height):
            block = X if n_rows <= height else take_rows(X, np.arange(top, min(top + height, n_rows)))
            fused[top : top + height] = fuse(*self.outputs(block, measure, threads), rule)
        return fused

    def estimators(self) -> list[Any]:
        return [learner.estimator for learner in self.learners]


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def take_columns(X: Any, features: np.ndarray | None) -> Any:
    if features is None:
        return X
    return X.take(features, axis=1) if isinstance(X, np.ndarray) else _safe_indexing(X, features, axis=1)


def takes_weights(bases: list[Any]) -> bool:
    return all(has_fit_parameter(final_step(base), "sample_weight") for base in bases)


def check_bases(bases: list[Any]) -> None:
    """Refuse a base that cannot serve, saying what it lacks."""
    inputs.require("clf", bases, len(bases) > 0, "a classifier, a detector or a list of some")
    for base in bases:
        if isinstance(base, type):
            raise ConfideError(f"clf is the class {base.__name__}. Pass an instance: {base.__name__}().")
        for method in ("fit", "decision_function" if is_detector(base) else "predict_proba"):
            if not hasattr(base, method):
                raise ConfideError(
                    f"{type(final_step(base)).__name__} has no {method}, so it cannot be a base. Use a PyOD "
                    "detector or a classifier with probabilities; CalibratedClassifierCV adds them to any."
                )
    if len({is_detector(base) for base in bases}) > 1:
        raise ConfideError("clf mixes classifiers and detectors, whose classes differ. List one kind only.")


def _has_own_confidence(estimator: Any) -> bool:
    return hasattr(estimator, "predict_confidence") and not isinstance(estimator, DetectorLearner)


def _weight_keyword(estimator: Any) -> str:
    if is_pipeline(estimator):
        return f"{estimator.steps[-1][0]}__{_weight_keyword(estimator[-1])}"
    return "sample_weight"
