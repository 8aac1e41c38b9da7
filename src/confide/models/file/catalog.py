"""Name a model's types, and find those that a file names, within the fixed lists and the caller's trust."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from confide.models.file.adapters import ADAPTERS
from confide.models.file.adapters.base import Adapter, ensure
from confide.models.file.known_types import CALLABLES, CLASSES, OWN_MODULES
from confide.support.errors import ConfideError, name_some
from confide.support.extras import require

Trust = Iterable[Any]  # classes and functions

# The kinds of entry that are not instances of a named class.
ARRAY, OBJECT_ARRAY, CALLABLE = "array", "objects", "callable"
MOST_DEPTH = 100
LIBRARIES = ("sklearn", "pyod", "xgboost", "lightgbm")

_DOTTED_NAME = re.compile(r"([a-z]\w*\.)+_?[A-Z]\w*", re.ASCII)


class UntrustedTypeError(ConfideError):
    """A model holds a class or function that is neither on confide's lists nor trusted by the caller."""


class Catalog:
    def __init__(self, trust: Trust = ()) -> None:
        self.trusted: dict[str, Any] = {}
        for thing in [trust] if callable(trust) or isinstance(trust, str) else trust:
            if not callable(thing) or not hasattr(thing, "__name__"):
                raise ConfideError(f"trust takes classes and functions themselves, not {thing!r}. Import it.")
            self.trusted[_public_name(thing)] = thing

    def class_name(self, cls: type) -> str:
        name = _public_name(cls)
        if self.trusted.get(name) is not cls and not (_is_known_class(name) and _import(name) is cls):
            raise _untrusted([name])
        return name

    def callable_name(self, thing: Any) -> str:
        name = _public_name(thing)
        ensure(
            thing.__name__ != "<lambda>",
            "it holds a lambda. Define a named function, and give it in trust=[...]",
        )
        if self.trusted.get(name) is not thing and not (name in CALLABLES and _import(name) is thing):
            raise _untrusted([name])
        return name

    def unknown(self, entries: list[dict[str, Any]]) -> list[str]:
        """The names in a table that would need the caller's trust. Nothing is imported to find them."""
        classes = {entry["type"] for entry in entries} - {ARRAY, OBJECT_ARRAY, CALLABLE}
        callables = {entry["name"] for entry in entries if entry["type"] == CALLABLE}
        unknown = {name for name in classes if not _is_known_class(name)} | (callables - CALLABLES)
        return sorted(unknown - self.trusted.keys())

    def refuse_unknown(self, entries: list[dict[str, Any]]) -> None:
        if names := self.unknown(entries):
            raise _untrusted(names)

    def find(self, name: str) -> Any:
        """Give the class or function of a name that has passed `refuse_unknown`."""
        return self.trusted[name] if name in self.trusted else _import(name)

    def adapter(self, cls: type) -> Adapter:
        return _adapter(cls)

    def descends_from(self, cls: type, names: tuple[str, ...]) -> bool:
        return any(name in names for name in _lineage(cls)) or cls in self.trusted.values()


def _is_known_class(name: str) -> bool:
    return name in CLASSES or (name.startswith(OWN_MODULES) and bool(_DOTTED_NAME.fullmatch(name)))


@cache
def _import(name: str) -> Any:
    module_name, _, attribute = name.rpartition(".")
    try:
        thing = getattr(require(module_name), attribute)
    except (ModuleNotFoundError, AttributeError):
        raise ConfideError(f"it holds a {name}, which the installed versions do not have") from None
    if name not in CLASSES and name not in CALLABLES:
        # A module of ours also has the names that it imports, such as Path, and those are not ours.
        ensure(
            isinstance(thing, type) and thing.__module__ == module_name, f"{name} is no class of confide's"
        )
    return thing


@cache
def _public_name(thing: Any) -> str:
    """The listed name where there is one, since libraries move classes between their private modules."""
    module = getattr(thing, "__module__", None) or type(thing).__module__
    parts = module.split(".")
    for length in range(1, len(parts) + 1):
        home = ".".join(parts[:length])
        name = f"{home}.{thing.__name__}"
        if (name in CLASSES or name in CALLABLES) and getattr(
            sys.modules.get(home), thing.__name__, None
        ) is thing:
            return name
    return f"{module}.{getattr(thing, '__qualname__', thing.__name__)}"


@cache
def _lineage(cls: type) -> tuple[str, ...]:
    return tuple(_public_name(ancestor) for ancestor in cls.__mro__)


@cache
def _adapter(cls: type) -> Adapter:
    # By ancestry, so that a subclass, trusted or our own, is checked as its parent is.
    return next((ADAPTERS[name] for name in _lineage(cls) if name in ADAPTERS), Adapter())


def _untrusted(names: list[str]) -> UntrustedTypeError:
    return UntrustedTypeError(
        f"it holds {name_some(name[:200] for name in names)}, which confide does not know to be safe. "
        "If you trust it, give that class or function to both save and load, in trust=[...]."
    )
