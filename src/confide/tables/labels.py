"""Label columns and their classes: which column it is, which class is benign, and a class however typed."""

from collections.abc import Iterable, Sequence
from typing import Any

from confide.support.errors import ConfideError, name_some
from confide.tables.cells import parse_number, text_key
from confide.tables.names import name_key, name_words

# In the order in which they are trusted.
_LABEL_NAMES = (
    *("label", "labels", "class", "target", "multilabel", "groundtruth", "y", "attackcat", "attackcategory"),
    *("attacktype", "attack", "isattack", "anomaly", "isanomaly", "malicious", "ismalicious", "failure"),
)
_LABEL_WORDS = {
    *(
        "label",
        "labels",
        "class",
        "target",
        "y",
        "attack",
        "anomaly",
        "malicious",
        "threat",
        "failure",
        "fault",
    ),
    *("type", "cat", "category", "subcategory", "family", "verdict", "result", "outcome", "truth", "traffic"),
}
_BENIGN_NAMES = (
    "normal",
    "benign",
    "benigntraffic",
    "legitimate",
    "goodware",
    "healthy",
    "clean",
    "ok",
    "none",
)


def looks_like_label(name: str) -> bool:
    """Whether the name alone says that the column is a label."""
    return name_key(name) in _LABEL_NAMES or name_words(name)[-1:] == ["label"]


def hints_at_label(name: str) -> bool:
    """Whether a label might have this name, as features may too."""
    return looks_like_label(name) or not _LABEL_WORDS.isdisjoint(name_words(name))


def guess_label(names: Iterable[str]) -> str | None:
    """The column whose name most clearly says that it is the label."""
    keys = {name_key(name): name for name in reversed(list(names))}
    return next((keys[key] for key in _LABEL_NAMES if key in keys), None)


def benign_class(classes: Iterable[Any]) -> Any:
    """The class whose name says that nothing is wrong, or None."""
    keys = {name_key(str(value)): value for value in classes}
    return next((keys[key] for key in _BENIGN_NAMES if key in keys), None)


def normal_among(classes: Sequence[Any]) -> Any:
    """The class that is named as benign, or else the 0 of 0 and 1, or None."""
    keys = [class_key(value) for value in classes]
    return classes[keys.index(0)] if 0 in keys and set(keys) <= {0, 1} else benign_class(classes)


def class_key(value: object) -> object:
    """What two spellings of a class share: "0", 0.0 and False have one key, as have "dos" and " DoS"."""
    key = text_key(str(value))
    number = {"true": 1, "false": 0}.get(key, parse_number(key))
    return key if number is None else number


def find_class(value: object, classes: Sequence[Any]) -> Any:
    """The class that the user means by `value`."""
    for candidate in [*(c for c in classes if str(c) == str(value)), *classes]:
        if class_key(candidate) == class_key(value):
            return candidate
    raise ConfideError(f"There is no class {str(value)!r}. Choose one of {name_some(classes)}.")
