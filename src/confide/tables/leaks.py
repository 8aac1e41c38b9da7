"""Find the columns that would give a perfect, worthless score, and say why.

The evidence is a column's values, helped by its name where values alone cannot tell. How well a column
predicts the label is never evidence by itself: a strong feature is what we hope for.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confide.tables.columns import Column, whole
from confide.tables.labels import benign_class, hints_at_label, looks_like_label
from confide.tables.names import is_unnamed, name_key, name_words

# Below this many rows, any column may look unique, sorted or tied to the label by chance.
_ENOUGH_ROWS = 20
_SAMPLE = 200

_ROW_NAMES = {"id", "index", "idx", "row", "rownum", "rownumber", "rowno", "no", "sno", "srno", "level0"}
_ID_WORDS = {"id", "uid", "uuid", "guid", "serial", "hash", "md5", "sha1", "sha256"}
_ID_ENDINGS = (
    "serialnumber",
    "serialno",
    "flowid",
    "rowid",
    "recordid",
    "sessionid",
    "md5",
    "sha1",
    "sha256",
)
_ADDRESS_WORDS = {"ip", "srcip", "dstip", "addr", "saddr", "daddr", "address", "mac", "host", "hostname"}
_CLOCK_NAMES = {"ts", "timestamp", "datetime", "date", "epoch", "unixtime"}
_CLOCK_WORDS = _CLOCK_NAMES | {
    "time",
    "stime",
    "ltime",
    "start",
    "end",
    "first",
    "last",
    "seen",
    "created",
    "at",
}
_SIZE_WORDS = {"bytes", "byte", "mem", "memory", "size", "free", "used", "total", "count", "hz", "rate"}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d{{8}}T\d{{6}}"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ,]+\d\d(?:\d\d)?|{_MONTH} +\d\d?(?:,? \d{{4}})?"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?|[0-2]\d\.[0-5]\d\.[0-5]\d"
_TIME = re.compile(
    rf"\[?(?:[a-z]{{3}},? )?(?:(?:{_DATE})(?:[T ,:_-]+(?:{_CLOCK}))?|{_CLOCK})"
    r" ?(?:[ap]m)? ?(?:[a-z]{1,4}|[+-]\d\d:?(?:\d\d)?)?(?: \d{4})?\]?",
    re.IGNORECASE,
)
_ADDRESS = re.compile(
    r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?![\d.])|^(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}$"
    r"|^\[?(?:(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|[0-9a-f:]{0,39}::[0-9a-f:]{0,39})(?:\]:\d+|%\w+)?$",
    re.IGNORECASE,
)
# Seconds from 1970 to the years 2000 and 2040.
_EPOCH_START, _EPOCH_END, _YEAR = 946_684_800, 2_208_988_800, 31_557_600

TIMESTAMP = "a timestamp"


def leak_by_values(name: str, column: Column) -> str | None:
    """Why this column names, numbers or dates its rows instead of describing them, or None."""
    if column.null_count == len(column):
        return "no values"
    if pa.types.is_temporal(column.type):
        return TIMESTAMP
    if pa.types.is_dictionary(column.type):
        return _text_leak(name, column)
    if pa.types.is_boolean(column.type):
        return None
    return _number_leak(name, column.drop_null().to_numpy() if column.null_count else column.to_numpy())


def _named_as_identifier(name: str) -> bool:
    key = name_key(name)
    return key in _ROW_NAMES or key.endswith(_ID_ENDINGS) or not _ID_WORDS.isdisjoint(name_words(name)[-1:])


def _text_leak(name: str, column: pa.DictionaryArray) -> str | None:
    cells = column.drop_null()
    rows, distinct = len(cells), pc.count_distinct(cells.indices).as_py()
    sample = [text[:200] for text in cells.take(np.arange(0, rows, 1 + rows // _SAMPLE)).to_pylist()]
    if sum(bool(_TIME.fullmatch(text)) for text in sample) >= 0.8 * len(sample):
        return TIMESTAMP
    named_as_address = distinct > 2 and not _ADDRESS_WORDS.isdisjoint(name_words(name)[-1:])
    if named_as_address or sum(bool(_ADDRESS.search(text)) for text in sample) >= 0.8 * len(sample):
        return "a host address"
    if rows >= _ENOUGH_ROWS and distinct >= 0.9 * rows:
        return "an identifier, with a new value in nearly every row"
    if _named_as_identifier(name) and (distinct >= 100 or 2 * distinct > rows):
        return "an identifier"
    return None


def _number_leak(name: str, values: np.ndarray) -> str | None:
    rows = len(values)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low) or (high <= 1 and rows > 2):
        return None
    key, words = name_key(name), name_words(name)
    rises = rows >= _ENOUGH_ROWS and bool(np.all(values[1:] >= values[:-1])) and high > low
    if key in _CLOCK_NAMES or (key == "time" and rises) or _is_epoch(values, low, high, words):
        return TIMESTAMP
    if values.dtype.kind == "f" and not np.all(values == np.floor(values)):
        return None
    if is_unnamed(name) and (name.endswith(("_1", ": 0", "__")) or rises):
        return "a row number"
    if high >= 2**24 and low >= 0 and not _ADDRESS_WORDS.isdisjoint(words[-1:]):
        return "a host address"
    named = _named_as_identifier(name)
    # Counting the distinct values takes a sort, which only these columns are worth.
    if named or rises or high - low + 1 == rows:
        distinct = pc.count_distinct(pa.array(values)).as_py()
        if distinct == rows >= _ENOUGH_ROWS and (high - low + 1 == rows or rises):
            return "a row number"
        if named and (distinct >= 100 or 2 * distinct > rows):
            return "an identifier"
    return None


def _is_epoch(values: np.ndarray, low: float, high: float, words: list[str]) -> bool:
    """Whether these are times since 1970, in seconds or their thousandths, rather than large sizes."""
    unit = next((u for u in (1, 1e3, 1e6, 1e9) if _EPOCH_START * u <= low and high <= _EPOCH_END * u), None)
    if unit is None or not _SIZE_WORDS.isdisjoint(words):
        return False
    if not _CLOCK_WORDS.isdisjoint(words):
        return True
    in_order = np.mean(values[1:] >= values[:-1]) > 0.95 if len(values) > 1 else False
    return len(values) >= _ENOUGH_ROWS and high > low and bool(in_order or high - low < _YEAR * unit)


@dataclass
class Classes:
    """The label, as the search for second labels needs it."""

    name: str
    codes: np.ndarray
    benign: int  # the code of the benign class

    def __post_init__(self) -> None:
        self.count = int(self.codes.max()) + 1
        is_benign = self.codes == self.benign
        self.benign_rows, self.other_rows = np.flatnonzero(is_benign), np.flatnonzero(~is_benign)


def second_label(name: str, column: Column, classes: Classes) -> str | None:
    """Why this column is the label again, finer or coarser, or None."""
    reason = f"a second label, which restates {classes.name!r}"
    hinted = hints_at_label(name)
    least = min(len(classes.benign_rows), len(classes.other_rows))
    if not hinted and (len(column) < _ENOUGH_ROWS or least < 5 or not _might_mark_benign(column, classes)):
        return None
    codes = value_codes(column)
    count = int(codes.max()) + 1
    if count < 2 or count > max(classes.count, len(codes) // 4):
        return None
    tells_label, told_by_label = _agreement(codes, classes.codes), _agreement(classes.codes, codes)
    marks_benign = _marks_benign(codes, classes)
    if hinted and (tells_label >= 0.95 or (told_by_label >= 0.95 and looks_like_label(name))):
        return reason
    # With no help from its name, it must be exact, and hold names or codes rather than ports or counts.
    is_exact = tells_label == told_by_label == 1 or (marks_benign and 1 in (tells_label, told_by_label))
    return reason if is_exact and (hinted or _holds_names_or_codes(column, count)) else None


def class_of_blanks(label: Column, others: dict[str, Column]) -> str | None:
    """The class that an empty label stands for, if another label calls exactly those rows benign.

    Many data sets name the attack in one column and leave it empty for benign rows.
    """
    blank = pc.is_null(label, nan_is_null=True)
    for column in (column for name, column in others.items() if looks_like_label(name)):
        values = whole(column.filter(blank)).unique().to_pylist()
        if len(values) == 1 and values[0] not in whole(column.filter(pc.invert(blank))).unique().to_pylist():
            if values[0] == 0:
                return "normal"
            if values[0] is not None and benign_class(values):
                return str(values[0])
    return None


def label_by_name(name: str, column: Column) -> str | None:
    """Why a table with no chosen label should still not learn from this column, or None."""
    if (
        looks_like_label(name)
        and name_key(name) != "y"
        and value_codes(column).max() < max(100, len(column) // 100)
    ):
        return "named like a label (--label trains on it)"
    return None


def value_codes(column: Column) -> np.ndarray:
    """A code for each distinct value. Missing counts as a value: benign rows often have no attack name."""
    column = whole(column)
    values = column.indices if pa.types.is_dictionary(column.type) else column
    return np.asarray(values.dictionary_encode(null_encoding="encode").indices)


def _might_mark_benign(column: Column, classes: Classes) -> bool:
    """A look at a few rows, which clears nearly every column of a wide table."""
    values = column.indices if pa.types.is_dictionary(column.type) else column
    cells = values.to_numpy(zero_copy_only=False)
    benign, other = cells[classes.benign_rows[:_SAMPLE]], cells[classes.other_rows[:_SAMPLE]]
    if benign[0] is None or benign[0] != benign[0]:
        return True
    return bool(np.all(benign == benign[0]) and not np.any(other == benign[0]))


def _marks_benign(codes: np.ndarray, classes: Classes) -> bool:
    """Whether one value stands in every benign row and in no other."""
    return bool(np.array_equal(codes == codes[classes.benign_rows[0]], classes.codes == classes.benign))


def _agreement(given: np.ndarray, guessed: np.ndarray) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses that knowing `given` saves."""
    width = int(guessed.max()) + 1
    pairs, counts = np.unique(given.astype(np.int64) * width + guessed, return_counts=True)
    best = np.zeros(int(given.max()) + 1, np.int64)
    np.maximum.at(best, pairs // width, counts)
    blind = int(np.bincount(guessed).max())
    return float((best.sum() - blind) / (len(given) - blind)) if blind < len(given) else 0.0


def _holds_names_or_codes(column: Column, count: int) -> bool:
    if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
        return True
    values = column.drop_null().unique().to_numpy()
    return bool(count <= 50 and np.all(values == np.floor(values)) and np.abs(values).max() <= count)
