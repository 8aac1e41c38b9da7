"""A study ends, whatever its models, its table or its disk do, and an interrupted one resumes."""

import errno
import json
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import BaseEstimator

from confide import ConfideError
from confide.cli import main
from confide.experiments.runner import Runner
from confide.experiments.study import bench, catalog, trials
from confide.experiments.study.bench import Bench
from confide.experiments.study.budget import Clock, fair_shares
from confide.support import progress

NAIVE_BAYES = catalog.INDUCERS[0]


class Broken(BaseEstimator):
    def __init__(self, hangs=False):
        self.hangs = hangs

    def fit(self, X, y):
        time.sleep(10_000 * self.hangs)
        raise RuntimeError("out of order")


class BrokenInducer(catalog.Inducer):
    def make(self, params, seed):
        return Broken(self.name == "hangs")


def test_a_model_that_hangs_or_fails_is_listed_while_the_rest_go_on(
    quick, make_table, monkeypatch, ran, functions_travel_by_value
):
    broken = [BrokenInducer(name, name, catalog.BAGGING, "", {}) for name in ("hangs", "fails")]
    absent = replace(NAIVE_BAYES, name="absent", title="absent", source="sklearn.absent.Model")
    monkeypatch.setattr(catalog, "INDUCERS", (*broken, absent, NAIVE_BAYES))
    make = Bench._trial
    hurry = lambda b, recipe, *a: make(b, recipe, *a[:-1], 0.2 if recipe.title == "Hangs" else a[-1])  # noqa: E731
    monkeypatch.setattr(Bench, "_trial", hurry)
    started = time.monotonic()
    result = quick(make_table(), models=None, workers=1, time_budget=1000)
    assert result.winner == "Bagged Naive Bayes"
    assert {each["name"]: each["reason"] for each in result.summary["failures"]} == {
        "Absent": "No module named 'sklearn.absent'",
        "Hangs": "took more than its limit of 0.2 s",
        "Fails": "RuntimeError: out of order",
    }
    assert all(deadline < started + 1000 for _, _, deadline in ran)


@pytest.fixture
def slow_models(monkeypatch):
    """Trials report a second for every 100 rows, and are charged that, without taking it."""
    run = bench.dispatch

    def slowly(runner, batch, *more):
        outcomes = run(runner, batch, *more)
        for place, (trial, outcome) in enumerate(zip(batch, outcomes, strict=True)):
            if trial.function in (trials.validate, trials.refit):
                seconds = trial.arguments["rows"] / 100 * (2.25 if trial.name.startswith("Bagged") else 1)
                values = {**outcome.values, "fit_seconds": seconds, "row_seconds": 1e-6}
                outcomes[place] = replace(outcome, seconds=seconds, values=values)
        charged.extend(outcome.seconds for outcome in outcomes)
        return outcomes

    charged = []
    monkeypatch.setattr(bench, "dispatch", slowly)
    return charged


def test_a_short_budget_cuts_rows_and_grids_but_no_model(quick, make_table, slow_models):
    result = quick(make_table(8000), models="naive_bayes,tree", time_budget=300)
    assert 100 < sum(slow_models) <= 300 and not result.summary["failures"]
    assert result.leaderboard["rows"].max() < 4000
    assert "budget" in [finding["kind"] for finding in result.findings]


def test_a_long_table_is_tuned_on_a_sample_and_validated_and_refitted_on_all_rows(quick, make_table):
    summary = quick(make_table(45_000)).summary
    assert summary["winner"]["rows"] == 24_000 and summary["winner"]["members"][0]["rows"] == 36_000


def test_knn_gets_a_subsample_of_a_long_table_and_the_report_says_so(quick, make_table, monkeypatch):
    monkeypatch.setattr(catalog, "INDUCERS", [replace(catalog.INDUCERS[2], most_rows=250, grid={})])
    result = quick(make_table(1000), models="knn")
    assert result.summary["winner"]["members"][0]["rows"] == 250
    assert "Bagged k-NN on 250 rows" in result._repr_html_()


def test_a_winner_that_cannot_be_refitted_gives_way_to_the_next(quick, make_table, monkeypatch):
    options, run = {"models": "naive_bayes,logistic", "grids": {"logistic": {}}}, bench.dispatch
    first = quick(make_table(), **options).summary["winner"]["members"][0]["name"]

    def failing(runner, batch, *more):
        outcomes = zip(batch, run(runner, batch, *more), strict=True)
        fails = lambda t: t.function is trials.refit and t.name.startswith(first)  # noqa: E731
        return [replace(o, status="failed", reason="no memory") if fails(t) else o for t, o in outcomes]

    monkeypatch.setattr(bench, "dispatch", failing)
    result = quick(make_table(), **options)
    assert first not in [member["name"] for member in result.summary["winner"]["members"]]
    assert "no memory" in result.summary["failures"][0]["reason"]


