"""Turn one column of cells into numbers or clean text. Training and prediction share these two readings."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confide.tables.cells import (
    MISSING,
    MISSING_NUMBER,
    decimal_mark,
    parse_number,
    text_key,
    to_text,
)
from confide.tables.precision import EXACT_IN_A_DOUBLE, EXACT_INTEGERS
from confide.tables.times import seconds

Column: TypeAlias = pa.Array | pa.ChunkedArray

TRUTH = {"true": 1, "false": 0}
_INT64 = range(-(2**63), 2**63)
_PROBE_ROWS = 64


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values: its decimal mark, if known, its signs for a missing value, its units."""

    decimal: str | None = None
    missing: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)  # by column

    @cached_property
    def missing_texts(self) -> frozenset[str]:
        return MISSING | {text_key(text) for text in self.missing}

    @cached_property
    def missing_array(self) -> pa.Array:
        return pa.array(sorted(self.missing_texts), pa.string())

    @cached_property
    def missing_among_numbers(self) -> frozenset[str]:
        return MISSING_NUMBER | self.missing_texts

    @cached_property
    def missing_numbers(self) -> list[float]:
        """Signs such as -200, which are matched by value so that -200.0 is missing too."""
        numbers = (parse_number(text, self.decimal or ".") for text in self.missing)
        return [float(number) for number in numbers if number is not None]

    @cached_property
    def null_values(self) -> list[str]:
        """The signs in their usual letter cases, for parsers that compare exactly."""
        texts = self.missing_among_numbers
        return sorted({*texts, *(text.upper() for text in texts), "NaN", "None", *self.missing})

    @cached_property
    def null_array(self) -> pa.Array:
        return pa.array(self.null_values, pa.string())

    def also_missing(self, signs: Iterable[str]) -> "Spelling":
        return replace(self, missing=tuple(dict.fromkeys((*self.missing, *signs))))


@dataclass
class Numbers:
    """A column read as numbers. Its words are null in `values`; `word_rows` says where they were."""

    values: Column
    words: list[str] = field(default_factory=list)
    word_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))


