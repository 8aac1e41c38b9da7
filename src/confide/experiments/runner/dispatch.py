"""Hand trials to workers, log what comes back, and skip what the log already holds."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import cloudpickle
from threadpoolctl import threadpool_limits

from confide.experiments.runner import worker
from confide.experiments.runner.cluster import ClusterPool
from confide.experiments.runner.log import TrialLog
from confide.experiments.runner.processes import CUT, Job, ProcessPool, WorkerDiedError
from confide.experiments.runner.trials import Outcome, Trial
from confide.support import progress
from confide.support.threads import thread_count

_MOST_AT_ONCE = 1024


class Runner:
    """Runs trials and keeps their outcomes in `folder`, which it locks until its `with` block ends.

    `workers` is the number of local processes, one for each core if None. With 0, trials run in this process,
    where a debugger can reach them but nothing can stop one that hangs. `scheduler`, a Dask address or
    client, sends trials to a cluster instead. If `preload` names modules, local workers start at once and
    import them while the caller prepares its trials. Deadlines are readings of `time.monotonic()`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        *,
        workers: int | None = None,
        scheduler: Any = None,
        preload: Sequence[str] = (),
    ) -> None:
        self._folder = folder
        self._in_process = workers == 0 and scheduler is None
        self._workers = 1 if self._in_process else thread_count(workers)
        self._scheduler = scheduler
        self._preload = preload
        self._waiting: deque[tuple[Trial, float | None]] = deque()
        self._running: dict[Future[dict[str, Any]], Trial] = {}
        self._finished: deque[tuple[Trial, Outcome]] = deque()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory()) if self._folder is None else self._folder
            self._log = TrialLog(Path(folder))
            stack.callback(self._log.close)
            self._threads = stack.enter_context(ThreadPoolExecutor(_MOST_AT_ONCE, "confide-trial"))
            self._pool: ProcessPool | ClusterPool
            if self._scheduler is not None:
                self._pool = ClusterPool(self._scheduler)
            else:
                at_once = self._workers if self._preload and not self._in_process else 0
                self._pool = ProcessPool(self._preload, start=at_once)
            stack.callback(self._pool.close)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    @property
    def workers(self) -> int:
        """How many trials can run at once."""
        return self._pool.capacity() if isinstance(self._pool, ClusterPool) else self._workers

    @property
    def pending(self) -> int:
        """How many submitted trials `finished` has yet to yield."""
        return len(self._waiting) + len(self._running) + len(self._finished)

    def stored(self, trial: Trial) -> Outcome | None:
        """The outcome from an earlier run that makes running `trial` needless, if there is one."""
        return self._log.find(trial) if trial.keep else None

    def submit(self, trial: Trial, *, deadline: float | None = None) -> None:
        """Queue `trial`. At `deadline` it is cut, whether it is running or has yet to start."""
        if outcome := self.stored(trial):
            self._finished.append((trial, outcome))
        else:
            self._waiting.append((trial, deadline))

    def finished(self) -> Iterator[tuple[Trial, Outcome]]:
        """Yield each submitted trial as it ends, until none is left. The loop's body may submit more.

        A trial's failure is an outcome, not an exception.
        """
        while self.pending:
            while self._waiting and len(self._running) < self.workers:
                trial, deadline = self._waiting.popleft()
                self._running[self._start(trial, deadline)] = trial
            if self._finished:
                yield self._finished.popleft()
                continue
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                trial, outcome = self._running.pop(future), Outcome(**future.result())
                if trial.keep and outcome.status != "cut":
                    outcome = self._log.append(trial, outcome)
                self._finished.append((trial, outcome))

    def run(
        self, trials: Iterable[Trial], *, deadline: float | None = None, task: str = "Running trials"
    ) -> list[Outcome]:
        """Submit `trials`, report progress on `task`, and return their outcomes in the same order."""
        assert not self.pending, "run() would swallow the outcomes of trials submitted before it"
        trials = list(trials)
        distinct = {trial.key: trial for trial in trials}
        for trial in distinct.values():
            self.submit(trial, deadline=deadline)
        outcomes: dict[str, Outcome] = {}
        progress.report(task, 0, len(distinct))
        for trial, outcome in self.finished():
            outcomes[trial.key] = outcome
            progress.report(task, len(outcomes), len(distinct))
        return [outcomes[trial.key] for trial in trials]

    def _start(self, trial: Trial, deadline: float | None) -> Future[dict[str, Any]]:
        if not self._in_process:
            return self._threads.submit(self._run_in_worker, trial, deadline)
        future: Future[dict[str, Any]] = Future()
        if deadline is not None and time.monotonic() >= deadline:
            future.set_result(CUT)
        else:
            with progress.listening(None), threadpool_limits(1):
                future.set_result(worker.execute(trial.function, trial.table.data, trial.arguments))
        return future

    def _run_in_worker(self, trial: Trial, deadline: float | None) -> dict[str, Any]:
        try:
            call = cloudpickle.dumps((trial.function, trial.arguments))
        except Exception as error:  # the user's own model may hold anything
            return worker.failure(error)
        # One death may be another's doing, such as the kernel freeing memory. Two are the trial's own.
        for _ in range(2):
            seconds_left = None if deadline is None else deadline - time.monotonic()
            if seconds_left is not None and seconds_left <= 0:
                return CUT
            try:
                job = Job(call, trial.table.key, trial.time_limit, seconds_left)
                return self._pool.run(job, lambda: cloudpickle.dumps(trial.table.data))
            except WorkerDiedError as error:
                reason = str(error)
        return {"status": "failed", "reason": reason}
