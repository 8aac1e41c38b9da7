import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import cloudpickle
import pytest

# Dask finds the machine's outside address by aiming a socket at a public one, unless it is given a host.
# Each node refuses such a socket before it is made, and leaves a note that fails the tests.
NODE = """
    import asyncio, pathlib, sys

    notes = pathlib.Path(sys.argv[1])

    def loopback_only(event, arguments):
        if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
            if arguments[1][0] != "127.0.0.1":
                (notes / "strayed").write_text(f"{event} {arguments[1]}")
                raise RuntimeError(f"{event} {arguments[1]}")

    sys.addaudithook(loopback_only)
    from distributed import Scheduler, Worker

    async def serve(*scheduler):
        place = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        if scheduler:
            node = Worker(*scheduler, nthreads=1, local_directory=str(notes), **place)
        else:
            node = Scheduler(port=0, **place)
        async with node:
            print(node.address, flush=True)
            await node.finished()

    asyncio.run(serve(*sys.argv[2:]))
"""


@dataclass
class Cluster:
    """A real Dask scheduler and its worker processes, all on 127.0.0.1."""

    notes: os.PathLike
    nodes: list
    address: str = ""

    def start(self, count, *scheduler):
        command = [sys.executable, "-c", textwrap.dedent(NODE), self.notes, *scheduler]
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        started = [subprocess.Popen(command, **quiet) for _ in range(count)]
        self.nodes += started
        addresses = [node.stdout.readline().strip() for node in started]
        assert all(address.startswith("tcp://127.0.0.1:") for address in addresses)
        return addresses

    def fill(self):
        """Replace the workers that a test killed."""
        self.start(3 - sum(node.poll() is None for node in self.nodes), self.address)


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), [])
    try:
        (cluster.address,) = cluster.start(1)
        yield cluster
    finally:
        for node in cluster.nodes:
            node.send_signal(signal.SIGKILL)
            node.communicate()


@pytest.fixture
def cluster(running_cluster):
    running_cluster.fill()
    yield running_cluster
    assert not (running_cluster.notes / "strayed").exists()


@pytest.fixture
def functions_travel_by_value(request):
    """Workers cannot import a test module, so its functions travel whole, as a notebook's do."""
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)
