"""Turn a table with text, gaps and constant columns into numbers that any estimator accepts."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import KNNImputer
from sklearn.utils.validation import check_is_fitted, validate_data

from confide.support.errors import ConfideError, name_some
from confide.tables.cells import to_text
from confide.tables.encoding import as_frame
from confide.tables.precision import Ruler, find_rulers

MISSING_RULES = ("median", "knn", "row_average", "drop")

_DONORS = 2_000  # rows that k-NN imputation searches, so that its time is linear in the table's
_LARGEST = 1e15  # sums of squares of such values still fit in float32
_BLOCK_CELLS = 1 << 20


class Preprocessor(TransformerMixin, BaseEstimator):
    """Fill in missing cells, remove constant columns, encode text and scale to [0, 1].

    The output is float32: the numeric columns that were kept, then a 0/1 column for each kept text value.
    A missing, rare or unseen text value is 0 in all of those. An infinity becomes the column's largest
    or smallest training value. A numeric column that is either one value or missing counts as text.

    missing: "median" of the column; "knn", the mean of the 5 nearest training rows; "row_average", the
        mean of the row's other cells, each scaled to [0, 1]; or "drop", which learns from complete rows
        only. Every row that is transformed gets an answer, so under "drop" its gaps take the median, and
        `rows_to_learn` tells which rows to train on.
    scale: whether to min-max scale. A column that float32 would overflow or blur is first made into ranks.
    max_categories: how many of a text column's most frequent values to keep.
    max_columns: the most output columns. Beyond it, each class in turn picks the column that best
        correlates with it, which needs `y`.
    """

    def __init__(
        self,
        missing: str = "median",
        scale: bool = True,
        max_categories: int = 32,
        max_columns: int | None = None,
    ) -> None:
        self.missing = missing
        self.scale = scale
        self.max_categories = max_categories
        self.max_columns = max_columns

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.missing not in MISSING_RULES:
            raise ConfideError(f"missing={self.missing!r} is not one of {name_some(MISSING_RULES)}.")
        table = self._table(X, reset=True)
        if self.missing == "drop":
            complete = self.rows_to_learn(table)
            if not complete.any():
                raise ConfideError('Every row has a missing cell, so "drop" leaves none. Use "median".')
            table, y = table[complete], None if y is None else np.asarray(y)[complete]
        is_number = np.array([dtype.kind in "biuf" for dtype in table.dtypes])
        numbers = np.flatnonzero(is_number)
        self.rulers_ = find_rulers(table, numbers)
        self._learn_numbers(table, numbers)
        size = np.maximum(np.abs(self.low_), np.abs(self.high_))
        if len(wild := self.numeric_[(size > _LARGEST) | (size < 1 / _LARGEST)]):
            self.rulers_ |= {at: Ruler.of(table.iloc[:, at]) for at in wild.tolist()}
            self._learn_numbers(table, numbers)
        # A number that never varies may still tell something by being there or not, as a word does.
        steady = np.setdiff1d(numbers, self.numeric_)
        comes_and_goes = steady[~np.isfinite(self._floats(table, steady)).all(axis=0)]
        self._learn_text(table, np.union1d(np.flatnonzero(~is_number), comes_and_goes))
        self.n_varying_ = self._width
        if not self._width:
            raise ConfideError(
                f"No column varies over the {len(table):,} sample(s), so there is nothing to learn from."
            )
        if self.max_columns is not None and self._width > self.max_columns:
            if y is None:
                raise ConfideError("max_columns picks columns by their classes, so fit needs y.")
            self._keep(_most_relevant(self._encode(table, "median", True), y, self.max_columns))
        self.imputer_ = None
        if self.missing == "knn" and len(self.numeric_):
            donors = table.iloc[np.random.default_rng(0).permutation(len(table))[:_DONORS]]
            scaled = self._to_unit(self._numbers(donors))
            scaled[0] = np.where(np.isnan(scaled).all(axis=0), self._to_unit(self.median_), scaled[0])
            self.imputer_ = KNNImputer().fit(scaled)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._encode(self._table(X, reset=False), self.missing, self.scale)

    def rows_to_learn(self, X: Any) -> np.ndarray:
        """Which rows to train on: under "drop" those complete in every column that is not empty, else all."""
        if self.missing != "drop":
            return np.ones(len(X), dtype=bool)
        gaps = np.asarray(pd.isna(X))
        return np.asarray(~gaps[:, ~gaps.all(axis=0)].any(axis=1))

    @property
    def sources_(self) -> np.ndarray:
        """The position in the input of the column behind each output column."""
        return np.concatenate([self.numeric_, np.repeat(self.text_, [len(v) for v in self.values_])])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = input_features if input_features is not None else getattr(self, "feature_names_in_", None)
        if names is None:
            names = [f"x{position}" for position in range(self.n_features_in_)]
        suffixes = [""] * len(self.numeric_) + [f"={value}" for values in self.values_ for value in values]
        return np.array(
            [f"{names[at]}{end}" for at, end in zip(self.sources_, suffixes, strict=True)], object
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _width(self) -> int:
        return len(self.numeric_) + sum(map(len, self.values_))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
            X = as_frame(X)
        if not isinstance(X, pd.DataFrame):
            X = np.array(X, dtype=object) if isinstance(X, list) else X
            cells = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            return pd.DataFrame(cells, copy=False).infer_objects()
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset and X.empty:
            raise ConfideError("The table is empty, so there is nothing to learn from.")
        return X.infer_objects() if any(dtype.kind == "O" for dtype in X.dtypes) else X

    def _learn_numbers(self, table: pd.DataFrame, positions: np.ndarray) -> None:
        low, high, median = np.empty((3, len(positions)))
        for block in _blocks(len(positions), len(table)):
            cells = np.array(self._floats(table, positions[block]).T, order="C")
            cells[np.isinf(cells)] = np.nan
            cells.sort(axis=1)  # missing cells come last
            last = np.maximum((~np.isnan(cells)).sum(axis=1) - 1, 0)
            each = np.arange(len(cells))
            low[block], high[block] = cells[:, 0], cells[each, last]
            median[block] = cells[each, last // 2] / 2 + cells[each, (last + 1) // 2] / 2
        varies = high > low
        self.numeric_, self.median_ = positions[varies], median[varies]
        self.low_, self.high_ = low[varies], high[varies]

    def _learn_text(self, table: pd.DataFrame, positions: np.ndarray) -> None:
        self.text_ = positions
        self.values_: list[list[str]] = []
        for position in positions:
            codes, values = _text_codes(table.iloc[:, position])
            counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(values)), index=values)
            counts = counts.groupby(level=0).sum().sort_values(ascending=False, kind="stable")
            self.values_.append(counts.index[counts < len(table)][: self.max_categories].tolist())

    def _keep(self, outputs: np.ndarray) -> None:
        """Forget every output column that the mask `outputs` leaves out."""
        numbers, flags = outputs[: len(self.numeric_)], iter(outputs[len(self.numeric_) :])
        self.numeric_, self.median_ = self.numeric_[numbers], self.median_[numbers]
        self.low_, self.high_ = self.low_[numbers], self.high_[numbers]
        self.values_ = [[value for value in values if next(flags)] for values in self.values_]

    def _encode(self, table: pd.DataFrame, missing: str, scale: bool) -> np.ndarray:
        out = np.zeros((len(table), self._width), dtype=np.float32)
        start = len(self.numeric_)
        for block in _blocks(len(table), start) if start else ():
            numbers = self._fill(self._numbers(table.iloc[block]), missing)
            out[block, :start] = self._to_unit(numbers) if scale else np.clip(numbers, -_LARGEST, _LARGEST)
        for position, values in zip(self.text_, self.values_, strict=True):
            if values:
                codes, found = _text_codes(table.iloc[:, position])
                column = np.append(pd.Index(values).get_indexer(found), -1)[codes]
                out[column >= 0, start + column[column >= 0]] = 1
                start += len(values)
        return out

    def _numbers(self, table: pd.DataFrame) -> np.ndarray:
        numbers = self._floats(table, self.numeric_)
        infinite = np.isinf(numbers)
        return np.where(infinite, numbers.clip(self.low_, self.high_), numbers) if infinite.any() else numbers

    def _to_unit(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            unit = (numbers - self.low_) / (self.high_ - self.low_)
        return unit.clip(-_LARGEST, _LARGEST)

    def _fill(self, numbers: np.ndarray, missing: str) -> np.ndarray:
        gaps = np.isnan(numbers)
        if not gaps.any():
            return numbers
        filled = np.where(gaps, self.median_, numbers)
        # A row with no number at all has neither neighbours nor an average, and keeps the medians.
        rows = gaps.any(axis=1) & ~gaps.all(axis=1)
        if missing in ("knn", "row_average") and rows.any():
            unit = self._to_unit(numbers[rows])
            guess = (
                np.nanmean(unit, axis=1, keepdims=True)
                if self.imputer_ is None
                else self.imputer_.transform(unit)
            )
            guess = guess.clip(0, 1)
            filled[rows] = np.where(gaps[rows], self.low_ * (1 - guess) + self.high_ * guess, numbers[rows])
        return filled

    def _floats(self, table: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
        try:
            numbers = table.iloc[:, positions].to_numpy(np.float64, bool(self.rulers_), np.nan)
        except (TypeError, ValueError) as error:
            raise ConfideError(
                f"A column that held numbers in training now holds something else: {error}"
            ) from None
        for place in np.flatnonzero(np.isin(positions, list(self.rulers_))):
            numbers[:, place] = self.rulers_[positions[place]].codes(table.iloc[:, positions[place]])
        return numbers


def _text_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    if column.dtype.kind in "mMc":
        raise ConfideError(f"Column {column.name!r} holds {column.dtype}. Make it numbers or leave it out.")
    codes, values = pd.factorize(column.astype("str") if column.dtype == object else column)
    return codes, [to_text(value) for value in values]


def _blocks(length: int, breadth: int) -> Iterator[slice]:
    """Cut one axis of a table so that working copies stay small."""
    step = max(1, _BLOCK_CELLS // max(breadth, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def _most_relevant(numbers: np.ndarray, y: Any, count: int) -> np.ndarray:
    """A mask of `count` columns, picked by each class in turn so that a rare class keeps its markers."""
    codes = pd.factorize(np.asarray(y))[0]
    numbers -= numbers.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", numbers, numbers)) + np.float32(1e-12)
    best_rank = np.full(numbers.shape[1], numbers.shape[1])
    for code in range(codes.max() + 1):
        correlation = np.abs(numbers[codes == code].sum(axis=0)) / spread
        best_rank = np.minimum(best_rank, np.argsort(np.argsort(-correlation, kind="stable")))
    chosen = np.zeros(numbers.shape[1], dtype=bool)
    chosen[np.argsort(best_rank, kind="stable")[:count]] = True
    return chosen
