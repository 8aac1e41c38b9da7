"""How long work tells of itself. The library is silent; the command line listens and draws.

Notices (a column left out, a kernel compiling) go to the standard logger "confide".
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("confide")

Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def report(task: str, done: int, total: int | None) -> None:
    """Say that `done` of `total` steps of `task` are finished; `total` is None where it is unknown."""
    if listener := _listener.get():
        listener(task, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's progress to `listener` within the block; None mutes it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
