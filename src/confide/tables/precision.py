"""Keep apart the numbers that float32, which the learners read, would take for one.

A counter near 2^60, a position to nine decimals and a p-value of 1e-200 all need this. Few columns do.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

EXACT_IN_A_DOUBLE = 2**53
# For Arrow's `types_mapper`. Left alone, it makes doubles of integers that have a missing cell.
EXACT_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS, _SAMPLE_CELLS = 1_000, 100, 1_000_000
_MARKS, _WIDEST_GAPS = 1_000, 50
_BLURRED_SHARE = 0.1  # in any long column of measurements, a few neighbours merge
_ROUNDING_NOISE = 2.0**-44  # 0.1 + 0.2 and 0.3 are meant as one value


@dataclass(frozen=True, eq=False)
class Ruler:
    """A rising map from a column's values to codes: its marks lie one apart, and it is straight between them.

    A column is a Series or an array of numbers, which may be Python's own.
    """

    origin: int  # taken off first, where a double would round the values
    marks: np.ndarray

    @classmethod
    def of(cls, column: Any) -> "Ruler":
        """A ruler for a column with two or more finite values."""
        origin, values = _finite(column)
        values = np.unique(values)
        even = np.linspace(0, len(values) - 1, min(len(values), _MARKS)).round().astype(int)
        # A step that crossed a wide gap would have no digits left for the values on either side.
        gaps = np.argsort(-np.diff(values / 2))[:_WIDEST_GAPS]
        marks = values[np.unique(np.concatenate([even, gaps, gaps + 1]))]
        # A mark at 0 keeps the step from -1e308 to 1e308 finite.
        return cls(origin, np.union1d(marks, [0.0]) if marks[0] < 0 < marks[-1] else marks)

    def codes(self, column: Any) -> np.ndarray:
        values = _offsets(column, self.origin)
        step = self._step(np.searchsorted(self.marks, values, "right") - 1)
        with np.errstate(over="ignore"):
            return step - len(self.marks) // 2 + (values - self.marks[step]) / np.diff(self.marks)[step]

    def values(self, codes: np.ndarray) -> np.ndarray:
        """The inverse of `codes`. With an origin, the values are Python's integers."""
        values = self._decode(codes)
        if not self.origin:
            return values
        return np.array([round(v) + self.origin if np.isfinite(v) else v for v in values.tolist()], object)

    def deviations(self, codes: np.ndarray) -> np.ndarray:
        """How far these codes' values lie from the middle mark, in units of the marks' spread."""
        low, middle, high = self.marks[np.linspace(0, len(self.marks) - 1, 5)[1:4].round().astype(int)]
        with np.errstate(over="ignore"):
            return (self._decode(codes) - middle) / max(middle - low, high - middle)

    def _decode(self, codes: np.ndarray) -> np.ndarray:
        """The values of these codes, less the origin."""
        places = np.asarray(codes, np.float64) + len(self.marks) // 2
        step = self._step(np.nan_to_num(places))
        with np.errstate(over="ignore"):
            return self.marks[step] + (places - step) * np.diff(self.marks)[step]

    def _step(self, places: np.ndarray) -> np.ndarray:
        """The first and the last step run on past the marks."""
        return places.clip(0, len(self.marks) - 2).astype(np.intp)


def find_rulers(table: pd.DataFrame | np.ndarray, positions: Any) -> dict[int, Ruler]:
    """A ruler for each of these numeric columns that float32 would blur, as a sample of the rows shows."""
    if len(positions) == 0:
        return {}
    cells: Any = table.iloc if isinstance(table, pd.DataFrame) else table
    wanted = np.clip(_SAMPLE_CELLS // len(positions), _LEAST_SAMPLE_ROWS, _SAMPLE_ROWS)
    # At random, since evenly spaced rows would repeat a period, and never be neighbours in a sorted column.
    rows = np.sort(np.random.default_rng(0).choice(len(table), min(wanted, len(table)), replace=False))
    sample = np.sort(_offsets(cells[rows][:, positions] if cells is table else cells[rows, positions], 0).T)
    low, high = sample[:, 0], np.fmax.reduce(sample, axis=1)
    is_blurred = _is_blurred(sample)
    # A sample of doubles hides the last digits of long integers, and the rare neighbours of a constant.
    is_long = (np.fmax(-low, high) >= EXACT_IN_A_DOUBLE) & (np.fmax(-low, high) <= 2**64)
    for at in np.flatnonzero((is_long | ((low == high) & (np.abs(low) > 1))) & ~is_blurred):
        origin, values = _finite(cells[:, positions[at]])
        is_blurred[at] = _is_blurred(values[None, :], origin)[0]
    return {int(at): Ruler.of(cells[:, at]) for at in np.asarray(positions)[is_blurred]}


def _is_blurred(ordered: np.ndarray, origin: int = 0) -> np.ndarray:
    """For each ascending row of `ordered`, whether float32 merges many of its values or many cells' integers.

    Fractions count by value, not by cell: files often hold a common one rounded in two ways.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        rounded, steps = (ordered + float(origin)).astype(np.float32), np.diff(ordered)
    steps[~np.isfinite(steps)] = 0
    merged = (rounded[:, 1:] == rounded[:, :-1]) & (steps > 0)
    is_blurred = np.zeros(len(ordered), bool)
    for at in np.flatnonzero(merged.any(axis=1)):
        is_step = steps[at] > np.minimum(_ROUNDING_NOISE * np.abs(ordered[at, 1:]), 0.5)
        of_values = (merged[at] & is_step).sum() / max(is_step.sum(), 1)
        of_cells = np.isin(rounded[at], rounded[at, 1:][merged[at] & (steps[at] >= 1)]).mean()
        is_blurred[at] = max(of_values, of_cells) > _BLURRED_SHARE
    return is_blurred


def _finite(column: Any) -> tuple[int, np.ndarray]:
    """An origin for the column, and its finite values less that origin, ascending."""
    origin, values = 0, _offsets(column, 0)
    if column.dtype.kind != "f":
        long = np.sort(values[(np.abs(values) >= EXACT_IN_A_DOUBLE) & (np.abs(values) <= 2**64)])
        if len(long):
            origin = int(long[len(long) // 2])
            values = _offsets(column, origin)
    return origin, np.sort(values[np.isfinite(values)])


def _offsets(cells: Any, origin: int) -> np.ndarray:
    """The cells less `origin`, as doubles. Integers are shifted first, while they are still exact."""
    if not origin or cells.dtype.kind in "bf":
        floats = cells if isinstance(cells, np.ndarray) else cells.to_numpy(np.float64, na_value=np.nan)
        return np.asarray(floats, np.float64) - float(origin)
    if cells.dtype.kind not in "iu":
        exact = [int(cell) if isinstance(cell, Integral) else cell for cell in cells]
        return np.array([np.nan if pd.isna(cell) else cell - origin for cell in exact], np.float64)
    whole = pd.Series(cells).fillna(0).to_numpy(np.int64 if cells.dtype.kind == "i" else np.uint64)
    high, low = (half.astype(np.float64) for half in np.divmod(whole, 2**32))
    offsets = (high - (origin >> 32)) * 2**32 + (low - origin % 2**32)
    return np.where(pd.isna(cells), np.nan, offsets)
