import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import time
import warnings

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import LogisticRegression

from confide import ConfideError
from confide.experiments.runner import Runner, Table, Trial
from confide.experiments.runner.fingerprint import fingerprint

pytestmark = pytest.mark.usefixtures("functions_travel_by_value")

NUMBERS = Table(np.arange(5.0))


def scale(data, by):
    print("a model that prints")
    return {"total": data.sum() * by, "scaled": data * by, "pid": os.getpid()}


def complain(data):
    warnings.warn("did not converge", stacklevel=1)
    raise KeyError("no such column")


def hang_holding_the_gil(data):
    ctypes.PyDLL(None).sleep(600)


def crash(data, spare_after=None):
    if spare_after is None or not spare_after.exists():
        spare_after and spare_after.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return {}


def count_visits(data, visit):
    data["visits"] += 1
    return {"visits": data["visits"]}


def scaling(by, table=NUMBERS):
    return Trial(f"times {by}", scale, table, {"by": by})


def test_every_way_to_go_wrong_is_an_outcome_and_the_rest_go_on(tmp_path):
    trials = [
        Trial("raises", complain, NUMBERS),
        Trial("hangs", hang_holding_the_gil, NUMBERS, time_limit=0.1),
        Trial("crashes", crash, NUMBERS),
        Trial("killed once", crash, NUMBERS, {"spare_after": tmp_path / "killed"}),
        scaling(2),
    ]
    with Runner(tmp_path, workers=2) as runner:
        raised, hung, crashed, killed_once, fine = runner.run(trials)
    assert (raised.status, raised.reason) == ("failed", "KeyError: 'no such column'")
    assert raised.warnings == ("UserWarning: did not converge",)
    assert hung.status == "timed out"
    assert crashed.status == "failed" and "SIGKILL" in crashed.reason
    assert killed_once.ok
    assert fine["total"] == 20 and fine["scaled"].tolist() == [0, 2, 4, 6, 8]
    assert not psutil.pid_exists(fine["pid"])

    with Runner(tmp_path, workers=0) as runner:
        assert runner.stored(trials[0]) is None, "a failure is tried again"
        assert runner.stored(trials[1]).status == "timed out"
        assert runner.stored(Trial("hangs", hang_holding_the_gil, NUMBERS, time_limit=5)) is None


def test_a_deadline_cuts_running_and_waiting_trials_and_logs_neither(tmp_path):
    trials = [Trial("hangs", hang_holding_the_gil, NUMBERS), scaling(2)]
    with Runner(tmp_path, workers=1) as runner:
        outcomes = runner.run(trials, deadline=time.monotonic() + 0.3)
        assert [outcome.status for outcome in outcomes] == ["cut", "cut"]
        assert [runner.stored(trial) for trial in trials] == [None, None]


def test_a_table_travels_once_and_trials_may_follow_from_outcomes():
    table, seen = Table({"visits": 0}), []
    with Runner(None, workers=1) as runner:
        runner.submit(Trial("first", count_visits, table, {"visit": 0}))
        for _, outcome in runner.finished():
            seen.append(outcome["visits"])
            if len(seen) < 3:
                runner.submit(Trial("next", count_visits, table, {"visit": len(seen)}))
    assert seen == [1, 2, 3]


def test_resume_reuses_only_the_same_data_and_settings(tmp_path):
    with Runner(tmp_path, workers=0) as runner:
        (first,) = runner.run([scaling(2)])
    with Runner(tmp_path, workers=0) as runner:
        outcomes = runner.run([scaling(2), scaling(3), scaling(2, Table(np.arange(6.0)))])
    assert [outcome.resumed for outcome in outcomes] == [True, False, False]
    assert [outcome["total"] for outcome in outcomes] == [20, 30, 30]
    assert outcomes[0].seconds == first.seconds


def test_one_run_at_a_time_in_a_folder(tmp_path):
    with Runner(tmp_path, workers=0) as runner:
        with pytest.raises(ConfideError, match="Another run"), Runner(tmp_path, workers=0):
            pass
        assert runner.run([scaling(2)])[0].ok


def test_a_damaged_log_is_named(tmp_path):
    (tmp_path / "trials").mkdir()
    (tmp_path / "trials" / "log.sqlite").write_text("not a database " * 20)
    with pytest.raises(ConfideError, match="damaged"), Runner(tmp_path, workers=0):
        pass


def test_a_killed_script_with_no_main_guard_leaves_no_worker_and_keeps_its_trials(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
            import ctypes, os, signal, sys
            from confide.experiments.runner import Runner, Table, Trial

            def pid(data):
                return {"pid": os.getpid()}

            def kill_parent_and_hang(data):
                os.kill(os.getppid(), signal.SIGKILL)
                ctypes.PyDLL(None).sleep(600)

            with Runner(sys.argv[1], workers=1) as runner:
                (outcome,) = runner.run([Trial("pid", pid, Table(1))])
                print(outcome["pid"], outcome.resumed, flush=True)
                if not outcome.resumed:
                    runner.run([Trial("hang", kill_parent_and_hang, Table(1))])
        """)
    )
    command = [sys.executable, script, tmp_path / "out"]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL
    pid = int(killed.stdout.split()[0])
    assert subprocess.check_output(command, text=True).split() == [str(pid), "True"]
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("by", [1, 2])
def test_a_full_disk_is_named_and_the_log_goes_on_afterwards(tmp_path, by):
    resource = pytest.importorskip("resource")
    large = Trial("large", lambda data: {"value": np.zeros(10**5) if by == 1 else "x" * 10**6}, NUMBERS)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Runner(tmp_path, workers=0) as runner:
        runner.run([scaling(2)])
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, limits[1]))
        try:
            with pytest.raises(OSError, match="finished trials are kept"):
                runner.run([large])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with Runner(tmp_path, workers=0) as runner:
        assert [(o.ok, o.resumed) for o in runner.run([scaling(2), large])] == [(True, True), (True, False)]


def test_fingerprints_tell_apart_what_differs_and_nothing_else():
    def frame(**changes):
        return pd.DataFrame({"a": [1.0, 2.0], "b": ["x", "y"]} | changes)

    def own_class(answer, helper=0):
        namespace = {"__name__": "notebook"}
        exec(
            f"def help(): return {helper}\nclass Own:\n def predict(self): return help() + {answer}",
            namespace,
        )
        return namespace["Own"]

    makers = [
        frame,
        lambda: frame(a=[2.0, 1.0]),
        lambda: frame(a=[1, 2]),
        lambda: frame(b=["x", None]),
        lambda: frame().rename(columns={"a": "c"}),
        lambda: np.zeros((2, 3)),
        lambda: np.zeros((3, 2)),
        lambda: np.array(["x", 1], dtype=object),
        lambda: ["ab", "c"],
        lambda: ["a", "bc"],
        LogisticRegression,
        lambda: LogisticRegression(C=2),
        lambda: own_class(1),
        lambda: own_class(2),
        lambda: own_class(2, helper=1),
        lambda: own_class(1)(),
        lambda: own_class(2)(),
    ]
    digests = [fingerprint(make()) for make in makers]
    assert len(set(digests)) == len(makers)
    assert digests == [fingerprint(make()) for make in makers]
    assert fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1})