def test_no_time_at_all_is_said_plainly(quick, make_table):
    with pytest.raises(ConfideError, match=r"No model finished in 1e-06 s.*--time-budget"):
        quick(make_table(), time_budget=1e-6)


def test_shares_and_clocks():
    assert fair_shares([1, 50, 2, 9], 13) == [1, 5, 2, 5] and fair_shares([1, 2], 13) == [1, 2]
    clock = Clock(10_000, workers=2)
    step = clock.part(0.5)
    step.charge(4_000)
    assert (step.left, clock.left) == pytest.approx((3_000, 8_000), abs=60) and step.deadline < clock.deadline


def test_an_interrupted_study_resumes_and_mixes_in_nothing_else(quick, make_table, tmp_path, ran):
    def interrupt(task, done, total):
        if task.startswith("Choosing") and done == 2:
            raise KeyboardInterrupt

    table, options = make_table(), {"models": "tree", "grids": {"tree": {"max_depth": [2, 4]}}}
    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        quick(table, tmp_path, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["trials"]
    finished = {trial.key for trial, _, _ in ran}
    ran.clear()
    resumed = quick(table, tmp_path, **options)
    assert finished < {trial.key for trial, outcome, _ in ran if outcome.resumed}
    assert resumed.summary["test"] == quick(table, **options).summary["test"]
    for other in ({"data": table.assign(size=-table["size"])}, {"data": table, "seed": 1}):
        ran.clear()
        quick(out=tmp_path, **options, **other)
        assert not any(outcome.resumed for _, outcome, _ in ran)


def test_a_second_study_in_the_folder_is_refused(quick, make_table, tmp_path):
    with Runner(tmp_path, workers=0), pytest.raises(ConfideError, match="Another run is using"):
        quick(make_table(), tmp_path)


def test_a_full_disk_leaves_the_earlier_study_whole(quick, make_table, tmp_path, monkeypatch):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.name != "trials"}

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    quick(make_table(), tmp_path)
    before = contents()
    monkeypatch.setattr("confide.report.page.Page.write", full)
    with pytest.raises(OSError, match="No space"):
        quick(make_table(seed=1), tmp_path)
    assert contents() == before


def test_a_cluster_gives_the_local_result(quick, make_table, cluster):
    local, remote = (quick(make_table(), scheduler=address).summary for address in (None, cluster.address))
    assert remote["test"] == local["test"] and remote["machine"]["workers"] == 2


@pytest.mark.parametrize("impute", ["median", "knn", "row_average", "drop"])
def test_odd_columns_and_labels_do_no_harm(quick, make_table, impute):
    table = make_table(gap=4).assign(same=1, empty=np.nan, far=lambda t: 2**53 + (t["noise"] * 9).astype(int))
    table.loc[::7, "noise"] = [1e308, -1e308, np.inf, np.nan] * 10 + [np.nan] * 3
    table["label"] = table["label"].map({"normal": 0, "dos": "unknown"})
    result = quick(table, impute=impute, keep="far")
    assert result.mcc > 0.9 and not result.summary["failures"]
    assert set(result.model.predict(table)) == {"0", "unknown"}


def test_a_wide_table_is_screened_inside_each_fold(quick):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 2000))).add_prefix("c").assign(label=rng.integers(2, size=150))
    result = quick(table, max_columns=20)
    assert result.leaderboard["mcc"][0] < 0.25  # screened on all rows, this noise validates at 0.6
    assert "screened" in [finding["kind"] for finding in result.findings]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--label", "lable"], "Did you mean 'label'"),
        (["--label", "size"], "does not hold classes"),
        (["--models", "forest"], "no model 'forest'"),
        (["--time-budget", "nan"], "above 0 seconds"),
        (["--test-share", "1"], "below 1"),
        (["--test-share", "0.99"], "needs 10 training rows"),
        (["--folds", "1"], "from 2"),
        (["--group", "proto"], "cannot be split 3 ways"),
        (["--group", "proto", "--time", "size"], "not by both"),
        (["--time", "proto"], "not all numbers or dates"),
        (["--out", "classes.csv"], "is a file"),
        (["--out", "."], "is also an input"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(
    make_table, tmp_path, monkeypatch, options, cause
):
    monkeypatch.chdir(tmp_path)
    make_table().to_csv("classes.csv", index=False)
    run = CliRunner().invoke(main, ["study", "classes.csv", "--label", "label", "--out", "out", *options])
    assert run.exit_code == 2 and cause in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["classes.csv"]


def test_the_command_in_the_report_repeats_the_study(quick, make_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_table().to_csv("my flows.csv", index=False)
    options = {"models": "naive_bayes", "drop": ["noise"], "metric": "f1", "seed": 3, "full_grid": True}
    first = quick("my flows.csv", "out", **options).summary
    run = CliRunner().invoke(main, first["command"].removeprefix("confide ") + " --json --workers 1")
    again = json.loads(run.stdout)
    assert (again["test"], again["command"]) == (first["test"], first["command"])
