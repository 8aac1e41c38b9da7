"""Run a stream of jobs on several cores, with results in order and only a few of them in memory."""

import contextvars
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from confide.support.threads import thread_count

Result = TypeVar("Result")


def in_order(
    jobs: Iterable[Callable[[], Result]], executor: Any = None, ahead: int | None = None
) -> Generator[Result, None, None]:
    """Yield each job's result as soon as it and those before it are ready.

    A thread of its own draws the jobs, because the next one may be waiting for a pipe while results are due.
    `executor` is anything with the `submit` of concurrent.futures; at most `ahead` jobs are in flight.
    """
    threads = thread_count(None)
    room = threading.Semaphore(ahead or threads + 2)
    submitted: queue.SimpleQueue[Future[Result] | BaseException | None] = queue.SimpleQueue()
    stopped = threading.Event()

    def submit_all() -> None:
        try:
            for job in jobs:
                room.acquire()
                if stopped.is_set():
                    return
                submitted.put(executor.submit(job))
            submitted.put(None)
        except BaseException as error:
            submitted.put(error)

    with ExitStack() as stack:
        if executor is None:
            executor = ThreadPoolExecutor(threads, thread_name_prefix="confide-table")
            stack.callback(executor.shutdown, cancel_futures=True)
        stack.callback(room.release)
        stack.callback(stopped.set)
        threading.Thread(target=contextvars.copy_context().run, args=[submit_all], daemon=True).start()
        while (item := submitted.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item.result()
            room.release()
