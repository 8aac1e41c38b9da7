"""Turn a table of numbers and text into the float32 array that the trees read."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.cells import MISSING_NUMBER, are_strays, parse_number, text_key, to_text
from confide.tables.precision import EXACT_IN_A_DOUBLE, EXACT_INTEGERS, Ruler, find_rulers

_TILE_CELLS = 1 << 16
_SHORT_TO_ROWS, _LONG_FROM_ROWS = 100, 5_000
_NUMERIC_KINDS = "biuf"


class ColumnEncoder:
    """Numbers stay as they are. Text becomes its place in the column's categories, commonest first.

    A missing cell, or a category that training did not see, becomes NaN. By the column's position,
    `categories` holds those of each text column, `strays` the few words that stood among a column's
    numbers and count as missing, and `rulers` the codes of numbers that float32 would blur.
    """

    def __init__(self) -> None:
        self.categories: dict[int, list[str]] = {}
        self.strays: dict[int, list[str]] = {}
        self.rulers: dict[int, Ruler] = {}

    @classmethod
    def of(cls, table: Any) -> "ColumnEncoder":
        """The encoder for a frame, an array or a sparse matrix."""
        encoder = cls()
        if holds_numbers(table):
            if isinstance(table, np.ndarray) and _may_blur(table.dtype):
                encoder.rulers = find_rulers(table, np.arange(table.shape[1]))
            return encoder
        frame, fine = as_frame(table), []
        for at, dtype in enumerate(frame.dtypes):
            if dtype.kind not in _NUMERIC_KINDS:
                encoder._learn_objects(at, frame.iloc[:, at])
            elif _may_blur(dtype):
                fine.append(at)
        encoder.rulers |= find_rulers(frame, np.array(fine, np.intp))
        return encoder

    @property
    def changes_numbers(self) -> bool:
        """Whether an array of numbers needs more than a cast to float32."""
        return bool(self.categories or self.rulers)

    def among(self, positions: np.ndarray) -> "ColumnEncoder":
        """The encoder for a table of these columns alone."""
        narrow = ColumnEncoder()
        for name, known in self.__getstate__().items():
            setattr(
                narrow, name, {at: known[old] for at, old in enumerate(positions.tolist()) if old in known}
            )
        return narrow

    def transform(self, table: Any) -> np.ndarray:
        """A C-ordered float32 array, which is `table` itself where that is one and needs no change."""
        is_array = holds_numbers(table) and not self.categories
        table = table if is_array else as_frame(table)
        result = row_major(table) if is_array else self._rounded(table)
        if self.rulers and (result is table or not result.flags.owndata):
            result = result.copy()
        for at, ruler in self.rulers.items():
            column = table[:, at] if is_array else _exact(table.iloc[:, at], self.strays.get(at, []))
            with np.errstate(over="ignore"):
                result[:, at] = ruler.codes(column)
        return result

    def _learn_objects(self, position: int, column: pd.Series) -> None:
        """Decide whether a column that is not typed as numbers holds numbers all the same."""
        if column.dtype.kind in "mMc":
            raise ConfideError(
                f"Column {column.name!r} holds {column.dtype} values. Make them numbers, or drop it."
            )
        cells, values = _distinct(column)
        counts = np.bincount(cells[cells >= 0], minlength=len(values))
        if not isinstance(column.dtype, pd.CategoricalDtype):
            is_number = ~np.isnan(_parse(values))
            is_word = ~is_number & ~_are_missing_signs(values, ~is_number) if is_number.any() else ~is_number
            numbers, words = counts[is_number], counts[is_word]
            if not len(words) or are_strays(numbers.sum(), len(numbers), words.sum(), len(words)):
                if len(words):
                    self.strays[position] = [str(word) for word in values[is_word]]
                    logger.warning(
                        f"Column {column.name!r} holds numbers, so {words.sum():,} other cell(s) are read "
                        f"as missing: {name_some(values[is_word], 3)}."
                    )
                exact = _exact(column, self.strays.get(position, [])).to_frame()
                if found := find_rulers(exact, np.arange(1)):
                    self.rulers[position] = found[0]
                return
        elif column.dtype.ordered:
            self.categories[position] = list(dict.fromkeys(map(to_text, values)))
            return
        totals = pd.Series(counts).groupby([to_text(value) for value in values]).sum()
        if names := list(totals[totals > 0].sort_values(ascending=False, kind="stable").index):
            self.categories[position] = names

    def _rounded(self, frame: pd.DataFrame) -> np.ndarray:
        is_plain = np.array([dtype.kind in _NUMERIC_KINDS for dtype in frame.dtypes], dtype=bool)
        is_plain[list(self.categories)] = False
        with np.errstate(over="ignore"):  # what float32 cannot hold becomes an infinity, and keeps its order
            if (
                not is_plain.all()
                and len(frame) <= _SHORT_TO_ROWS
                and is_plain.sum() + len(self.categories) == len(is_plain)
            ):
                return self._cell_by_cell(frame)
            if len(frame) > _LONG_FROM_ROWS:  # here a column at a time copies least
                named = zip(frame.items(), is_plain, strict=True)
                return _side_by_side(
                    [
                        _plain(column) if plain else self._convert(at, column)
                        for at, ((_, column), plain) in enumerate(named)
                    ]
                )
            if is_plain.all():
                return row_major(frame.to_numpy(np.float32, na_value=np.nan))
            result = np.empty(frame.shape, np.float32)
            result[:, is_plain] = frame.iloc[:, is_plain].to_numpy(np.float32, na_value=np.nan)
            for at in np.flatnonzero(~is_plain).tolist():
                result[:, at] = self._convert(at, frame.iloc[:, at])
            return result

    def _cell_by_cell(self, frame: pd.DataFrame) -> np.ndarray:
        """For a few rows, each call to pandas costs more than all the cells do."""
        cells = frame.to_numpy(object, copy=True)
        cells[pd.isna(cells)] = np.nan
        for at, codes in self._lookups.items():
            cells[:, at] = [
                codes.get(to_text(cell), np.nan) if cell == cell else cell for cell in cells[:, at]
            ]
        return cells.astype(np.float32, order="C")

    def _convert(self, position: int, column: pd.Series) -> np.ndarray:
        if position in self.categories:
            return _codes(column, self._lookups[position])
        cells, _, numbers = _numbers(column, self.strays.get(position, []))
        return np.append(numbers, np.nan)[cells]

    @cached_property
    def _lookups(self) -> dict[int, dict[str, int]]:
        return {at: {name: code for code, name in enumerate(names)} for at, names in self.categories.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {"categories": self.categories, "strays": self.strays, "rulers": self.rulers}


def holds_numbers(table: Any) -> bool:
    """Whether this is an array or a sparse matrix of numbers."""
    return not hasattr(table, "columns") and table.dtype.kind in _NUMERIC_KINDS


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas frame of a pandas or polars frame, an Arrow table or an array."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "to_pandas"):
        return table.to_pandas(types_mapper=EXACT_INTEGERS.get)
    return pd.DataFrame(table, copy=False)


def row_major(array: np.ndarray) -> np.ndarray:
    """A C-ordered float32 form of the array, which is the array itself where it is one already."""
    if array.dtype == np.float32 and array.flags.c_contiguous:
        return array
    result = np.empty(array.shape, np.float32)
    height = max(64, _TILE_CELLS // max(array.shape[1], 1))
    with np.errstate(over="ignore"):
        for top in range(0, len(array), height):  # a tile at a time stays in the cache
            result[top : top + height] = array[top : top + height]
    return result


def _plain(column: pd.Series) -> np.ndarray:
    return (
        column.to_numpy()
        if isinstance(column.dtype, np.dtype)
        else column.to_numpy(np.float32, na_value=np.nan)
    )


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    result = np.empty((len(columns[0]), len(columns)), np.float32)
    height = max(1024, 2 * _TILE_CELLS // len(columns))
    for top in range(0, len(result), height):
        result[top : top + height] = np.array(
            [column[top : top + height] for column in columns], np.float32
        ).T
    return result


def _may_blur(dtype: Any) -> bool:
    return bool(dtype.itemsize > (4 if dtype.kind == "f" else 2))


def _codes(column: pd.Series, codes: dict[str, int]) -> np.ndarray:
    cells, values = _distinct(column)
    return np.array([*(codes.get(to_text(value), np.nan) for value in values), np.nan], np.float32)[cells]


def _numbers(column: pd.Series, strays: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What `_distinct` gives, and those values as doubles. A word that training lacked is refused."""
    cells, values = _distinct(column)
    numbers = _parse(values)
    is_word = np.isnan(numbers)
    if words := [w for w in values[is_word & ~_are_missing_signs(values, is_word)] if str(w) not in strays]:
        raise ConfideError(
            f"Column {column.name!r} held numbers in training, but here it has "
            f"{name_some(words, most=3)}. Mend those cells, or leave them empty."
        )
    return cells, values, numbers


