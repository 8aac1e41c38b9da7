import os
import signal
import time

import pytest

from confide.experiments.runner import Runner, Table, Trial
from confide.experiments.runner import cluster as cluster_module

pytestmark = pytest.mark.usefixtures("functions_travel_by_value")


class CountsItsJourneys:
    journeys = 0

    def __reduce__(self):
        CountsItsJourneys.journeys += 1
        return int, (7,)


def add(data, number, kill_unless=None):
    if kill_unless and not kill_unless.exists():
        kill_unless.touch()
        os.kill(os.getppid(), signal.SIGKILL)  # the Dask worker that started this process
        time.sleep(600)
    return {"sum": data + number, "worker": os.getppid()}


def hang(data):
    time.sleep(600)


def test_tables_travel_once_limits_hold_and_a_killed_worker_loses_nothing(cluster, tmp_path):
    table = Table(CountsItsJourneys(), identity="seven")
    trials = [Trial("add", add, table, {"number": number}) for number in range(12)]
    fatal = Trial("add", add, table, {"number": 100, "kill_unless": tmp_path / "killed"})
    with Runner(tmp_path, scheduler=cluster.address) as runner:
        assert runner.workers == 2
        outcomes = runner.run(trials[:6])
        assert len({outcome["worker"] for outcome in outcomes}) == 2
        *rest, hung = runner.run([fatal, *trials[6:], Trial("hang", hang, table, time_limit=0.1)])
        assert runner.workers == 1
    assert [outcome["sum"] for outcome in outcomes + rest] == [*range(7, 13), 107, *range(13, 19)]
    assert hung.status == "timed out"
    assert CountsItsJourneys.journeys == 2


def test_a_worker_stops_the_trials_of_a_client_that_has_gone_silent(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_HEARTBEAT_SECONDS", 600)
    monkeypatch.setattr(cluster_module, "_PATIENCE_SECONDS", 0.5)
    with Runner(None, scheduler=cluster.address) as runner:
        (outcome,) = runner.run([Trial("hang", hang, Table(1))])
    assert outcome.status == "failed" and "lost touch" in outcome.reason
