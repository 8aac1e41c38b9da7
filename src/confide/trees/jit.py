"""How every Numba kernel is compiled: serial, free of the GIL, and cached on disk.

Kernels run on our own thread pool, since `parallel=True` is unsafe under forks and concurrent callers.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from confide.support.progress import logger

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP_OPTIONS: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
# Numba's cache does not notice a change to a callee in another file. These files hold such callees.
_CALLED_FROM_OTHER_FILES = ("cutting.py", "descending.py", "intrinsics.py", "splitting.py")
_CALLEES_DIGEST = zlib.crc32(
    b"".join(Path(__file__).with_name(n).read_bytes() for n in _CALLED_FROM_OTHER_FILES)
)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_CALLEES_DIGEST:x}"  # which names its cache
    try:
        return njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:
        _NOTICE.text = (
            "Compiling confide's kernels. To do this only once, set NUMBA_CACHE_DIR to a writable folder."
        )
        return njit(**_OPTIONS, **options)(function)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that cannot allocate, and so counts no references to its arrays."""
    return kernel(function, _nrt=False)


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Like a lean kernel, it cannot allocate."""
    return njit(**_OPTIONS, **_STEP_OPTIONS)(function)


class _CompileNotice(event.Listener):
    text = "Compiling confide's kernels for this machine: about 20 seconds, on first use only."

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("confide."):
            _announce_once(self.text)

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce_once(text: str) -> None:
    logger.warning(text)


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
