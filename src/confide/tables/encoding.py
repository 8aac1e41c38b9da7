"""Turn a table of numbers and text into the float32 array that the trees read."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger

_TILE_CELLS = 1 << 16
_SHORT_TO_ROWS, _LONG_FROM_ROWS = 100, 5_000
_NUMERIC_KINDS = "biuf"


class ColumnEncoder:
    """Numbers stay as they are. Text becomes its place in the column's categories, commonest first.

    A missing cell, or a category that training did not see, becomes NaN. `categories` maps the position of
    each text column to its categories.
    """

    def __init__(self) -> None:
        self.categories: dict[int, list[str]] = {}

    def fit(self, table: Any) -> "ColumnEncoder":
        frame = as_frame(table)
        self.__dict__.pop("_lookups", None)
        self.categories = {}
        for position, dtype in enumerate(frame.dtypes):
            if dtype.kind not in _NUMERIC_KINDS and (found := _find_categories(frame.iloc[:, position])):
                self.categories[position] = found
        return self

    def transform(self, table: Any) -> np.ndarray:
        frame = as_frame(table)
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
                codes.get(_spelling(cell), np.nan) if cell == cell else cell for cell in cells[:, at]
            ]
        return cells.astype(np.float32, order="C")

    def _convert(self, position: int, column: pd.Series) -> np.ndarray:
        return _codes(column, self._lookups[position]) if position in self.categories else _numbers(column)

    @cached_property
    def _lookups(self) -> dict[int, dict[str, int]]:
        return {at: {name: code for code, name in enumerate(names)} for at, names in self.categories.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {"categories": self.categories}


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas frame of a pandas or polars frame, an Arrow table or an array of objects."""
    if isinstance(table, pd.DataFrame):
        return table
    return table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)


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


def _find_categories(column: pd.Series) -> list[str]:
    """The column's categories, or none where all that it holds is numbers."""
    if column.dtype.kind in "mMc":
        raise ConfideError(
            f"Column {column.name!r} holds {column.dtype} values. Make them numbers, or drop it."
        )
    cells, values = _distinct(column)
    counts = np.bincount(cells[cells >= 0], minlength=len(values))
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.dtype.ordered:
            return list(dict.fromkeys(map(_spelling, values)))
    elif not (is_word := np.isnan(_parse(values))).any():
        return []
    elif counts[is_word].sum() < counts[~is_word].sum():
        words = name_some(values[is_word], most=3)
        logger.warning("Column %r is read as categories: beside numbers, it holds %s.", column.name, words)
    totals = pd.Series(counts).groupby([_spelling(value) for value in values]).sum()
    return list(totals[totals > 0].sort_values(ascending=False, kind="stable").index)


def _codes(column: pd.Series, codes: dict[str, int]) -> np.ndarray:
    cells, values = _distinct(column)
    return np.array([*(codes.get(_spelling(value), np.nan) for value in values), np.nan], np.float32)[cells]


def _numbers(column: pd.Series) -> np.ndarray:
    cells, values = _distinct(column)
    numbers = _parse(values)
    if (is_word := np.isnan(numbers)).any():
        raise ConfideError(
            f"Column {column.name!r} held numbers in training, but here it has "
            f"{name_some(values[is_word], most=3)}. Mend those cells, or leave them empty."
        )
    return np.append(numbers, np.nan)[cells]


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


def _spelling(value: object) -> str:
    """One spelling for 80, 80.0 and "80", since a reader types a column by the batch that it sees."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)
