"""Kuncheva and Whitaker's measures of how differently the learners of an ensemble err."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from confide.support.errors import ConfideError, name_some

DIVERSITY_MEASURES = (
    "q_statistic",
    "correlation",
    "disagreement",
    "double_fault",
    "entropy",
    "kohavi_wolpert",
    "kappa",
)

_ROWS_AT_ONCE = 16_384  # float32 counts this many rows exactly, and the block stays small


def diversity(correct: ArrayLike, metrics: Iterable[str] | str | None = None) -> dict[str, float]:
    """Measure diversity from correct[learner, row], which is true where that learner got that row right.

    The first four measures are means over all pairs of learners. A pair for which Q or the correlation
    is 0/0, as when one learner never errs, counts as 1 if the two err alike and otherwise as 0.
    """
    names = DIVERSITY_MEASURES if metrics is None else [metrics] if isinstance(metrics, str) else [*metrics]
    if unknown := [name for name in names if name not in DIVERSITY_MEASURES]:
        raise ConfideError(
            f"Diversity has no measure {name_some(unknown)}. Choose from {name_some(DIVERSITY_MEASURES)}."
        )
    right = np.asarray(correct, bool)
    if right.ndim != 2 or len(right) < 2 or right.size == 0:
        raise ConfideError(
            f"Diversity needs two or more learners and a row, but [learner, row] has the shape {right.shape}."
        )
    measures = _pairwise(right) | _overall(right)
    return {name: float(measures[name]) for name in names}


def _pairwise(right: NDArray[np.bool_]) -> dict[str, float]:
    learners, rows = right.shape
    together = np.zeros((learners, learners))
    for start in range(0, rows, _ROWS_AT_ONCE):
        block = right[:, start : start + _ROWS_AT_ONCE].astype(np.float32)
        together += block @ block.T
    i, j = np.triu_indices(learners, 1)
    first, second, both = together[i, i], together[j, j], together[i, j]
    only_first, only_second = first - both, second - both
    neither = rows - first - only_second

    def association(scale: NDArray[np.float64]) -> float:
        alike = (only_first + only_second == 0).astype(np.float64)
        return np.divide(both * neither - only_first * only_second, scale, out=alike, where=scale > 0).mean()

    return {
        "q_statistic": association(both * neither + only_first * only_second),
        "correlation": association(np.sqrt(first * (rows - first) * second * (rows - second))),
        "disagreement": (only_first + only_second).mean() / rows,
        "double_fault": neither.mean() / rows,
    }


def _overall(right: NDArray[np.bool_]) -> dict[str, float]:
    learners = len(right)
    votes = right.sum(axis=0)
    mean_accuracy = votes.mean() / learners
    split = (votes * (learners - votes)).mean()
    by_chance = learners * (learners - 1) * mean_accuracy * (1 - mean_accuracy)
    return {
        "entropy": np.minimum(votes, learners - votes).mean() / (learners // 2),
        "kohavi_wolpert": split / learners**2,
        "kappa": 1 - split / by_chance if by_chance > 0 else 1.0,
    }
