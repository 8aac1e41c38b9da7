"""Confidence intervals for one model's MCC, and for the difference of two models on the same rows.

Two classes use the delta method over the confusion cells; more classes use the bootstrap.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from confide.metrics.labels import Labels, encode_labels
from confide.metrics.scores import mcc_from_confusion, mcc_from_margins, score
from confide.support.errors import ConfideError, name_some

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

RESAMPLES = 2000
_CELLS_AT_ONCE = 4_000_000  # bounds the bootstrap's memory where there are hundreds of classes


class Interval(NamedTuple):
    """An estimate, the ends of its interval, and the method that gave them."""

    value: float
    low: float
    high: float
    method: str

    def overlaps(self, other: "Interval") -> bool:
        return self.low <= other.high and other.low <= self.high

    @property
    def verdict(self) -> str:
        """For a difference: the first model is "better", "worse" or, as far as is shown, the "same"."""
        return "better" if self.low > 0 else "worse" if self.high < 0 else "same"


def mcc_interval(
    truth: Labels, predicted: Labels, *, level: float = 0.95, method: str = "auto", seed: int = 0
) -> Interval:
    """The MCC and its interval, by "fisher" (the default for two classes), "simple" or "bootstrap"."""
    confusion = score(truth, predicted).confusion
    return mcc_interval_from_confusion(confusion, level=level, method=method, seed=seed)


def mcc_interval_from_confusion(
    confusion: ArrayLike, *, level: float = 0.95, method: str = "auto", seed: int = 0
) -> Interval:
    """`mcc_interval` from counts of [true class, predicted class]."""
    (truth, predicted), counts = _occupied_cells(confusion, axes=2)
    method = _choose(method, ("fisher", "simple"), level, truth, predicted)
    matrix = np.asarray(confusion, np.float64)
    value = float(mcc_from_confusion(matrix))
    if len(counts) > 1 and (truth == predicted).all():
        return Interval(1.0, _low_end_without_errors(matrix, level), 1.0, method)
    if method == "bootstrap":
        return _percentiles(value, _resample(truth, [predicted], counts, seed)[0], level)
    gradient = _gradient(truth, predicted, counts)
    half = _z(level) * math.sqrt(_covariance(gradient, gradient, counts))
    low, high = _transformed(value, half, bound=1) if method == "fisher" else (value - half, value + half)
    return Interval(value, max(low, -1.0), min(high, 1.0), method)


def mcc_difference(
    truth: Labels, first: Labels, second: Labels, *, level: float = 0.95, method: str = "auto", seed: int = 0
) -> Interval:
    """The first model's MCC less the second's on the same rows, with its paired interval.

    The method is "mt" (the default for two classes), "zou", "simple" or "bootstrap".
    """
    classes, codes = encode_labels(truth, first, second)
    shape = (len(classes),) * 3
    cells, counts = np.unique(np.ravel_multi_index(codes, shape), return_counts=True)
    true, one, other = np.unravel_index(cells, shape)
    return _difference(true, one, other, counts.astype(np.float64), level, method, seed)


def mcc_difference_from_counts(
    counts: ArrayLike, *, level: float = 0.95, method: str = "auto", seed: int = 0
) -> Interval:
    """`mcc_difference` from counts of [first prediction, second prediction, true class]."""
    (first, second, truth), occupied = _occupied_cells(counts, axes=3)
    return _difference(truth, first, second, occupied, level, method, seed)


def _difference(
    truth: Codes, first: Codes, second: Codes, counts: Floats, level: float, method: str, seed: int
) -> Interval:
    method = _choose(method, ("mt", "zou", "simple"), level, truth, first, second)
    r1, r2 = (float(_mcc_of_cells(truth, predicted, counts[None])[0]) for predicted in (first, second))
    value = r1 - r2
    if method == "bootstrap":
        draws = _resample(truth, [first, second], counts, seed)
        return _percentiles(value, draws[0] - draws[1], level)

    z = _z(level)
    g1, g2 = _gradient(truth, first, counts), _gradient(truth, second, counts)
    if method == "zou":
        s1, s2 = math.sqrt(_covariance(g1, g1, counts)), math.sqrt(_covariance(g2, g2, counts))
        correlation = _covariance(g1, g2, counts) / (s1 * s2) if s1 * s2 > 0 else 0.0
        (low1, high1), (low2, high2) = _transformed(r1, z * s1, bound=1), _transformed(r2, z * s2, bound=1)

        def reach(a: float, b: float) -> float:
            return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0.0))

        low, high = value - reach(r1 - low1, high2 - r2), value + reach(high1 - r1, r2 - low2)
    else:
        half = z * math.sqrt(_covariance(g1 - g2, g1 - g2, counts))
        low, high = _transformed(value, half, bound=2) if method == "mt" else (value - half, value + half)
    return Interval(value, max(low, -2.0), min(high, 2.0), method)


def _occupied_cells(table: ArrayLike, axes: int) -> tuple[tuple[Codes, ...], Floats]:
    counts = np.asarray(table, np.float64)
    if counts.ndim != axes or len(set(counts.shape)) != 1 or not (counts >= 0).all() or not counts.any():
        raise ConfideError(
            f"Give counts, not all zero, on {axes} axes of one length. These have the shape {counts.shape}."
        )
    cells = np.nonzero(counts)
    return cells, counts[cells]


def _choose(method: str, two_class_methods: tuple[str, ...], level: float, *codes: Codes) -> str:
    if not 0 < level < 1:
        raise ConfideError(f"level must lie between 0 and 1, such as 0.95, but it is {level!r}.")
    n_classes = len(np.unique(np.concatenate(codes)))
    allowed = (*two_class_methods, "bootstrap") if n_classes <= 2 else ("bootstrap",)
    if method == "auto":
        return allowed[0]
    if method not in allowed:
        raise ConfideError(
            f"With {n_classes} classes, method is one of {name_some(allowed)}, not {method!r}."
        )
    return method


def _z(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def _gradient(truth: Codes, predicted: Codes, counts: Floats) -> Floats:
    """How the two-class MCC moves with each cell's share of the rows.

    The MCC is Pearson's r between two indicators, and this is r's influence function.
    """
    shares = counts / counts.sum()
    standardised = []
    for codes in (truth, predicted):
        indicator = codes == truth[0]
        if indicator.all() or not indicator.any():
            return np.zeros(len(counts))  # a constant side has an MCC of 0, whatever the shares
        mean = shares @ indicator
        standardised.append((indicator - mean) / math.sqrt(mean * (1 - mean)))
    t, p = standardised
    return t * p - (shares @ (t * p)) * (t * t + p * p) / 2


def _covariance(one: Floats, other: Floats, counts: Floats) -> float:
    # Influence functions have mean 0, so there is no product of means to subtract.
    return float(counts @ (one * other) / counts.sum() ** 2)


def _transformed(value: float, half: float, bound: float) -> tuple[float, float]:
    """An interval that is symmetric after Fisher's transformation of [-bound, bound]."""
    if half == 0 or abs(value) >= bound:
        return value, value
    centre, reach = math.atanh(value / bound), half * bound / (bound**2 - value**2)
    return bound * math.tanh(centre - reach), bound * math.tanh(centre + reach)


