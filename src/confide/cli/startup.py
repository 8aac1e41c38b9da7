"""Shorten the start of a command, which is nearly all imports. The library itself never does this."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# scikit-learn imports these at once, for functions that most commands never call. They take a second.
_SELDOM_USED = ("scipy.stats",)


def hasten_imports() -> None:
    # Imports make objects that live until exit; tracing them again and again costs another second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for name in _SELDOM_USED:
        sys.modules.setdefault(name, _Deferred(name))


class _Deferred(ModuleType):
    """Stands in for a module until something in it is used.

    importlib's LazyLoader does not serve: before Python 3.12, a plain `import` statement sets it off.
    """

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__path__", "__all__"):
            raise AttributeError(attribute)  # tools that walk sys.modules ask for __file__ and the like
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), attribute)
