"""How every Numba kernel is compiled: serial, free of the GIL, and cached on disk.

Kernels run on our own thread pool, since `parallel=True` is unsafe under forks and concurrent callers.
Numba's cache does not notice a change to a callee in another file, so a kernel calls only its own file's.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit
from numba.core import event

from confide.support.progress import logger

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder can be written
        return njit(**_OPTIONS)(function)


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It cannot allocate, and so counts no references."""
    return njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("confide."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce() -> None:
    logger.warning("Compiling confide's kernels for this machine: a few seconds, on first use only.")


event.register("numba:compile", _CompileNotice())
