"""Numbers that are written with a unit, such as "12 ms", "45%" or "$3.50"."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from confide.support.progress import logger
from confide.tables.columns import Column, Spelling, encoded, read_text

_WITH_UNIT = re.compile(r"-?([$€£])\s?-?\d[\d.,]*|-?\d[\d.,]*\s?((?:[^\W\d_]|[%°/$€£]){1,6})")
_MOST_CATEGORIES = 10  # so few values, such as "4T" and "8T", are as well off as categories


def find_unit(name: str, column: Column, spelling: Spelling) -> str | None:
    """The one unit that this column's numbers carry, if they do."""
    if not _is_text(column):
        return None
    if not any(_WITH_UNIT.fullmatch(str(cell).strip()) for cell in column.drop_null()[:200].to_pylist()):
        return None
    distinct = read_text(column, spelling).dictionary.to_pylist()
    matches = list(map(_WITH_UNIT.fullmatch, distinct))
    units = {match[1] or match[2]: match[0] for match in matches if match}
    if len(distinct) <= _MOST_CATEGORIES or sum(map(bool, matches)) < 0.9 * len(distinct):
        return None
    if len(units) > 1:
        first, second, *_ = units.values()
        logger.warning(
            f"Column {name!r} is read as categories, because its cells carry different units, as in "
            f"{first!r} and {second!r}. Give it one unit to have it read as numbers."
        )
        return None
    return next(iter(units))


def without_unit(column: Column, unit: str) -> Column:
    """The cells with `unit` taken off. One with any other unit stays a word."""
    if not _is_text(column):
        return column
    codes, texts = encoded(column)
    sign = rf"\Q{unit}\E"
    bare = pc.replace_substring_regex(texts, rf"^\s*(-?){sign}\s?|([\d.,])\s?{sign}\s*$", r"\1\2")
    return bare.take(codes)


def _is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_dictionary(column.type))
