"""Reach a Dask cluster that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confide.support.errors import ConfideError
from confide.support.extras import require
from confide.support.progress import logger

_PATIENCE_SECONDS = 10


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client for `scheduler`: an address, or the user's own client, which is left open."""
    if not isinstance(scheduler, str):
        if not hasattr(scheduler, "submit"):
            raise ConfideError(f"scheduler is an address or a Dask Client, not a {type(scheduler).__name__}.")
        yield scheduler
        return
    distributed = require("distributed")
    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfideError(
            f"No Dask scheduler answers at {scheduler!r}. Give the address that `dask scheduler` prints, "
            "such as tcp://HOST:8786."
        ) from error
    with client:
        if not client.nthreads():
            logger.warning(f"Waiting for a worker to join the Dask scheduler at {scheduler}.")
        yield client


@contextmanager
def explaining_losses() -> Iterator[None]:
    """Turn Dask's errors for a lost scheduler or a task that kills its workers into one line."""
    distributed = require("distributed")
    try:
        yield
    except distributed.KilledWorker as error:
        raise ConfideError(
            "Every Dask worker that took a task died. Give the workers more memory."
        ) from error
    except (distributed.client.FutureCancelledError, distributed.client.ClosedClientError) as error:
        raise ConfideError(
            "The Dask scheduler went away. Run the same command again once it is back."
        ) from error
