"""Outlier detectors as learners: recognising one, and turning its scores into probabilities."""

import sys
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from confide.support.errors import ConfideError

_BATCH_DEPENDENT = {"ECOD", "COPOD"}


def final_step(base: Any) -> Any:
    return final_step(base[-1]) if isinstance(base, Pipeline) else base


def is_detector(base: Any) -> bool:
    """Whether `base` is a PyOD detector, or a Pipeline that ends in one."""
    pyod = sys.modules.get("pyod.models.base")  # where PyOD is not loaded, nothing is one of its detectors
    return pyod is not None and isinstance(final_step(base), pyod.BaseDetector)


def detects(model: Any) -> bool:
    """Whether `model` is a detector or a confidence ensemble of detectors, bare or at the end of a Pipeline."""
    bases = getattr(final_step(model), "clf", None)
    return is_detector(model) or any(map(is_detector, bases if isinstance(bases, list | tuple) else [bases]))


def contamination_of(bases: list[Any]) -> float:
    return float(np.mean([final_step(base).contamination for base in bases]))


def refuse_batch_dependent(detector: Any) -> None:
    if (name := type(final_step(detector)).__name__) in _BATCH_DEPENDENT:
        raise ConfideError(f"{name} scores a row differently in different batches. Use another detector.")


class DetectorLearner:
    """A detector with class probabilities: a rising map of its score that gives 0.5 at its threshold."""

    def __init__(self, detector: Any) -> None:
        refuse_batch_dependent(detector)
        self.detector = detector

    def fit(self, X: Any) -> "DetectorLearner":
        fitted = final_step(self.detector.fit(X))
        self.threshold = float(fitted.threshold_)
        distances = np.abs(fitted.decision_scores_ - self.threshold)
        distances = distances[np.isfinite(distances) & (distances > 0)]
        self.scale = float(np.median(distances)) if len(distances) else 1.0
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        steps = np.nan_to_num((self.detector.decision_function(X) - self.threshold) / self.scale, nan=np.inf)
        return both_classes(0.5 + np.arctan(2 * steps) / np.pi)


def both_classes(outlier_proba: np.ndarray) -> np.ndarray:
    return np.stack((1 - outlier_proba, outlier_proba), axis=-1)


def threshold_of(training_scores: np.ndarray, contamination: float) -> float:
    """The fused score that about `contamination` of the training rows pass, as PyOD sets it."""
    return float(np.quantile(training_scores, 1 - contamination))


def centred(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Probabilities from fused scores in [0, 1], stretched so that `threshold` gives 0.5."""
    width = np.where(scores > threshold, 1 - threshold, threshold)
    outlier_proba = 0.5 + 0.5 * (scores - threshold) / np.maximum(width, 1e-300)
    return both_classes(np.where(scores > threshold, np.maximum(outlier_proba, 0.5 + 1e-15), outlier_proba))


def sure_inliers(scores: np.ndarray, contamination: float) -> np.ndarray:
    """The rows that gain weight under `boost_on="inliers"`, from the ensemble's scores so far."""
    return scores <= np.quantile(scores, max(0.5, 1 - 2 * contamination))
