"""What one cell's text means: a missing value, a number in any usual spelling, or a word."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from confide.support.errors import ConfideError

# Missing in every column, compared without regard to case.
MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"})
# Missing only among numbers: as text, "none" and "-" are often real values.
MISSING_NUMBER = MISSING | {
    *("-", "--", ".", "none", "nil", "n.a.", "missing", "-nan"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}

_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_HEX = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:e[+-]?\d+)?", re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_NEGATIVE = re.compile(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-")
_IPV4 = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}")
_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
_LONGEST_NUMBER = 400


class AmbiguousNumberError(ConfideError):
    """A cell such as 1,234 in a file that nowhere shows which decimal mark it uses."""


def ambiguous_number(text: str) -> AmbiguousNumberError:
    return AmbiguousNumberError(
        f"the mark in {text!r} could be decimal or could group thousands. "
        "Name the decimal mark with --decimal ',' or --decimal '.'."
    )


def text_key(text: str) -> str:
    """What stays of a value when it is padded or typed in another case."""
    if text.isascii():
        return text.strip().lower()
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip().casefold()


def to_text(value: object) -> str:
    """A typed value as a text file would hold it; 3.0 becomes "3"."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) <= 2**53:
        return str(int(value))
    return "" if value is None else str(value)


def parse_number(text: str, decimal: str | None = ".") -> int | float | None:
    """Read a number, or return None for a word. `decimal` is the file's mark, or None if it is unknown."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = text_key(text).replace("∞", "inf")
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if _AMBIGUOUS.fullmatch(text):
        if decimal is None and "," in text:
            raise ambiguous_number(text)
        return float(text.replace(",", ".")) if (decimal or ".") in text else int(re.sub("[.,]", "", text))
    if _PLAIN.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if _HEX.fullmatch(text):
        return int(text, 16)
    if decimal != "." and _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(",", "."))
    if (grouped := _GROUPED.fullmatch(text)) and not _IPV4.fullmatch(text):
        whole = grouped[1].replace(grouped[2], "")
        return float(f"{whole}.{grouped[4]}") if grouped[4] else int(whole)
    return None


def is_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark."""
    return parse_number(text, ",") is not None


def is_ambiguous(text: str) -> bool:
    """Whether the number's one mark could as well group thousands, as in 1.234."""
    return _AMBIGUOUS.fullmatch(text.strip()) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells show to be decimal, or None if none of them tells."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        text = text_key(cell)
        if _AMBIGUOUS.fullmatch(text) or not is_number(text):
            continue
        last = "." if text.rfind(".") > text.rfind(",") else ","
        # A mark that comes twice groups thousands, which leaves the other one as decimal.
        votes[last if text.count(last) == 1 else ".,".replace(last, "")] += 1
    return None if votes["."] == votes[","] else max(votes, key=votes.__getitem__)


def are_strays(numbers: int, distinct_numbers: int, words: int, distinct_words: int) -> bool:
    """Whether a column with so many cells of each kind holds numbers, and its words are mishaps."""
    share = numbers / (numbers + words)
    return share >= 0.95 or (share > 0.5 and distinct_numbers > 2 * distinct_words)
