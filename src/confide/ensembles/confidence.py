"""How sure a learner is of each row, from 0 to 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr

from confide.ensembles.fusion import across_classes
from confide.support.errors import ConfideError
from confide.trees.inputs import require

Measure = str | Callable[[np.ndarray], np.ndarray] | None


def _largest(proba: np.ndarray) -> np.ndarray:
    return across_classes(np.maximum, proba)


def _entropy(proba: np.ndarray) -> np.ndarray:
    return 1 - across_classes(np.add, entr(proba)) / np.log(proba.shape[1])


def _margin(proba: np.ndarray) -> np.ndarray:
    ranked = np.sort(proba, axis=1)
    return ranked[:, -1] - ranked[:, -2]


_MEASURES = {None: _largest, "max": _largest, "entropy": _entropy, "margin": _margin}


def check_measure(measure: Any) -> None:
    is_known = callable(measure) or (isinstance(measure, str | None) and measure in _MEASURES)
    require(
        "confidence", measure, is_known, "None, 'max', 'entropy', 'margin' or a function of probabilities"
    )


def confidence_of(proba: np.ndarray, measure: Measure) -> np.ndarray:
    """The confidence in each row of class probabilities."""
    if callable(measure):
        return checked_confidence(measure(proba), len(proba), "The confidence function")
    confidence = _MEASURES[measure](proba)
    return confidence.clip(0, 1, out=confidence)


def checked_confidence(confidence: Any, n_rows: int, source: str) -> np.ndarray:
    confidence = np.asarray(confidence, np.float64)
    if confidence.shape != (n_rows,) or not (np.abs(confidence - 0.5) <= 0.5 + 1e-6).all():
        raise ConfideError(f"{source} must give one number from 0 to 1 for each row.")
    return np.clip(confidence, 0, 1)
