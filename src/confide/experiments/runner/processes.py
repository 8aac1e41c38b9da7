"""Worker processes on this machine, which can be killed at a deadline and are replaced when they die."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from confide.experiments.runner import worker

# Trials come in the order of their tables, so a worker that keeps the latest few never needs one twice.
TABLES_HELD = 8

# Trials run side by side, so each gets one thread. That also makes sums round alike on every machine.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# glibc otherwise hands a booster's histograms back to the kernel after every tree, which doubles its time.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}

CUT = {"status": "cut", "reason": "the time budget ran out"}


@dataclass(frozen=True)
class Job:
    """A trial as it travels. `seconds_left` runs from its arrival, and `time_limit` from its start."""

    call: bytes
    table_key: str
    time_limit: float | None
    seconds_left: float | None


class WorkerDiedError(Exception):
    """The process ended in the middle of a trial, and not because we stopped it."""


class WorkerProcess:
    """One child process, which runs one job at a time."""

    def __init__(self, preload: Sequence[str]) -> None:
        serve = f"from {worker.__name__} import serve; serve({list(preload)!r})"
        program = f"import sys; sys.path[:] = sys.argv[1:]; {serve}"
        self._process = subprocess.Popen(
            [sys.executable, "-c", program, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_KEEP_FREED_MEMORY, **os.environ, **_ONE_THREAD},
            process_group=0,  # Ctrl-C is the parent's to handle. In a new session it would escape `nice`.
        )
        self._tables: list[str] = []
        self._stopped_as: dict[str, Any] | None = None

    @property
    def alive(self) -> bool:
        return self._stopped_as is None and self._process.poll() is None

    def run(self, job: Job, table: Callable[[], bytes]) -> dict[str, Any]:
        """Return the fields of the job's outcome; `table` is called only if this process lacks it."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        started = time.monotonic()
        alarms = [self._alarm(job.seconds_left, CUT)]
        try:
            payload = None if job.table_key in self._tables else table()
            self._tables = [*(key for key in self._tables if key != job.table_key), job.table_key]
            del self._tables[:-TABLES_HELD]
            worker.send(requests, (job.call, job.table_key, payload, self._tables))
            answer = pickle.load(answers)
            if answer != "started":
                self.stop()  # it could not load the job, so what it holds is unknown
                return answer
            reason = f"took more than its limit of {job.time_limit or 0:.3g} s"
            late = {"status": "timed out", "reason": reason, "seconds": job.time_limit}
            alarms.append(self._alarm(job.time_limit, late))
            return pickle.load(answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self._stopped_as is not None:
                return {"seconds": time.monotonic() - started} | self._stopped_as
            code = self._process.wait()
            ending = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
            raise WorkerDiedError(
                f"its process ended with {ending} (a crash, or too little memory)"
            ) from None
        finally:
            for alarm in filter(None, alarms):
                alarm.cancel()

    def _alarm(self, seconds: float | None, outcome: dict[str, Any]) -> threading.Timer | None:
        if seconds is None or seconds > threading.TIMEOUT_MAX:
            return None
        timer = threading.Timer(seconds, self.stop, (outcome,))
        timer.daemon = True
        timer.start()
        return timer

    def stop(self, outcome: dict[str, Any] = CUT) -> None:
        """Kill the process and any that a model started under it."""
        self._stopped_as = self._stopped_as or outcome
        if sys.platform == "win32":
            self._process.kill()
        elif self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        with suppress(OSError), self._process:  # closes the pipes and collects the exit status
            pass


class ProcessPool:
    """Lends each calling thread a process. The thread must outlive it: Linux kills it with that thread."""

    def __init__(self, preload: Sequence[str] = (), start: int = 0) -> None:
        self._preload = preload
        self._idle = [WorkerProcess(preload) for _ in range(start)]
        self._busy: set[WorkerProcess] = set()
        self._lock = threading.Lock()
        self._closed = False

    def run(self, job: Job, table: Callable[[], bytes]) -> dict[str, Any]:
        with self._lock:
            if self._closed:
                return CUT
            process = self._idle.pop() if self._idle else WorkerProcess(self._preload)
            self._busy.add(process)
        try:
            return process.run(job, table)
        finally:
            with self._lock:
                self._busy.remove(process)
                if process.alive:
                    self._idle.append(process)
                else:
                    process.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._busy:
                process.stop()
            while self._idle:
                self._idle.pop().close()
