import numpy as np
import pandas as pd
import pytest

import confide
from confide.experiments.study.catalog import Recipe, choose_inducers
from confide.experiments.study.diagnosis import beyond_edges


def kinds(result):
    return {finding["kind"]: finding for finding in result.findings}


def test_a_sound_study_has_no_findings(quick, make_table):
    assert quick(make_table()).findings == []


def test_a_column_that_gives_the_answer_away_is_named(quick, make_table):
    table = make_table()
    table["cost"] = (table["label"] == "dos") * 50 + table["noise"]
    leak = kinds(quick(table))["leak"]
    assert "'cost'" in leak["title"] and leak["warning"] and leak["engine"] == "preprocessing"


def test_tiny_classes_conflicts_and_drift_are_found(quick, make_table):
    found = kinds(quick(make_table(300, (0.6, 0.38, 5 / 300, 1 / 300))))
    assert "'scan', 'worm'" in found["small_class"]["text"] and "'worm'" in found["untested_class"]["text"]
    table = make_table()
    assert "conflicts" in kinds(quick(pd.concat([table, table[:100].assign(label="dos")])))
    assert "shift" in kinds(quick(make_table(gap=4), test=make_table(gap=1, seed=1)))


def test_imbalance_is_mended_by_class_weights_on_validation_rows(quick, make_table):
    table, options = (
        make_table(1000, (0.95, 0.05), gap=1),
        {"models": "logistic", "metric": "recall", "grids": {"logistic": {}}},
    )
    plain, mended = quick(table, **options), quick(table, target=0.9, rounds=1, **options)
    assert "imbalance" in kinds(plain) and not plain.summary["remedies"]
    remedy = mended.summary["remedies"][0]
    assert (remedy["cause"], remedy["outcome"]) == ("imbalance", "kept")
    assert (
        remedy["before"]
        == plain.leaderboard["recall"][0]
        < remedy["after"]
        == mended.leaderboard["recall"][0]
    )
    assert (
        "target" in kinds(mended) and "balanced classes" in mended.summary["winner"]["members"][0]["setting"]
    )


def test_overfitting_is_mended_by_restraint(quick, make_table):
    table, options = make_table(600, gap=0.7), {"models": "tree", "grids": {"tree": {}}}
    assert "overfitting" in kinds(quick(table, **options))
    (remedy,) = quick(table, target=0.9, **options).summary["remedies"]
    assert (remedy["action"], remedy["outcome"]) == ("set min_samples_leaf=20", "kept")


def test_remedies_follow_the_grids_edge_for_a_bounded_number_of_rounds(quick, make_table, monkeypatch):
    (logistic,) = choose_inducers(["logistic"], None)
    monkeypatch.setitem(logistic.fixed, "C", 1e-9)
    options = {"models": "logistic", "grids": {"logistic": {"C": [0.1, 0.2, 0.4]}}}
    table = make_table(400, (0.75, 0.25))
    assert "C=0.4, and the next value out is 0.8" in kinds(quick(table, **options))["grid_edge"]["text"]
    remedies = quick(table, target=0.99, rounds=2, **options).summary["remedies"]
    assert [(each["round"], each["action"]) for each in remedies] == [(1, "set C=0.8"), (2, "set C=1.6")]
    assert quick(table, target=0.05, **options).summary["remedies"] == []


def test_failed_convergence_is_mended_by_more_iterations(quick, make_table, monkeypatch):
    (logistic,) = choose_inducers(["logistic"], None)
    monkeypatch.setitem(logistic.fixed, "max_iter", 1)
    options = {"models": "logistic", "grids": {"logistic": {}}}
    assert kinds(quick(make_table(), **options))["convergence"]["warning"]
    assert quick(make_table(), target=0.99, **options).summary["remedies"][0]["action"] == "set max_iter=10"


@pytest.mark.parametrize(
    ("values", "best", "beyond"),
    [([3, 6, 9], 9, 14), ([3, 6, 9], 6, None), ([1, 3, 9], 1, None), ([2, 4, 6, None], 6, None),
     ([0.4, 0.7, 1.0], 1.0, None), ([0.3, 0.6, 0.9], 0.9, 1.0), ([5, 9], 9, None)],
)  # fmt: skip
def test_the_next_value_beyond_an_edge(values, best, beyond):
    (tree,) = choose_inducers(["tree"], {"tree": {"max_features": values}})
    assert beyond_edges(Recipe(tree, {"max_features": best})).get("max_features") == beyond


def test_each_class_gets_a_winner_of_its_own(quick, make_table, tmp_path):
    table = make_table(300, (0.5, 0.3, 0.2), gap=3)
    result = quick(table, tmp_path, per_class=True)
    assert [each["class"] for each in result.summary["per_class"]] == ["dos", "normal", "scan"]
    scan = result.summary["per_class"][2]
    assert scan["test"]["majority"] == {"class": "not scan", "accuracy": 0.8} and scan["test"]["mcc"] > 0.8
    predicted = confide.load(tmp_path / scan["file"]).predict(table)
    assert np.mean((predicted == "scan") == (table["label"] == "scan")) > 0.95
    assert "Each class against the rest" in (tmp_path / "report.html").read_text()
    quick(table, tmp_path)
    assert not (tmp_path / scan["file"]).exists()
