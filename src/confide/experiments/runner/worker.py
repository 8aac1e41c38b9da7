"""The program that a worker process runs: take trials from standard input and answer on standard output.

It is started afresh, not by `multiprocessing`, so the user's script needs no `__main__` guard.
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

import cloudpickle

from confide.support.errors import ConfideError

_PR_SET_PDEATHSIG = 1
_MOST_WARNINGS = 10


def send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def execute(function: Callable[..., Mapping[str, Any]], data: Any, arguments: Mapping[str, Any]) -> dict:
    """Call a trial's function, and return the fields of its outcome."""
    started, cpu_started = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.resetwarnings()  # scikit-learn installs every filter again for each tree of a forest
        warnings.simplefilter("always")
        try:
            fields = {"status": "done", "values": dict(function(data, **arguments))}
        except Exception as error:
            fields = failure(error)
    distinct = dict.fromkeys(_one_line(warning.message) for warning in caught)
    return fields | {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "warnings": tuple(distinct)[:_MOST_WARNINGS],
    }


def failure(error: BaseException) -> dict[str, Any]:
    return {"status": "failed", "reason": _one_line(error)}


def _one_line(problem: object) -> str:
    kind = "" if isinstance(problem, ConfideError) else f"{type(problem).__name__}: "
    return (kind + " ".join(str(problem).split()))[:400]


def serve(preload: list[str]) -> None:
    # The pipes move to private descriptors, so that a model that prints cannot garble an answer.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    silence = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(silence, descriptor)
    if sys.platform == "linux":
        # The listening thread cannot act while a model hangs with the GIL held; the kernel can.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    for module in preload:
        with suppress(ImportError):  # the trial that needs it will say so
            import_module(module)
    tables: dict[str, Any] = {}
    while True:
        answers.write(_answer(tables, answers, *inbox.get()))
        answers.flush()


def _answer(
    tables: dict[str, Any], answers: IO[bytes], call: bytes, key: str, table: bytes | None, held: list[str]
) -> bytes:
    try:
        for stale in tables.keys() - held:
            del tables[stale]
        if table is not None:
            tables[key] = pickle.loads(table)
        function, arguments = pickle.loads(call)
        send(answers, "started")  # imports and transfer are over: the trial's own clock starts here
        return cloudpickle.dumps(execute(function, tables[key], arguments))
    except Exception as error:
        return cloudpickle.dumps(failure(error))


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """Pass requests on, and end the process as soon as the parent is gone, even in the middle of a trial."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)
