"""How far a row lies from the training rows of a class, and how seldom that class's own rows lie so far."""

from dataclasses import dataclass

import numpy as np

from confide.trees.boxes import BoxForest

_TAIL_ROWS = 10  # the last quantile that is read off the rows; beyond it the tail is extrapolated


@dataclass(frozen=True, eq=False)
class Rarity:
    """A strictly rising map from a score to r, where about one row in 10^r scores so high."""

    scores: np.ndarray
    rarities: np.ndarray
    slope: float

    @classmethod
    def of(cls, scores: np.ndarray, least_slope: float = 0.0) -> "Rarity":
        ordered = np.sort(scores[np.isfinite(scores)])
        if len(ordered) == 0:
            return cls(np.zeros(1), np.zeros(1), 1.0)
        ranks = np.geomspace(len(ordered), min(_TAIL_ROWS, len(ordered)), 16).round().astype(np.int64)
        knots = np.unique(ordered[-ranks])
        share_as_high = 1 - np.searchsorted(ordered, knots) / len(ordered)
        # An exponential tail, through the median so that one wild row cannot flatten it.
        excess = ordered[ordered > knots[-1]] - knots[-1]
        halving = np.median(excess) if len(excess) else np.ptp(knots) / len(knots) or 0.3
        return cls(knots, -np.log10(share_as_high), max(least_slope, float(np.log10(2) / halving)))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        beyond = scores - scores.clip(self.scores[0], self.scores[-1])
        return np.interp(scores, self.scores, self.rarities) + self.slope * beyond


def grow_support(
    points: np.ndarray, n_trees: int, rng: np.random.Generator, threads: int, room: float = 1.0
) -> BoxForest:
    """Boxes around all of `points`, from fine to coarse."""
    leaf_sizes = np.ceil(np.geomspace(1, 16, n_trees) * np.sqrt(len(points))).astype(int).tolist()
    return BoxForest.grow(points, [np.arange(len(points))] * n_trees, leaf_sizes, rng, threads, room)


def grow_crowds(points: np.ndarray, rng: np.random.Generator, threads: int) -> BoxForest:
    """Boxes around small samples of rows that may hold outliers: most such samples miss any one of them."""
    sizes = np.minimum(np.geomspace(2, 256, 48).astype(int), max(1, len(points) // 2)).tolist()
    samples = [rng.choice(len(points), size, replace=False) for size in sizes]
    return BoxForest.grow(points, samples, [max(1, size // 2) for size in sizes], rng, threads)