def _exact(column: pd.Series, strays: list[str]) -> pd.Series:
    """The column as numbers, with no integer rounded."""
    if column.dtype.kind in _NUMERIC_KINDS:
        return column
    cells, values, numbers = _numbers(column, strays)
    exact = np.append(numbers, np.nan)
    long = np.flatnonzero((np.abs(numbers) >= EXACT_IN_A_DOUBLE) & np.isfinite(numbers))
    if len(long):
        exact = exact.astype(object)
        exact[long] = [parse_number(str(value)) for value in values[long]]
    return pd.Series(exact[cells], dtype=exact.dtype)


def _are_missing_signs(values: np.ndarray, is_word: np.ndarray) -> np.ndarray:
    is_sign = np.zeros(len(values), bool)
    is_sign[is_word] = [text_key(str(word)) in MISSING_NUMBER for word in values[is_word]]
    return is_sign


def _distinct(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the distinct values (-1 if missing), and those values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.to_numpy(object)
    try:
        cells, values = pd.factorize(column)
    except TypeError as error:
        message = f"Column {column.name!r} holds containers: each argument must be a string or a number."
        raise TypeError(message) from error
    return cells, values.to_numpy(object)


def _parse(values: np.ndarray) -> np.ndarray:
    return np.asarray(pd.to_numeric(values, errors="coerce"), np.float64)
