"""Reach a Dask cluster that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confide.support.errors import ConfideError
from confide.support.extras import require

_PATIENCE_SECONDS = 10


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client for `scheduler`: an address, or the user's own client, which is left open."""
    if not isinstance(scheduler, str):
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
        yield client
