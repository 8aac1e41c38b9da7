"""Decide, from a whole column, whether it holds numbers or text. Only training does this."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.cells import AmbiguousNumberError, are_strays, is_number, text_key
from confide.tables.columns import (
    TRUTH,
    Column,
    Spelling,
    is_ascii,
    plain_numbers,
    read_numbers,
    read_text,
    recode,
)

_SAMPLE_ROWS = 1000


def infer_column(name: str, column: Column, spelling: Spelling, *, is_label: bool = False) -> Column:
    """Type a column. A label is numeric only if every cell is, since a rare word there is a rare class."""
    kind = column.type
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        return column
    plain = plain_numbers(column, spelling)
    if plain is not None and not (pa.types.is_string(kind) and _rounds_integers(column, plain)):
        return plain
    text = read_text(column, spelling)
    distinct = text.dictionary
    if 0 < len(distinct) <= 6 and all(value.casefold() in TRUTH for value in distinct.to_pylist()):
        return read_numbers(text, spelling).values.cast(pa.bool_())
    sample = text.drop_null()
    sample = sample.take(np.arange(0, len(sample), 1 + len(sample) // _SAMPLE_ROWS)).to_pylist()
    sample = [value for value in sample if value.casefold() not in spelling.missing_among_numbers]
    if len(distinct) == 0 or (sample and sum(map(is_number, sample)) >= 0.3 * len(sample)):
        numbers = _numbers_among_words(name, text, spelling, is_label)
        if numbers is not None:
            return numbers
    return merge_cases(name, text, always=is_label)


def _numbers_among_words(name: str, text: Column, spelling: Spelling, is_label: bool) -> Column | None:
    """The column as numbers if its words are strays, else None. Either way the user is told."""
    try:
        numbers = read_numbers(text, spelling)
    except AmbiguousNumberError as error:
        raise ConfideError(f"In column {name!r}, {error}") from None
    if _rounds_integers(text.dictionary, numbers.values):
        logger.warning(f"Column {name!r} is read as text, because its integers need more than 64 bits.")
        return None
    if is_label:
        # "none" beside 1 and 2 is a class, though in a feature it would be a missing value.
        return numbers.values if numbers.values.null_count == text.null_count else None
    if not numbers.words:
        return numbers.values
    count, distinct = len(numbers.values) - numbers.values.null_count, pc.count_distinct(numbers.values)
    if are_strays(count, distinct.as_py(), len(numbers.word_rows), len(numbers.words)):
        logger.warning(
            f"Column {name!r} holds numbers, so {len(numbers.word_rows):,} other cell(s) are read as "
            f"missing: {name_some(numbers.words, 3)}, first in data row {numbers.word_rows[0] + 1:,}."
        )
        return numbers.values
    logger.warning(
        f"Column {name!r} mixes numbers with {name_some(numbers.words, 3)}, so it is read as categories. "
        "If those mean a missing value, name them with --missing."
    )
    return None


def _rounds_integers(texts: Column, numbers: Column) -> bool:
    """Whether the cells are all integers, some too long for int64, which floats would silently round."""
    if not pa.types.is_floating(numbers.type) or not (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**63:
        return False
    inexact = pc.match_substring_regex(texts, r"\d[.,eE]|(?i:inf)")
    return not pc.any(inexact).as_py()


def _case_groups(texts: list[str]) -> list[list[int]]:
    """The positions of the texts that differ from another only in letter case, group by group."""
    groups = defaultdict(list)
    for code, text in enumerate(texts):
        groups[text_key(text)].append(code)
    return [group for group in groups.values() if len(group) > 1]


def merge_cases(name: str, column: pa.DictionaryArray, *, always: bool = False) -> pa.DictionaryArray:
    """Give "tcp" and "TCP" their commoner spelling, unless case carries meaning in this column."""
    distinct = column.dictionary
    if is_ascii(distinct) and len(pc.unique(pc.ascii_lower(distinct))) == len(distinct):
        return column
    texts = distinct.to_pylist()
    groups = _case_groups(texts)
    if not groups or (not always and any(_case_matters([texts[code] for code in g]) for g in groups)):
        return column
    counts = np.bincount(column.indices.drop_null().to_numpy(), minlength=len(texts))
    merged = list(texts)
    for group in groups:
        for code in group:
            merged[code] = texts[max(group, key=counts.__getitem__)]
    changed = [code for code, text in enumerate(texts) if text != merged[code]]
    logger.warning(
        f"In column {name!r}, {name_some((texts[code] for code in changed), 3)} is read as "
        f"{name_some((merged[code] for code in changed), 3)}: only the letter case differs."
    )
    return recode(column.indices, pa.array(merged, pa.string()))


def _case_matters(spellings: list[str]) -> bool:
    # Flags such as Zeek's history ("S" and "s", "ShAD" and "ShAd") are not a word retyped.
    odd = [text for text in spellings if text not in (text.lower(), text.upper(), text.title())]
    return len(spellings[0]) < 3 or len(odd) > 1
