"""Score blocks of rows on a Dask cluster. The model travels to each worker once."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from confide.support.cluster import connected, explaining_losses
from confide.support.extras import require


@contextmanager
def cluster_executor(scheduler: Any, scorer: Callable[[Any], Any]) -> Iterator["_Executor"]:
    """Yield an executor for calls of the form `partial(scorer, job)`."""
    distributed, name = require("distributed"), f"confide-scorer-{secrets.token_hex(8)}"

    # Unlike scattered data, a plugin is not lost with a worker, and reaches those that join later.
    class Scorer(distributed.WorkerPlugin):  # type: ignore[name-defined]
        score = staticmethod(scorer)

    with connected(scheduler) as client:
        client.register_plugin(Scorer(), name=name)
        try:
            with explaining_losses():
                yield _Executor(client, name)
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(name)


class _Executor:
    def __init__(self, client: Any, plugin: str) -> None:
        self._client, self._plugin = client, plugin
        self.jobs_in_flight = 2 * max(1, sum(client.nthreads().values()))

    def submit(self, call: partial) -> Any:
        return self._client.submit(_score, self._plugin, *call.args, pure=False)


def _score(plugin: str, job: Any) -> Any:
    return require("distributed").get_worker().plugins[plugin].score(job)
