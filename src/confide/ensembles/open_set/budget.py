"""The false-alarm budget: which normal rows are held out, and the conformal threshold that they give.

Copies of a row must not sit on both sides of the split, or the held-out rows look more familiar than new
ones will. So the unit is a row with all its copies, and it weighs as much as they do together.
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import bdtr

from confide.support.errors import ConfideError

_HELD_OUT_SHARE = _LEAST_TRAINING_SHARE = 0.25
_PLENTY = 100_000  # held-out rows: enough to promise one false alarm in 100,000
# A row that is this share of normal traffic is sure to come again. Held out whole it would be a stranger
# to the learners, and kept whole its alarms would go uncounted, so its copies are units of their own.
_STAPLE_SHARE, _STAPLE_COPIES = 0.02, 10
# The plain conformal rank keeps the rate on average over fits, so half of all models would overspend.
_OVERSPEND, _OVERSPEND_CHANCE = 1.2, 0.1


@dataclass(frozen=True, eq=False)
class Calibration:
    """The alarm scores of held-out normal units, highest first, with the number of rows in each."""

    scores: np.ndarray
    copies: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, copies: np.ndarray) -> "Calibration":
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], copies[order])

    def threshold(self, rate: float) -> float:
        """The score that at most `rate` of new normal rows exceed. A row that ties with it raises no alarm."""
        units, needed = len(self.scores), rows_needed(rate)
        if units < needed:
            raise ConfideError(
                f"A false-alarm rate of {rate:g} needs {needed:,} distinct normal rows to set its threshold, "
                f"but there are {units:,}. Recalibrate on more rows, or ask for a rate of {_least_rate(units)} "
                "or more."
            )
        plain_rank = int(rate * (units + 1) + 1e-9)
        chances = bdtr(np.arange(plain_rank), units, min(1.0, _OVERSPEND * rate))
        rank = max(1, int(np.sum(chances <= _OVERSPEND_CHANCE)))
        rows_above = self.copies.cumsum()
        return float(self.scores[np.searchsorted(rows_above * units, (rank - 1) * rows_above[-1], "right")])


def rows_needed(rate: float) -> int:
    """The fewest held-out rows whose highest score a new row exceeds with a chance of at most `rate`."""
    if not (isinstance(rate, Real) and 0 < rate < 1):
        raise ConfideError(f"false_alarm_rate must lie between 0 and 1, such as 0.01 for 1%, not {rate!r}.")
    return max(1, math.ceil(min(1 / rate, 1e18) - 1 - 1e-9))


def units_of(codes: np.ndarray) -> np.ndarray:
    """Number the rows from 0, giving copies of one row one number unless it is a staple."""
    _, unit, copies = np.unique(fingerprints(codes), return_inverse=True, return_counts=True)
    is_staple = (copies >= max(_STAPLE_COPIES, _STAPLE_SHARE * len(codes)))[unit]
    if not is_staple.any():
        return unit
    unit[is_staple] = len(copies) + np.arange(is_staple.sum())
    return np.unique(unit, return_inverse=True)[1]


def hold_out(unit: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Choose the rows that set the threshold: a quarter of the units, or more if `rate` needs them."""
    units, needed = int(unit.max()) + 1, rows_needed(rate)
    spare = int((1 - _LEAST_TRAINING_SHARE) * units)
    if spare < needed:
        found = f"there are {units:,}. Add normal rows, or ask for a rate of {_least_rate(spare)} or more"
        raise ConfideError(
            f"A false-alarm rate of {rate:g} needs {math.ceil(needed / (1 - _LEAST_TRAINING_SHARE)):,} distinct "
            f"normal rows, {needed:,} of them to set the threshold, but "
            f"{found if spare else 'there is only one sample. Add normal rows'}."
        )
    held = max(needed, min(int(_HELD_OUT_SHARE * units), _PLENTY))
    return (rng.permutation(units) < held)[unit]


def fingerprints(codes: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each float32 row: sorting these is many times faster than sorting rows."""
    multipliers = np.random.default_rng(0).integers(2**64, size=codes.shape[1], dtype=np.uint64) | np.uint64(
        1
    )
    hashes = np.empty(len(codes), np.uint64)
    step = max(1, 2**16 // codes.shape[1])
    for start in range(0, len(codes), step):
        cells = (codes[start : start + step] + np.float32(0)).view(np.uint32)  # the sum turns -0.0 into 0.0
        hashes[start : start + step] = (cells ^ (cells >> 16)).astype(np.uint64) @ multipliers
    return hashes


def _least_rate(held_units: int) -> str:
    """1 / (n + 1), rounded up to two digits so that it can be typed back in."""
    scale = 10 ** (len(str(held_units + 1)) + 1)
    return f"{math.ceil(scale / (held_units + 1)) / scale:g}"
