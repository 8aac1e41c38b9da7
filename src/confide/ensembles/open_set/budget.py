"""The false-alarm budget: which normal rows are held out, and the conformal threshold that they give.

Copies of a row must not sit on both sides of the split, or the held-out rows look more familiar than new
ones will. So the unit is a row with all its copies, and it weighs as much as they do together. The exception
is a staple: a row repeated far more than others, which is sure to come again. Held out whole it would be a
stranger to the learners, and kept whole its alarms would go uncounted, so each of its copies is a unit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from confide.support.errors import ConfideError

_HELD_OUT_SHARE = _LEAST_TRAINING_SHARE = 0.25
_PLENTY = 100_000  # held-out rows: enough to promise one false alarm in 100,000
# The plain conformal rank keeps the rate on average over fits, so half of all models would overspend.
_OVERSPEND, _OVERSPEND_CHANCE = 1.2, 0.1


class Units(NamedTuple):
    """For each row, the number of its unit, counted from 0, and whether it is a staple."""

    number: np.ndarray
    is_staple: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "Units":
        _, number, copies = np.unique(_fingerprints(codes), return_inverse=True, return_counts=True)
        usual = np.median(copies) if len(copies) else 1
        stands_out = copies >= max(5 * usual, len(codes) / 2_000)
        is_one_of_few = copies >= max(10, len(codes) / 50)  # as in a table of a few yes-or-no columns
        is_staple = (stands_out | is_one_of_few)[number]
        if is_staple.any():
            number[is_staple] = len(copies) + np.arange(is_staple.sum())
            number = np.unique(number, return_inverse=True)[1]
        return cls(number, is_staple)

    def among(self, rows: np.ndarray) -> "Units":
        return Units(np.unique(self.number[rows], return_inverse=True)[1], self.is_staple[rows])

    def total(self) -> int:
        return int(self.number.max(initial=-1)) + 1

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Whether each row is in one of `count` random units."""
        return (rng.permutation(self.total()) < count)[self.number]

    def trial_split(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows to learn from, and a row of each unit in the other quarter. A lone unit is in both."""
        is_tried = self.draw(math.ceil(self.total() / 4), rng)
        first = self.first_rows()
        return np.flatnonzero(is_tried if is_tried.all() else ~is_tried), first[is_tried[first]]

    def first_rows(self) -> np.ndarray:
        """One row of each unit, ascending."""
        return np.sort(np.unique(self.number, return_index=True)[1])


@dataclass(frozen=True, eq=False)
class Calibration:
    """The alarm scores of held-out normal units, highest first, with the number of rows in each."""

    scores: np.ndarray
    copies: np.ndarray
    is_staple: np.ndarray

    @classmethod
    def of(cls, units: Units, score: Callable[[np.ndarray], np.ndarray]) -> "Calibration":
        """`score` gives the alarm scores of the rows at some positions."""
        rows = units.first_rows()
        scores = score(rows)
        order = np.argsort(-scores, kind="stable")
        rows = rows[order]
        return cls(scores[order], np.bincount(units.number)[units.number[rows]], units.is_staple[rows])

    def threshold(self, rate: float) -> float:
        """The score that at most `rate` of new normal rows exceed. A tie with it raises no alarm."""
        units, needed = len(self.scores), rows_needed(rate)
        if units < needed:
            remedy = f", or ask for a rate of {_least_rate(units)} or more" if units else ""
            raise ConfideError(
                f"A false-alarm rate of {rate:g} needs {needed:,} distinct normal rows to set its threshold, "
                f"but there are {units:,}. Recalibrate on more rows{remedy}."
            )
        if (known := self.__dict__.get("_last")) is None or known[0] != rate:
            known = self.__dict__["_last"] = rate, self._threshold(rate)
        return known[1]

    def _threshold(self, rate: float) -> float:
        """The higher of two: for traffic that repeats as training's did, and for traffic that is all new."""
        rows_above, units = self.copies.cumsum(), len(self.scores)
        place = np.searchsorted(rows_above * units, _allowed(units, rate) * rows_above[-1], "right")
        new = self.scores[~self.is_staple]
        if len(new) <= rate * units:
            return float(self.scores[place])
        return float(max(self.scores[place], new[_allowed(len(new), rate)]))

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in self.__dict__.items() if name != "_last"}


def _allowed(units: int, rate: float) -> int:
    """How many of the held-out units may score above the threshold."""
    plain_rank = int(rate * (units + 1) + 1e-9)
    chances = bdtr(np.arange(plain_rank), units, min(1.0, _OVERSPEND * rate))
    return min(max(0, int(np.sum(chances <= _OVERSPEND_CHANCE)) - 1), units - 1)


def rows_needed(rate: float) -> int:
    """The fewest held-out rows whose highest score a new row exceeds with a chance of at most `rate`."""
    if not (isinstance(rate, Real) and 0 < rate < 1):
        raise ConfideError(f"false_alarm_rate must lie between 0 and 1, such as 0.01 for 1%, not {rate!r}.")
    return max(1, math.ceil(min(1 / rate, 1e18) - 1 - 1e-9))


def hold_out(of: Units, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Choose the rows that set the threshold: a quarter of the units, or more if `rate` needs them."""
    units, needed = of.total(), rows_needed(rate)
    spare = int((1 - _LEAST_TRAINING_SHARE) * units)
    if spare < needed:
        found = f"there are {units:,}. Add normal rows, or ask for a rate of {_least_rate(spare)} or more"
        raise ConfideError(
            f"A false-alarm rate of {rate:g} needs {math.ceil(needed / (1 - _LEAST_TRAINING_SHARE)):,} "
            f"distinct normal rows, {needed:,} of them to set the threshold, but "
            f"{found if spare else 'there is only one sample. Add normal rows'}."
        )
    return of.draw(max(needed, min(int(_HELD_OUT_SHARE * units), _PLENTY)), rng)


def _fingerprints(codes: np.ndarray) -> np.ndarray:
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
