"""Outlier detectors as learners: recognising one, and turning its scores into probabilities."""

import sys
from typing import Any

import numpy as np

from confide.support.errors import ConfideError

# PyOD's detectors whose score of a row is known to depend, or not to depend, on the rows scored with it.
# Any other is tried at fit.
_BATCH_DEPENDENT = {"ECOD", "COPOD"}
_BATCH_INDEPENDENT = {"HBOS", "IForest", "CBLOF", "PCA", "INNE", "KNN", "LOF", "OCSVM"}
_COUNTS_OF_COLUMNS = ("n_components", "n_selected_components", "max_features")
_RESEEDS = 5


def is_pipeline(base: Any) -> bool:
    pipelines = sys.modules.get("sklearn.pipeline")  # slow to import, and loaded if `base` is one
    return pipelines is not None and isinstance(base, pipelines.Pipeline)


def final_step(base: Any) -> Any:
    return final_step(base[-1]) if is_pipeline(base) else base


def is_detector(base: Any) -> bool:
    """Whether `base` is a PyOD detector, or a Pipeline that ends in one."""
    pyod = sys.modules.get("pyod.models.base")  # where PyOD is not loaded, nothing is one of its detectors
    return pyod is not None and isinstance(final_step(base), pyod.BaseDetector)


def detects(model: Any) -> bool:
    """Whether `model` is a detector or a confidence ensemble of detectors, bare or ending a Pipeline."""
    bases = getattr(final_step(model), "clf", None)
    return is_detector(model) or any(map(is_detector, bases if isinstance(bases, list | tuple) else [bases]))


def contamination_of(bases: list[Any]) -> float:
    return float(np.mean([final_step(base).contamination for base in bases]))


def fit_detector(detector: Any, X: Any) -> Any:
    """Fit a detector in place, refusing one whose score of a row depends on the batch around it."""
    last = final_step(detector)
    name = type(last).__name__
    if name not in _BATCH_DEPENDENT:
        _fit_reseeding(detector, X)
        if name in _BATCH_INDEPENDENT or not is_detector(last) or _scores_rows_alone(detector, X):
            return detector
    raise ConfideError(
        f"{name} scores a row differently in different batches, so one extreme row could hide the alarms of "
        "others. Use another detector: HBOS is the nearest to ECOD and COPOD."
    )


def _fit_reseeding(detector: Any, X: Any) -> None:
    """CBLOF gives up where its clusters come out of even size, which another clustering may not."""
    for tries_left in range(_RESEEDS, -1, -1):
        try:
            detector.fit(X)
        except ValueError as error:
            if not (tries_left and "cluster separation" in str(error)):
                raise
            last = final_step(detector)
            last.set_params(random_state=last.random_state + 1 if type(last.random_state) is int else None)
        else:
            return


def _scores_rows_alone(detector: Any, X: Any) -> bool:
    from sklearn.utils import _safe_indexing

    rows = np.arange(min(X.shape[0], 100))
    whole = detector.decision_function(_safe_indexing(X, rows))
    try:
        parts = [detector.decision_function(_safe_indexing(X, part)) for part in (rows[:1], rows[1::2])]
    except (ValueError, IndexError):  # it looks for a row's neighbours within the batch
        return False
    tolerance = 1e-3 * np.std(np.nan_to_num(whole))  # a network rounds differently in batches of another size
    return np.allclose(np.concatenate(parts), [whole[0], *whole[1::2]], 1e-4, tolerance, equal_nan=True)


class DetectorLearner:
    """A detector with class probabilities: a rising map of its score that gives 0.5 at its threshold."""

    def __init__(self, detector: Any) -> None:
        self.detector = detector

    def fit(self, X: Any) -> "DetectorLearner":
        fitted = final_step(fit_detector(self.detector, X))
        self.threshold = float(fitted.threshold_)
        distances = np.abs(fitted.decision_scores_ - self.threshold)
        distances = distances[np.isfinite(distances) & (distances > 0)]
        # Wide enough that rows well past the threshold still differ: a learner that saw only inliers puts
        # many rows there, and their order is what it has to tell.
        self.scale = 4 * float(np.median(distances)) if len(distances) else 1.0
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            steps = (self.detector.decision_function(X) - self.threshold) / self.scale
        return both_classes(0.5 + np.arctan(np.nan_to_num(steps, nan=np.inf)) / np.pi)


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


# The rule `boost_on="inliers"`.


def sure_inliers(scores: np.ndarray, contamination: float) -> np.ndarray:
    """The rows that gain weight, from the ensemble's scores so far.

    The contamination is cut off twice over, since the first scores rank many outliers among the inliers.
    """
    return scores <= np.quantile(scores, (1 - contamination) ** 2)


def inlier_sampling_ratio(n_rows: int) -> float:
    """Small enough to draw from sure inliers alone, but 256 rows where the table allows."""
    return min(0.5, max(0.2, 256 / n_rows))


def inlier_column_share(bases: list[Any], shape: tuple[int, ...]) -> float:
    """Half the columns for each learner, so that a few wild ones cannot steer the choice of inliers.

    A Pipeline, or a detector that was told a number of columns, may count on having them all.
    """
    needs_all = any(
        is_pipeline(base) or any(type(getattr(base, name, None)) is int for name in _COUNTS_OF_COLUMNS)
        for base in bases
    )
    return 1.0 if needs_all or len(shape) != 2 or shape[1] < 6 else 0.5
