"""Column names: making them unique, and finding a column however its name was typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from confide.support.errors import ConfideError, name_some

_PUNCTUATION = re.compile(r"[\s_\-./#()\[\]]+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNNAMED = re.compile(r"unnamed[_: ]+\d+|__index_level_\d+__", re.IGNORECASE)


def name_key(name: str) -> str:
    """What stays of a name when it is retyped: "Flow Bytes/s" and "flow_bytes_s" share a key."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold())


def name_words(name: str) -> list[str]:
    """Split "SrcAddr" or "src_addr" into ["src", "addr"]."""
    return [word.lower() for word in _WORD.findall(name)]


def unique_names(header: Iterable[object]) -> list[str]:
    """Strip the names, call a blank one by its position, and number repeats as pandas does."""
    stripped = [str(name).strip() or f"unnamed_{position}" for position, name in enumerate(header, 1)]
    taken = set(stripped)
    repeats: dict[str, int] = {}
    names = []
    for name in stripped:
        unique = name
        while name in repeats and unique in taken:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(unique)
        names.append(unique)
    return names


def positional_names(width: int) -> list[str]:
    """Names for the columns of a file that has no header."""
    return [f"column_{position}" for position in range(1, width + 1)]


def is_unnamed(name: str) -> bool:
    """Whether the header left this column blank, as it does above a saved index."""
    return _UNNAMED.fullmatch(name) is not None


def match_names(known: Collection[str], present: Collection[str]) -> dict[str, str]:
    """Map each known name to the present name that is the same, or else the only one with its key."""
    exact = set(known).intersection(present)
    matches = {name: name for name in exact}
    if len(exact) < min(len(known), len(present)):
        candidates = _by_unique_key(name for name in present if name not in exact)
        for key, name in _by_unique_key(name for name in known if name not in exact).items():
            if key in candidates:
                matches[name] = candidates[key]
    return matches


def _by_unique_key(names: Iterable[str]) -> dict[str, str]:
    keys = {name: name_key(name) for name in names}
    counts = Counter(keys.values())
    return {key: name for name, key in keys.items() if counts[key] == 1}


def find_column(column: str | int, names: Sequence[str]) -> str:
    """Resolve a name, in any letter case, or a position counted from 1."""
    text = str(column).strip()
    if isinstance(column, str) and (match := match_names([text], names)):
        return match[text]
    if text.isdecimal():
        if 1 <= int(text) <= len(names):
            return names[int(text) - 1]
        raise ConfideError(f"There is no column {text}: positions run from 1 to {len(names):,}.")
    if close := get_close_matches(text, names, n=3):
        raise ConfideError(f"There is no column {text!r}. Did you mean {name_some(close)}?")
    raise ConfideError(
        f"There is no column {text!r}. Give a position up to {len(names):,}, or one of {name_some(names)}."
    )


def find_columns(columns: Iterable[str | int] | str | int, names: Sequence[str]) -> list[str]:
    """Resolve several columns. An item may be a list with commas, and "*" means all of them."""
    found: list[str] = []
    present = set(names)
    for column in [columns] if isinstance(columns, str | int) else columns:
        if column in present:
            found.append(str(column))
        elif column == "*":
            found += names
        elif isinstance(column, str) and "," in column:
            found += find_columns([part for part in column.split(",") if part.strip()], names)
        else:
            found.append(find_column(column, names))
    return list(dict.fromkeys(found))
