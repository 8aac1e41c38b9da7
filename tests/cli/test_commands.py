"""fit, predict, evaluate and inspect, as a user runs them."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from confide import Abstaining, AnomalyDetector, ConfidenceBoosting, DecisionTree, OpenSetClassifier, save
from confide.cli import main
from confide.tables.synthetic import network_flows

FLOWS = network_flows(1200, seed=0)
HEADER, *LINES = FLOWS.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)


def confide(line, stdin=None):
    return CliRunner().invoke(main, line.split(), input=stdin, catch_exceptions=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    FLOWS.to_csv(folder / "flows.csv", index=False)
    FLOWS[FLOWS["label"] == "normal"].to_csv(folder / "normal.csv", index=False)
    (folder / "empty.csv").write_text(HEADER)
    (folder / "ragged.csv").write_text("".join([HEADER, *LINES[:3], "1,2\n"]))
    for options in (f"--out {folder}/plain --param n_base=5", f"--out {folder}/guard --normal normal"):
        assert confide(f"fit {folder}/flows.csv --label label {options}").exit_code == 0
    return folder


@pytest.fixture(autouse=True)
def in_folder(fitted, monkeypatch):
    monkeypatch.chdir(fitted)


def test_results_go_to_stdout_and_notices_to_stderr():
    result = confide("predict plain flows.csv")
    written = pd.read_csv(io.StringIO(result.stdout))
    assert list(written) == ["prediction", "confidence"]
    assert (written["prediction"] == FLOWS["label"]).mean() > 0.95
    assert f"1,200 rows, {(written['prediction'] != 'normal').sum()} alarms" in result.stderr
    assert confide("--quiet predict plain flows.csv").stderr == ""


def test_evaluate_shows_the_baseline_and_all_three_alarm_rates():
    text = confide("evaluate guard flows.csv").stdout
    for heading in (
        "MCC",
        "Majority baseline",
        "False alarms",
        "known classes",
        "unseen classes",
        "Confusion",
    ):
        assert heading in text
    result = json.loads(confide("evaluate guard flows.csv --json --false-alarm-rate 5%").stdout)
    assert (result["rows"], result["alarms"]["budget"]) == (1200, 0.05)


def test_inspect_takes_a_table_or_a_model():
    assert json.loads(confide("inspect flows.csv --json").stdout)["classes"] == dict(
        FLOWS["label"].value_counts()
    )
    assert json.loads(confide("inspect guard --json").stdout)["normal_class"] == "normal"
    assert "Holds training rows" in confide("inspect plain").stdout
    assert "Repeated rows" in confide("inspect flows.csv").stdout


def test_recalibrating_on_noisier_traffic_lowers_its_alarms(tmp_path):
    site = (
        network_flows(1500, seed=2).query("label == 'normal'").assign(failed_logins=30, ports_contacted=900)
    )
    site.to_csv(tmp_path / "site.csv", index=False)
    assert confide(f"recalibrate guard {tmp_path}/site.csv --out {tmp_path}/new").exit_code == 0
    before, after = (
        json.loads(confide(f"evaluate {model} {tmp_path}/site.csv --json").stdout)["alarms"][
            "false_alarm_rate"
        ]
        for model in ("guard", tmp_path / "new")
    )
    assert after <= 0.01 < before


def test_a_bare_estimator_predicts_too(tmp_path):
    X = FLOWS.drop(columns="label")
    estimator = ConfidenceBoosting(n_base=3, random_state=0).fit(X, FLOWS["label"])
    save(estimator, tmp_path / "bare")
    written = pd.read_csv(io.StringIO(confide(f"predict {tmp_path}/bare flows.csv").stdout))
    assert written["prediction"].tolist() == estimator.predict(X).tolist()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit nowhere.csv --label label --out new", "no file nowhere.csv"),
        ("fit flows.csv --label lable --out new", "Did you mean 'label'"),
        ("fit normal.csv --label label --out new", "only one class"),
        ("fit empty.csv --label label --out new", "no rows"),
        ("fit flows.csv --label label --normal benign --out new", "no class 'benign'"),
        ("fit flows.csv --label label --param n_base=0 --out new", "n_base must be"),
        ("fit flows.csv --label label --param trees=3 --out new", "no parameter 'trees'"),
        ("fit flows.csv --label label --base svm --out new", "no base called"),
        ("fit flows.csv --base lda --out new", "needs a detector"),
        ("fit flows.csv --false-alarm-rate 5 --out new", "between 0 and 1"),
        ("fit flows.csv --label label --out nowhere/new", "does not exist"),
        ("fit flows.csv --label label --out flows.csv", "also an input"),
        ("fit flows.csv", "--out"),
        ("predict plain flows.csv --out ./flows.csv", "also an input"),
        ("predict plain flows.csv --out plain", "also an input"),
        ("predict plain ragged.csv --out new", "line 5"),
        ("predict plain empty.csv --out new", "no rows"),
        ("predict plain flows.csv --explain", "--normal"),
        ("predict plain flows.csv --pass nothing --out new", "no column 'nothing'"),
        ("predict guard flows.csv --false-alarm-rate 0.00001", "normal rows"),
        ("predict flows.csv flows.csv", "flows.csv"),
        ("evaluate plain flows.csv --label truth", "no column 'truth'"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(fitted, line, cause):
    before = {path: path.read_bytes() for path in fitted.iterdir()}
    result = confide(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in fitted.iterdir()} == before


@pytest.mark.parametrize("bad", ["1,2\n", 'tcp,"open\n', "\0\0\0\n"])
def test_a_malformed_line_in_a_stream_keeps_its_place(bad):
    stream = "".join([HEADER, LINES[0], bad, *LINES[1:40]])
    result = confide("predict guard -", stream)
    clean = confide("predict guard -", stream.replace(bad, "")).stdout.splitlines()
    assert result.stdout.splitlines() == [*clean[:2], ",,", *clean[2:]]
    alarms = confide("--quiet predict guard --alarms-only", stream)
    for run in (result, alarms):
        assert (run.exit_code, "standard input, line 3" in run.stderr) == (1, True)
    rows = [
        n for n, line in enumerate(result.stdout.splitlines()) if n and not line.startswith(("normal", ","))
    ]
    assert pd.read_csv(io.StringIO(alarms.stdout))["row"].tolist() == rows


def test_a_json_row_that_lacks_its_keys_is_reported():
    result = confide("predict plain -", FLOWS[:2].to_json(orient="records", lines=True) + "{}\n")
    assert (result.exit_code, "line 3: 'protocol' has no value" in result.stderr) == (1, True)


def test_an_empty_stream_gets_a_header():
    assert confide("predict plain -", "").stdout == "prediction,confidence\n"


def start(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [Path(sys.executable).with_name("confide"), *arguments]
    return subprocess.Popen(command, text=True, bufsize=1, **pipes)


def test_a_stream_with_no_header_is_answered_row_by_row_until_ctrl_c():
    expected = confide("predict plain flows.csv").stdout.splitlines(keepends=True)
    with start("predict", "plain", "-") as process:
        for row in range(3):
            process.stdin.write(LINES[row])
            if row == 0:
                assert process.stdout.readline() == expected[0]
            assert process.stdout.readline() == expected[row + 1]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read().splitlines()[-1].startswith("3 rows")


def test_a_closed_pipe_ends_quietly():
    with start("--quiet", "predict", "plain", "-") as process:
        process.stdout.close()
        process.stdin.write(HEADER + LINES[0])
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_help_loads_nothing_heavy():
    code = "import sys, confide.cli\ntry: confide.cli.main(['--help'])\nfinally: print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "confide.cli.predict" in loaded
    assert not {"pandas", "sklearn", "numba"}.intersection(loaded)


@pytest.mark.parametrize("line", ["fit flows.csv --label label --param n_base=2", "predict plain flows.csv"])
def test_a_full_disk_leaves_the_old_output(tmp_path, monkeypatch, line):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "old").write_text("kept")
    monkeypatch.setattr(os, "fsync", full)
    result = confide(f"{line} --out {tmp_path}/old")
    assert (result.exit_code, "Free some space" in result.stderr) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "kept"}


def test_a_deferred_module_works_once_it_is_used():
    code = (
        "import sys, confide.cli.startup as startup; startup.hasten_imports(); import scipy.stats\n"
        "print('scipy.stats._stats_py' in sys.modules, scipy.stats.rankdata([5, 3]))\n"
        "from scipy.stats import norm; print(norm.cdf(0))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False [2. 1.]\n0.5\n"


@pytest.mark.parametrize(
    "estimator", [Abstaining(coverage=0.5), AnomalyDetector(), OpenSetClassifier(), DecisionTree()], ids=repr
)
def test_an_estimator_saved_from_python_answers_as_it_does_there(tmp_path, estimator):
    flows = network_flows(1200, 3)
    X, paths = (
        flows.drop(columns="label"),
        [str(tmp_path / name) for name in ("m.confide", "new.csv", "out.csv")],
    )
    save(estimator.set_params(random_state=0).fit(X[:800], flows["label"][:800]), paths[0])
    X[800:].to_csv(paths[1], index=False)
    result = CliRunner().invoke(main, ["predict", *paths[:2], "--out", paths[2]])
    assert result.exit_code == 0, result.output
    assert pd.read_csv(paths[2])["prediction"].tolist() == estimator.predict(X[800:]).tolist()
    assert " alarm" in result.output


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_fit_that_is_stopped_as_it_saves_leaves_the_old_model(tmp_path, stop):
    (tmp_path / "model").write_bytes(old := Path("plain").read_bytes())
    sabotage = f"import os; os.fsync = lambda _: os.kill(os.getpid(), {int(stop)})"
    program = f"{sabotage}; from confide.cli import main; main()"
    arguments = ["fit", "flows.csv", "--label", "label", "--out", tmp_path / "model"]
    status = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True).returncode
    assert (tmp_path / "model").read_bytes() == old
    assert (status, len(os.listdir(tmp_path))) == ((130, 1) if stop == signal.SIGTERM else (-stop, 2))
