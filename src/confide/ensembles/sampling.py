"""Draw each learner's rows: by weight, without replacement, and with some of every class."""

from typing import NamedTuple

import numpy as np

from confide.trees.intrinsics import choose, next_random
from confide.trees.jit import kernel, step

# Enough for a base that estimates a class's spread or cross-validates within its sample.
LEAST_ROWS_PER_CLASS = 5
_CERTAIN = 1 << 30  # a chance of 1, in the integers that the draw adds up
_LEVELS_PER_E = 64  # weights are told apart to within 1%


class Sampler:
    """Samples of `size` rows from one set of weights, given as logarithms (-inf for a row never to draw).

    Each row's chance is that of drawing rows one at a time by weight. Each class gets its expected number
    of rows, give or take one.
    """

    def __init__(self, labels: np.ndarray, n_classes: int, log_weights: np.ndarray, size: int) -> None:
        self._labels, self._n_classes = labels, n_classes
        self.chances = _chances(log_weights, size)
        _favour_rare_classes(self.chances, log_weights, labels, n_classes)

    def draw(self, seed: int) -> np.ndarray:
        """The rows of one sample, ascending."""
        return _draw(self.chances, self._labels, self._n_classes, seed)


class Draws(NamedTuple):
    """How an ensemble samples its table before any boosting."""

    labels: np.ndarray
    n_classes: int
    log_weights: np.ndarray
    size: int

    @classmethod
    def of(cls, labels: np.ndarray, n_classes: int, weights: np.ndarray | None, ratio: float) -> "Draws":
        if weights is None:
            return cls(labels, n_classes, np.zeros(len(labels)), max(1, round(ratio * len(labels))))
        with np.errstate(divide="ignore"):
            return cls(labels, n_classes, np.log(weights), max(1, round(ratio * np.count_nonzero(weights))))

    def weights(self) -> np.ndarray:
        return np.exp(self.log_weights - self.log_weights.max())

    def sampler(self, boost: np.ndarray | float = 0.0) -> Sampler:
        return Sampler(self.labels, self.n_classes, self.log_weights + boost, self.size)

    def leftover(self, weights: np.ndarray) -> np.ndarray:
        """The part of the weights that the draw cannot express, since it takes no row twice."""
        if np.ptp(weights[weights > 0]) == 0:
            return weights
        share = self.size / np.count_nonzero(weights)
        return share * weights / np.maximum(self.sampler().chances, 1e-300)


def draw_features(n_features: int, share: float, seed: int) -> np.ndarray | None:
    """A learner's columns, ascending, or None for all of them."""
    count = max(1, int(share * n_features + 1e-9))
    if count == n_features:
        return None
    return np.sort(np.random.default_rng(seed).choice(n_features, count, replace=False))


@kernel
def _chances(log_weights: np.ndarray, size: int) -> np.ndarray:
    """Drawing by weight takes a row with chance 1 - exp(-t * weight), for the t that gives `size` rows."""
    low, high = np.inf, -np.inf
    for value in log_weights:
        high = max(high, value)
        low = min(low, value if value > -np.inf else np.inf)
    levels = np.empty(len(log_weights), np.uint32)  # 0 for no weight
    counts = np.zeros(int((high - low) * _LEVELS_PER_E + 0.5) + 2, np.int64)
    for row, value in enumerate(log_weights):
        levels[row] = int(max((value - low) * _LEVELS_PER_E + 1.5, 0.0))
        counts[levels[row]] += 1
    used, n_used = np.empty(len(counts), np.int64), 0
    for level in range(1, len(counts)):
        used[n_used] = level
        n_used += counts[level] > 0

    chance_of_level = np.zeros(len(counts), np.float64)
    under, over = low - high - 40, 5.0  # bounds on log t
    while True:
        middle, expected = (under + over) / 2, 0.0
        for level in used[:n_used]:
            chance_of_level[level] = -np.expm1(-np.exp(middle + (level - 1) / _LEVELS_PER_E))
            expected += counts[level] * chance_of_level[level]
        if abs(expected - size) < 1e-3 or over - under < 1e-12:
            break
        under, over = (middle, over) if expected < size else (under, middle)
    chances = np.empty(len(log_weights), np.float64)
    for row, level in enumerate(levels):
        chances[row] = chance_of_level[level]
    return chances


@kernel
def _favour_rare_classes(
    chances: np.ndarray, log_weights: np.ndarray, labels: np.ndarray, n_classes: int
) -> None:
    """Raise the chances in each class that expects too few rows, at the cost of the others."""
    expected, drawable = np.zeros(n_classes, np.float64), np.zeros(n_classes, np.float64)
    for row, label in enumerate(labels):
        expected[label] += chances[row]
        drawable[label] += log_weights[row] > -np.inf
    lacking = spare = 0.0
    for c in range(n_classes):
        surplus = expected[c] - min(drawable[c], LEAST_ROWS_PER_CLASS)
        lacking, spare = lacking + max(-surplus, 0.0), spare + max(surplus, 0.0)
    if lacking == 0:
        return
    scale, lift = np.zeros(n_classes, np.float64), np.zeros(n_classes, np.float64)
    for c in range(n_classes):
        surplus = expected[c] - min(drawable[c], LEAST_ROWS_PER_CLASS)
        if surplus < 0:
            lift[c] = -surplus / (drawable[c] - expected[c])
        scale[c] = 1 - surplus * min(lacking / spare, 1.0) / expected[c] if surplus > 0 else 1 - lift[c]
    for row, label in enumerate(labels):
        chances[row] = chances[row] * scale[label] + lift[label] * (log_weights[row] > -np.inf)


@kernel
def _draw(chances: np.ndarray, labels: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    """Deville and Tillé's pivotal method: one pass, in which rows of a class duel for each other's chance."""
    n_rows = len(chances)
    taken = np.zeros(n_rows + 1, np.uint8)
    holders, held = np.zeros(n_classes + 1, np.uint32), np.zeros(n_classes + 1, np.int64)
    random = np.uint64(seed) * np.uint64(0x9E37_79B9_7F4A_7C15)
    for row in range(n_rows):
        chance = int(chances[row] * _CERTAIN + 0.5)
        random = _duel(np.uint32(row), chance, labels[row], holders, held, taken, random)
    last = np.uint32(n_classes)
    for c in range(n_classes):  # what is left over of each class duels across classes
        chance = _CERTAIN if held[c] > 0.999 * _CERTAIN else held[c]
        random = _duel(holders[c], chance, last, holders, held, taken, random)
    taken[holders[last]] |= 2 * held[last] > _CERTAIN
    rows, size = np.empty(n_rows + 1, np.uint32), 0
    for row in range(n_rows):
        rows[np.uint64(size)] = row
        size += taken[row]
    return rows[:size]


@step
def _duel(
    row: np.uint32,
    chance: int,
    group: np.uint32,
    holders: np.ndarray,
    held: np.ndarray,
    taken: np.ndarray,
    random: np.uint64,
) -> np.uint64:
    """`row` or the group's holder gets their joint chance; past 1, the other keeps the rest."""
    random = next_random(random)
    holder, joint = holders[group], held[group] + chance
    is_full = joint >= _CERTAIN
    uniform = (np.int64(random >> np.uint64(33)) * choose(is_full, 2 * _CERTAIN - joint, joint)) >> 31
    row_holds = uniform < choose(is_full, _CERTAIN - chance, chance)
    holders[group], held[group] = choose(row_holds, row, holder), joint & (_CERTAIN - 1)
    taken[choose(is_full, choose(row_holds, holder, row), np.uint32(len(taken) - 1))] = 1
    return random