def _low_end_without_errors(confusion: Floats, level: float) -> float:
    """With no error seen the variance is 0, yet 20 right answers do not prove an MCC of 1.

    So take the MCC at the largest miss rate of the rarest class that zero misses leave plausible
    (Clopper and Pearson's bound).
    """
    sizes = confusion.diagonal()
    by_size = [index for index in np.argsort(sizes) if sizes[index] > 0]
    rarest, commonest = by_size[0], by_size[-1]
    missed = sizes[rarest] * (1 - ((1 - level) / 2) ** (1 / sizes[rarest]))
    plausible = confusion.copy()
    plausible[rarest, [rarest, commonest]] += -missed, missed
    return float(mcc_from_confusion(plausible))


def _mcc_of_cells(truth: Codes, predicted: Codes, counts: Floats) -> Floats:
    """The MCC for each row of counts[draw, cell]."""
    n_classes = int(max(truth.max(), predicted.max())) + 1
    starts = np.arange(len(counts))[:, None] * n_classes

    def margin(codes: Codes) -> Floats:
        totals = np.bincount((starts + codes).ravel(), counts.ravel(), len(counts) * n_classes)
        return totals.reshape(-1, n_classes).astype(np.float64, copy=False)

    return mcc_from_margins(counts @ (truth == predicted), margin(truth), margin(predicted))


def _resample(truth: Codes, predictions: list[Codes], counts: Floats, seed: int) -> Floats:
    """Bootstrap MCCs [model, draw]. Drawing cell counts equals drawing rows, at no cost for each row."""
    rng = np.random.default_rng(seed)
    rows, step = round(counts.sum()), max(1, _CELLS_AT_ONCE // len(counts))
    parts = []
    for done in range(0, RESAMPLES, step):
        draws = rng.multinomial(rows, counts / counts.sum(), min(step, RESAMPLES - done)).astype(np.float64)
        parts.append([_mcc_of_cells(truth, predicted, draws) for predicted in predictions])
    return np.concatenate(parts, axis=1)


def _percentiles(value: float, draws: Floats, level: float) -> Interval:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return Interval(value, min(float(low), value), max(float(high), value), "bootstrap")
