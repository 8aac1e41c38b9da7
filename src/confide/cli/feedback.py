"""Draw the library's progress and notices on standard error, with bars only on a terminal."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from confide.report.terminal import printable
from confide.support import progress

_SECONDS_BEFORE_A_BAR = 0.5
_SECONDS_BETWEEN_LOG_LINES = 10.0


@contextmanager
def feedback(*, quiet: bool) -> Iterator[None]:
    screen = _Screen(logging.ERROR if quiet else logging.INFO)
    level = progress.logger.level
    progress.logger.setLevel(logging.INFO)
    progress.logger.addHandler(screen)
    try:
        with progress.listening(None if quiet else screen.advance):
            yield
    finally:
        screen.clear()
        progress.logger.removeHandler(screen)
        progress.logger.setLevel(level)


class _Screen(logging.Handler):
    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._bars: Any = None
        self._tasks: dict[str, Any] = {}
        self._quiet_since: dict[str, float] = {}  # when each task began, or last had a line
        self._drawing = threading.RLock()

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        with self._drawing:
            if self._bars:
                self._bars.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)
            else:
                click.echo(message, err=True)

    def advance(self, task: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        with self._drawing:
            since = self._quiet_since.setdefault(task, now)
            if total is not None and done >= total:
                self._finish(task)
            elif sys.stderr.isatty():
                if now - since > _SECONDS_BEFORE_A_BAR:
                    self._draw(task, done, total)
            elif now - since > _SECONDS_BETWEEN_LOG_LINES:
                self._quiet_since[task] = now
                click.echo(f"{printable(task)}: {done:,}" + (f" of {total:,}" if total else ""), err=True)

    def _draw(self, task: str, done: int, total: int | None) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

            name = TextColumn("{task.description}", markup=False)
            columns = name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
            self._bars = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bars.start()
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(printable(task))
        self._bars.update(self._tasks[task], completed=done, total=total)

    def _finish(self, task: str) -> None:
        del self._quiet_since[task]
        if task in self._tasks:
            self._bars.remove_task(self._tasks.pop(task))
        if not self._tasks:
            self.clear()

    def clear(self) -> None:
        with self._drawing:
            if self._bars:
                self._bars.stop()
            self._bars, self._tasks = None, {}
