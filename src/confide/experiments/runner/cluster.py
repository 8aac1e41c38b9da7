"""Run trials on a Dask cluster.

A Dask worker passes each trial to a child process, as a local run does. So time limits hold there too, a
crash costs one trial and not the worker, and the results are the local ones.

A worker that lacks a table says so and is then sent it. Dask's own `scatter` would lose the table with the
worker that holds it, and drops copies that it finds idle.
"""

import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from confide.experiments.runner.processes import CUT, TABLES_HELD, Job, ProcessPool, WorkerDiedError
from confide.support.cluster import connected, explaining_losses
from confide.support.extras import require

_POLL_SECONDS = 0.25
# A client that is killed cannot tidy up, so a worker ends any run that it has not heard from for a while.
_HEARTBEAT_SECONDS, _PATIENCE_SECONDS = 10.0, 120.0


class ClusterPool:
    """The client's side: like `ProcessPool`, it runs one job for each thread that calls it."""

    def __init__(self, scheduler: Any) -> None:
        self._distributed = require("distributed")
        self._stack = ExitStack()
        self._client = self._stack.enter_context(connected(scheduler))
        self._run_id = secrets.token_hex(8)
        self._sending: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._closed = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while not self._closed.wait(_HEARTBEAT_SECONDS):
            with suppress(Exception):  # if the scheduler is gone, the jobs say so
                self._client.run(_hear_from, self._run_id, on_error="ignore")

    def capacity(self) -> int:
        with explaining_losses():
            return max(1, sum(self._client.nthreads().values()))

    def run(self, job: Job, table: Callable[[], bytes]) -> dict[str, Any]:
        deadline = None if job.seconds_left is None else time.monotonic() + job.seconds_left
        place: dict[str, Any] = {}
        while not self._closed.is_set():
            if deadline is not None:
                job = replace(job, seconds_left=deadline - time.monotonic())
            with explaining_losses():
                future = self._client.submit(_run_job, self._run_id, job, pure=False, **place)
                answer = self._wait(future, deadline)
            if not isinstance(answer, str):
                return answer
            self._send_table(answer, job.table_key, table)
            place = {"workers": [answer], "allow_other_workers": True}
        return CUT

    def _wait(self, future: Any, deadline: float | None) -> dict[str, Any] | str:
        """Dask itself moves a job off a worker that dies, so there is nothing to do but wait."""
        while not self._closed.is_set() and (deadline is None or time.monotonic() < deadline):
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                continue
            except self._distributed.KilledWorker:
                raise WorkerDiedError("every Dask worker that took it died") from None
        future.cancel()
        return CUT

    def _send_table(self, address: str, key: str, table: Callable[[], bytes]) -> None:
        # If the worker has died meanwhile, the job goes to another, which asks for the table in its turn.
        with self._sending[address], suppress(OSError):
            if not self._client.run(_holds_table, self._run_id, key, workers=[address])[address]:
                self._client.run(
                    _store_table, self._run_id, key, table(), _PATIENCE_SECONDS, workers=[address]
                )

    def close(self) -> None:
        self._closed.set()
        with self._stack, suppress(OSError):
            if self._client.status == "running":
                self._client.run(_end_run, self._run_id, on_error="ignore")


@dataclass
class _Run:
    """What a Dask worker holds for one client's run."""

    pool: ProcessPool = field(default_factory=ProcessPool)
    tables: dict[str, bytes] = field(default_factory=dict)
    heard: threading.Event = field(default_factory=threading.Event)


_runs: dict[str, _Run] = {}


def _run_job(run_id: str, job: Job) -> dict[str, Any] | str:
    """The fields of the job's outcome, or this worker's address if it lacks the table."""
    run = _runs.get(run_id)
    table = run.tables.get(job.table_key) if run else None
    if run is None or table is None:
        return require("distributed").get_worker().address
    answer = run.pool.run(job, lambda: table)
    if run_id not in _runs:
        raise WorkerDiedError("its Dask worker lost touch with this machine")
    return answer


def _holds_table(run_id: str, key: str) -> bool:
    return run_id in _runs and key in _runs[run_id].tables


def _store_table(run_id: str, key: str, table: bytes, patience: float) -> None:
    if run_id not in _runs:
        _runs[run_id] = _Run()
        threading.Thread(target=_end_once_silent, args=(run_id, _runs[run_id], patience), daemon=True).start()
    tables = _runs[run_id].tables
    tables[key] = table
    for stale in list(tables)[:-TABLES_HELD]:
        del tables[stale]


def _hear_from(run_id: str) -> None:
    if run := _runs.get(run_id):
        run.heard.set()


def _end_once_silent(run_id: str, run: _Run, patience: float) -> None:
    while run.heard.wait(patience) and run_id in _runs:
        run.heard.clear()
    _end_run(run_id)


def _end_run(run_id: str) -> None:
    if run := _runs.pop(run_id, None):
        run.heard.set()
        run.pool.close()