def whole(column: Column) -> pa.Array:
    """The column in one piece."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def read_numbers(column: Column, spelling: Spelling) -> Numbers:
    """Read a column as int64 where that is exact, else as float64."""
    if (plain := plain_numbers(column, spelling)) is not None:
        return Numbers(plain)
    codes, distinct_texts = encoded(column)
    texts = distinct_texts.to_pylist()
    decimal = spelling.decimal or decimal_mark(texts)
    numbers: list[int | float | None] = []
    is_word = np.zeros(len(texts), bool)
    for code, text in enumerate(texts):
        key = text_key(text)
        number = None
        if key not in spelling.missing_among_numbers:
            number = TRUTH[key] if key in TRUTH else parse_number(text, decimal)
            is_word[code] = number is None
        numbers.append(number)
    if all(number is None or (isinstance(number, int) and number in _INT64) for number in numbers):
        distinct = pa.array(numbers, pa.int64())
    else:
        distinct = pa.array([None if number is None else float(str(number)) for number in numbers])
    return _spread(_without_sentinels(distinct, spelling), is_word, codes, texts)


def read_times(column: Column, spelling: Spelling, format: str) -> Numbers:
    """Read moments as seconds, in a format that `times.time_format` found."""
    text = read_text(column, spelling)
    texts = text.dictionary.to_pylist()
    elapsed = seconds(texts, format)
    return _spread(pa.array(elapsed, from_pandas=True), np.isnan(elapsed), text.indices, texts)


def _spread(distinct: pa.Array, is_word: np.ndarray, codes: pa.Array, texts: list[str]) -> Numbers:
    """From the reading of each distinct text to the reading of each cell."""
    word_rows = np.flatnonzero(pa.array(is_word).take(codes).fill_null(False).to_numpy(zero_copy_only=False))
    words = [texts[code].strip() for code in codes.take(word_rows).unique().to_pylist()]
    return Numbers(distinct.take(codes), words, word_rows)


def plain_numbers(column: Column, spelling: Spelling) -> Column | None:
    """The quick reading, in Arrow's kernels; None if some cell needs a closer look."""
    if is_numeric(column.type):
        return _without_sentinels(column, spelling)
    if pa.types.is_null(column.type) or pa.types.is_decimal(column.type):
        return _without_sentinels(column.cast(pa.float64()), spelling)
    if pa.types.is_duration(column.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if not pa.types.is_string(column.type):
        return None
    numbers = _cast(column, spelling)
    if numbers is None:
        column = pc.utf8_trim_whitespace(column)
        column = pc.if_else(pc.is_in(column, spelling.null_array), None, column)
        numbers = _cast(column, spelling)
    return None if numbers is None else _without_sentinels(numbers, spelling)


def _cast(texts: Column, spelling: Spelling) -> Column | None:
    for kind in (pa.int64(), pa.float64()):
        if kind == pa.float64() and spelling.decimal == ",":
            if pc.any(pc.match_substring(texts, ".")).as_py():
                return None
            texts = pc.replace_substring(texts, ",", ".")
        try:
            if len(texts) > 32 * _PROBE_ROWS:
                # A cast that fails still visits every cell, so most failures are found on a few.
                texts.slice(0, _PROBE_ROWS).cast(kind)
            return texts.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _without_sentinels(numbers: Column, spelling: Spelling) -> Column:
    if not spelling.missing_numbers or pa.types.is_boolean(numbers.type):
        return numbers
    is_sentinel = pc.is_in(numbers.cast(pa.float64(), safe=False), pa.array(spelling.missing_numbers))
    return pc.if_else(is_sentinel, None, numbers)


def encoded(column: Column) -> tuple[pa.Array, pa.Array]:
    """The column as codes into its distinct values, each as text, so that a value is worked on once."""
    if pa.types.is_nested(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    elif pa.types.is_null(column.type):
        column = column.cast(pa.string())
    column = whole(column if pa.types.is_dictionary(column.type) else whole(column).dictionary_encode())
    values = column.dictionary
    if values.type in (pa.string(), pa.large_string()) or pa.types.is_integer(values.type):
        return column.indices, values.cast(pa.string()).fill_null("")
    return column.indices, pa.array(list(map(to_text, values.to_pylist())), pa.string())


def has_long_integers(column: Column) -> bool:
    """Whether the column holds integers that a double would round."""
    if column.type not in EXACT_INTEGERS:
        return False
    return any(abs(end or 0) > EXACT_IN_A_DOUBLE for end in pc.min_max(column).as_py().values())


def as_strings(column: Column) -> Column:
    """The column as a text file would hold it."""
    if pa.types.is_string(column.type):
        return column
    codes, texts = encoded(column)
    return texts.take(codes)


def read_text(column: Column, spelling: Spelling) -> pa.DictionaryArray:
    """Read a column as text with no padding, accents spelled one way, and missing values null."""
    codes, texts = encoded(column)
    cleaned = pc.utf8_trim_whitespace(texts)
    if not is_ascii(cleaned):
        cleaned = pa.array([unicodedata.normalize("NFC", text) for text in cleaned.to_pylist()], pa.string())
    is_missing = pc.is_in(pc.utf8_lower(cleaned), spelling.missing_array)
    if not is_missing.true_count and cleaned.equals(texts) and not pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(codes, texts, safe=False)
    return recode(codes, pc.if_else(is_missing, None, cleaned))


def is_ascii(texts: pa.Array) -> bool:
    return bool(pc.string_is_ascii(texts).false_count == 0)


def recode(codes: pa.Array, texts: pa.Array) -> pa.DictionaryArray:
    """The column whose cell is `texts[code]`; texts may repeat or be null."""
    distinct = texts.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(codes), distinct.dictionary, safe=False)
