import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics as reference
from sklearn.naive_bayes import GaussianNB

from confide import ConfideError, campaign, metrics
from confide.cli import main
from confide.experiments.campaign import grid
from confide.experiments.campaign.design import Design, choose_bases
from confide.experiments.campaign.scoring import COSTS
from confide.experiments.campaign.sources import find_tables, read_source
from confide.tables.synthetic import network_flows

SMALL = {"n_base": [2, 3], "sampling_ratio": 0.5}
GRID = {"bagging": SMALL | {"max_features": 0.5}, "boosting": SMALL | {"conf_thr": 0.9}}
QUICK = {"grid": GRID, "defaults": False, "workers": 0}
HOSTILE = "=<script>$x$_1&"


class Broken(GaussianNB):
    def fit(self, X, y):
        raise RuntimeError("out of order")


@pytest.fixture(scope="module")
def flows():
    return network_flows(900, 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("campaign")


@pytest.fixture(scope="module")
def result(flows, folder):
    bases = {"gnb": "gnb", "lda": "lda", HOSTILE: "tree", "broken": Broken()}
    return campaign({HOSTILE: flows}, folder, bases=bases, seeds=2, leave_out=2, **QUICK | {"defaults": True})


def test_scores_are_those_of_a_model_fitted_by_hand(flows, result):
    source = read_source("flows", flows, "label", None, 20_000, {})
    row = result.results.query("base == 'gnb' and method == 'Base' and left_out != ''").iloc[0]
    problem = source.problem(row.seed, source.classes.index(row.left_out))
    train, held_out = problem.features("numbers")
    alarms = GaussianNB().fit(train, problem.y_train).predict(held_out)[len(problem.validation) :]
    classes = np.array(source.classes)[source.y]
    truth = classes[problem.test] != "normal"
    assert row.left_out not in classes[np.r_[problem.train, problem.validation]]
    assert (problem.test == source.problem(row.seed).test).all()
    assert len({*problem.train, *problem.held_out}) == len(problem.train) + len(problem.held_out)
    assert row.mcc == pytest.approx(reference.matthews_corrcoef(truth, alarms))
    assert row.accuracy == pytest.approx(reference.accuracy_score(truth, alarms))
    assert row.f1 == pytest.approx(reference.f1_score(truth, alarms))
    expected = metrics.open_set_scores(
        classes[problem.test],
        np.where(alarms, "attack", "normal"),
        normal_label="normal",
        known_classes=classes[problem.train],
    )
    assert (row.rec_unk, row.false_alarm_rate) == (expected.unseen_recall, expected.false_alarm_rate)


def test_selection_is_on_validation_rows_and_best_on_test_stands_apart(result):
    rows = result.results.query("base == 'gnb' and method == 'ConfBag' and left_out == ''")
    assert rows.groupby("seed").size().tolist() == [2 * 2 * 4] * 2
    assert rows[rows.selected].validation_mcc.tolist() == rows.groupby("seed").validation_mcc.max().tolist()
    plain = rows[rows.weighted.eq(False)]
    chosen = plain.loc[plain.sort_values("n_base", kind="stable").groupby("seed").validation_mcc.idxmax()]
    honest, flattering = (result.answers[n].set_index("base") for n in ("gain_mcc", "gain_mcc_best_on_test"))
    assert honest.loc["gnb", "ConfBag"] == pytest.approx(chosen.mcc.mean())
    assert flattering.loc["gnb", "ConfBag"] == pytest.approx(plain.groupby("seed").mcc.max().mean())
    assert "BEST ON TEST" in result.tables["gain_mcc_best_on_test"].caption


def test_shuffled_labels_show_a_gain_only_when_chosen_on_test_rows(flows):
    shuffled = flows.assign(label=np.random.default_rng(0).choice(["normal", "attack"], len(flows)))
    found = campaign(shuffled, bases="gnb", seeds=6, **QUICK | {"grid": GRID | {"bagging": SMALL}})
    honest, flattering = (found.answers[name].ConfBag[0] for name in ("gain_mcc", "gain_mcc_best_on_test"))
    assert abs(honest) < 0.06 and flattering > honest + 0.02
    assert found.answers["robustness"].empty, "a lone attack class cannot be left out"


def test_verdicts_count_each_run_once_and_follow_the_paired_interval(result):
    compared = result.comparisons
    assert len(compared) == 3 * 2
    assert np.allclose(compared.difference_mcc, compared.ensemble_mcc - compared.base_mcc)
    assert ((compared.paired == "better") == (compared.difference_low > 0)).all()
    totals = result.answers["verdicts"].query("base == 'All'")
    assert totals[["better", "same", "worse"]].sum(axis=1).tolist() == [6, 6, 6]


def test_each_size_is_timed_by_a_fit_of_that_size(result):
    costs = result.answers["costs"].query("base == 'gnb' and method == 'ConfBoost'")
    assert costs.n_base.tolist() == [2, 3]
    assert costs.model_bytes.iloc[0] < costs.model_bytes.iloc[1]


def test_a_base_that_fails_is_listed_and_the_rest_go_on(result, folder):
    assert set(result.failures.base) == {"broken"}
    assert set(result.results.base) == {"gnb", "lda", HOSTILE, "confide", "open_set"}
    assert "out of order" in (folder / "report.html").read_text()
    assert "AdaBoost" not in set(result.results.query("base == 'lda'").method), "LDA takes no weights"


def test_every_answer_is_written_and_names_stay_text(result, folder):
    assert set(result.tables) == set(result.answers)
    assert {path.name for path in (folder / "tables").iterdir()} == {
        f"{name}.{suffix}" for name in result.answers for suffix in ("md", "tex")
    }
    assert "<script>" not in (folder / "report.html").read_text() + result._repr_html_()
    assert r"=\textless{}script\textgreater{}\$x\$\_1\&" in (folder / "tables/gain_mcc.tex").read_text()
    written = pd.read_csv(folder / "results.csv")
    assert set(written.table) == {"'" + HOSTILE}
    assert np.allclose(written.mcc, result.results.mcc)


def test_a_cluster_gives_the_local_results(flows, cluster):
    options = QUICK | {"bases": ["lda", "tree"], "leave_out": 1}
    local = campaign(flows, **options).results
    remote = campaign(flows, scheduler=cluster.address, **options).results
    pd.testing.assert_frame_equal(remote.drop(columns=COSTS), local.drop(columns=COSTS), check_exact=True)


def test_the_command_resumes_and_never_reuses_other_data(flows, tmp_path):
    data, out, toml = tmp_path / "flows.csv", tmp_path / "out", tmp_path / "grid.toml"
    toml.write_text("[bagging]\nn_base = 2\n[boosting]\nn_base = 2")
    command = f"campaign {data} --out {out} --grid {toml} --bases gnb --workers 0 --leave-out 0 --no-defaults"

    def run(*more):
        ran = CliRunner().invoke(main, [*command.split(), *more])
        return ran.exit_code, ran.output, (out / "results.csv").read_text()

    flows.to_csv(data, index=False)
    first = run()
    assert first[0] == 0 and "Naive Bayes" in first[1]
    assert run("--time-budget", "0") == first, "with no time to run anything, all comes from the log"
    flows[1:].to_csv(data, index=False)
    code, message, results = run("--time-budget", "0")
    assert code == 2 and "time budget" in message and results == first[2]

    ran = CliRunner().invoke(main, ["campaign", str(out / "results.csv"), "--out", str(out)])
    assert ran.exit_code == 2 and "also an input" in ran.output


def test_the_full_design_is_the_papers_grid():
    fits = Design(choose_bases(["gnb"]), {}, full=True).fits(whole=True, timed=False)
    for method, variants in (("ConfBag", 216), ("ConfBoost", 54)):
        own = [fit.arguments for fit in fits if fit.method == method]
        assert len(own) == 9
        assert sum(len(one["sizes"]) * len(one["fusions"]) for one in own) == variants


def test_each_table_takes_the_first_label_and_normal_class_that_it_has(flows):
    table = flows.rename(columns={"label": "Kind"}).replace({"Kind": {"normal": "quiet"}})
    source = read_source("flows", table, ["state?", "kind"], ["fine", "QUIET"], 100, {})
    assert source.classes[source.normal] == "quiet" and len(source.y) == 100
    assert len(source.classes) == table["Kind"].nunique(), "the row cap keeps every class"
    with pytest.raises(ConfideError, match=r"flows: .*--label"):
        read_source("flows", table, None, None, 100, {})


def test_a_base_needs_no_library_and_no_predict(flows):
    class Coin:
        def fit(self, X, y):
            self.classes_ = np.unique(y)
            return self

        def predict_proba(self, X):
            return np.tile([0.4, 0.6], (len(X), 1))

    found = campaign(flows, bases=Coin(), leave_out=1, **QUICK)
    assert found.failures.empty
    assert found.answers["robustness"][["rec_unk", "false_alarm_rate"]].eq(1).all(axis=None)


def test_awkward_columns_and_classes_give_scores_or_a_clear_error(flows):
    rng = np.random.default_rng(0)
    awkward = flows[:200].assign(constant=1, empty=np.nan, huge=rng.choice([1e308, -1e308, np.inf], 200))
    awkward.loc[0, "label"] = "unknown"
    found = campaign(awkward, bases="lda", leave_out=0, **QUICK)
    assert found.failures.empty and found.results.mcc.min() > 0.3
    with pytest.raises(ConfideError, match="at least 4 rows"):
        campaign(awkward.assign(label=["dos"] + ["normal"] * 199), bases="lda", **QUICK)


def talent_folder(folder, task="multiclass"):
    rng = np.random.default_rng(0)
    folder.mkdir()
    (folder / "info.json").write_text(json.dumps({"task_type": task}))
    for part, rows in (("train", 60), ("val", 20), ("test", 20)):
        np.save(folder / f"N_{part}.npy", rng.random((rows, 2)))
        np.save(folder / f"C_{part}.npy", rng.choice(["a", "b"], (rows, 1)).astype(object))
        np.save(folder / f"y_{part}.npy", np.resize([2, 2, 2, 1, 0], rows))
    return folder


def test_talent_folders_are_found_and_read(tmp_path, caplog):
    talent_folder(tmp_path / "iris")
    talent_folder(tmp_path / "prices", task="regression")
    tables = find_tables(tmp_path)
    assert list(tables) == ["iris"] and "regression" in caplog.text
    source = read_source("iris", tables["iris"], None, None, 1000, {})
    assert source.X.shape == (100, 3) and set(source.X["C1"]) == {"a", "b"}
    assert source.classes[source.normal] == "2" and "largest class" in caplog.text


def test_a_talent_array_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    folder = talent_folder(tmp_path / "iris")
    with open(folder / "C_val.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": (1,)})
        pickle.dump(Trap(), file)
    with pytest.raises(ConfideError, match="would run"):
        read_source("iris", folder, None, None, 1000, {})
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bases": ["svm"]}, "no base called"),
        ({"bases": [GaussianNB(), GaussianNB()]}, "name of its own"),
        ({"bases": [GaussianNB]}, "instance"),
        ({"grid": {"boosting": {"max_features": [0.5]}}}, "no 'max_features'"),
        ({"grid": {"bagging": {"sampling_ratio": [50]}}}, "at most 1"),
        ({"grid": {"bagging": {"n_base": []}}}, "whole numbers"),
        ({"grid": {"n_base": [5]}}, r"\[bagging\]"),
        ({"seeds": 0}, "seeds"),
        ({"rows": 3}, "rows"),
        ({"normal": "fine"}, "no class 'fine'"),
    ],
)
def test_mistakes_are_named(flows, options, message):
    with pytest.raises(ConfideError, match=message):
        campaign(flows, **QUICK | {"bases": "gnb"} | options)


def test_a_grid_changes_only_what_it_names():
    changed = grid.overlay(grid.read_grid({"bagging": {"max_features": 1, "perc_decisors": []}}))
    assert changed["boosting"] == grid.PAPER["boosting"]
    assert type(changed["bagging"]["max_features"][0]) is float
    assert all("perc_decisors" not in fusion for fusion in grid.fusions(changed, "bagging"))
