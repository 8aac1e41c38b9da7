"""Run work that releases the GIL on several cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs`: None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _cores() + 1 + (n_jobs or -1))


def thread_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Apply `work` to each item on up to `threads` threads, and return the results in order.

    The calling thread works too and never waits for a helper that has not started, so calls may nest.
    """
    pending = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}

    def drain() -> None:
        while True:
            try:
                position, item = pending.pop()
            except IndexError:
                return
            try:
                results[position] = work(item)
            except BaseException:
                pending.clear()
                raise

    helpers = [_pool().submit(drain) for _ in range(min(threads, len(pending)) - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(results))]


def row_blocks(n_rows: int, threads: int, least: int) -> list[slice]:
    """Cut rows into a few blocks for each thread, none much under `least` rows."""
    count = 1 if threads == 1 else max(1, min(4 * threads, n_rows // max(least, 1)))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows of containers' CPU quotas

    return int(cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start on demand and stay: starting one costs as much as growing a small tree.
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="confide")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
