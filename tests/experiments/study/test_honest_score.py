"""Nothing is chosen on test rows, and the score is shown beside what flatters it."""

import numpy as np
import pandas as pd
import pytest

import confide
from confide import ConfideError
from confide.experiments.study import search
from confide.experiments.study.problem import Problem
from confide.experiments.study.rows import split_rows
from confide.experiments.study.settings import Settings

# Models that memorise, so that any row on both sides of a split would show.
MEMORISERS = {"models": "tree,knn,adaboost", "grids": {"tree": {}, "knn": {"n_neighbors": 1}, "adaboost": {}}}


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    from confide.experiments.study.catalog import INDUCERS

    adaboost = next(inducer for inducer in INDUCERS if inducer.name == "adaboost")
    monkeypatch.setitem(adaboost.fixed, "n_estimators", 3)


def test_shuffled_labels_score_near_zero(quick, make_table):
    table = make_table(3000)
    table["label"] = np.random.default_rng(0).permutation(table["label"].tolist())
    result = quick(table, test_share=0.8, **MEMORISERS)
    assert abs(result.mcc) < 0.06  # three standard errors on 2,400 rows
    assert (
        result.leaderboard["mcc"].max() < 0.15
    )  # nor do the votes or the stack validate on what they learned
    assert "chance" in [finding["kind"] for finding in result.findings]


def test_the_test_rows_change_no_choice(quick, make_table):
    train, test = make_table(200), make_table(100, seed=1)
    spoiled = test.assign(label=test["label"].to_numpy()[::-1], size=test["size"] * 1000)
    options = {"models": "naive_bayes,knn", "grids": {"knn": {"n_neighbors": [1, 9]}}, "target": 0.99}
    first, second = quick(train, test=test, **options), quick(train, test=spoiled, **options)
    assert first.mcc > second.mcc + 0.3
    assert first.leaderboard[["name", "mcc"]].equals(second.leaderboard[["name", "mcc"]])
    assert np.array_equal(first.model.predict_proba(test), second.model.predict_proba(test))


@pytest.mark.parametrize(
    "name", ["Stack of family winners", "Bagging: unanimous vote", "Bagging: weighted vote"]
)
def test_a_combined_winner_is_saved_as_it_was_scored(quick, make_table, monkeypatch, tmp_path, name):
    refit = search.refit_winner
    monkeypatch.setattr(
        search, "refit_winner", lambda b, all, c: refit(b, [*(e for e in all if e.name == name), *all], c)
    )
    train, test = make_table(150, (0.5, 0.3, 0.2)), make_table(100, (0.5, 0.3, 0.2), seed=1)
    monkeypatch.setattr("confide.experiments.study.result.StudyResult.write_reports", lambda *_: None)
    result = quick(train, tmp_path, test=test, **MEMORISERS)
    predicted = confide.load(tmp_path / "best.confide").predict(test)
    assert result.winner == name and result.mcc > 0.5
    assert (
        confide.metrics.score(test["label"], predicted).confusion.tolist()
        == result.summary["test"]["confusion"]
    )


def test_preprocessing_is_fitted_on_each_folds_training_rows(make_table):
    settings = Settings(label="label")
    rows = split_rows(make_table(), settings)
    problem = Problem(rows, settings)
    for number, fold in enumerate(rows.folds):
        assert not set(fold.learn) & set(fold.held)
        assert problem.fold(number, 1).preprocessor.median_[0] == pytest.approx(
            rows.X["size"].iloc[fold.learn].median()
        )


def test_repeats_are_scored_apart(quick, make_table):
    train = make_table(200, gap=0)
    result = quick(
        train,
        test=pd.concat([train[:150], make_table(200, gap=0, seed=1)]),
        models="tree",
        grids={"tree": {}},
    )
    assert result.summary["test"]["unseen"]["rows"] == 200
    assert result.mcc > 0.3 and abs(result.summary["test"]["unseen"]["mcc"]) < 0.2
    assert result.findings[0]["title"] == "43% of the test rows repeat a training row"


def test_groups_and_times_split_the_test_and_the_folds_and_are_no_features(make_table):
    table = make_table().assign(site=lambda t: np.arange(len(t)) % 12)
    table["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        np.random.default_rng(0).permutation(300), "h"
    )
    grouped = split_rows(table, Settings(label="label", group="site"))
    site = table["site"][grouped.X.index].to_numpy()
    assert "site" not in grouped.X and not set(site) & set(table["site"][grouped.X_test.index])
    assert all(not set(site[fold.learn]) & set(site[fold.held]) for fold in grouped.folds)
    timed = split_rows(table, Settings(label="label", time="WHEN"))
    when = table["when"][timed.X.index].to_numpy()
    assert when.max() < table["when"][timed.X_test.index].min()
    assert all(when[fold.learn].max() < when[fold.held].min() for fold in timed.folds)


def test_in_time_order_the_stack_learns_only_from_earlier_folds(quick, make_table, ran):
    quick(make_table(200).assign(step=lambda t: np.arange(len(t))), time="step", **MEMORISERS)
    learned = [t.arguments["rows"] for t, _, _ in ran if t.name.startswith("Stack") and t.keep]
    assert learned == [40, 80]


def test_test_labels_match_training_however_spelled_and_new_ones_count_as_errors(quick, make_table):
    test = make_table(100, (0.5, 0.3, 0.2), gap=6, seed=1)
    result = quick(make_table(gap=6), test=test.assign(label=test["label"].str.upper()))
    assert result.summary["data"]["classes"] == ["dos", "normal", "SCAN"]
    assert result.summary["test"]["accuracy"] == 0.8
    assert result.summary["test"]["majority"] == {"class": "normal", "accuracy": 0.5}
    assert "new_class" in [finding["kind"] for finding in result.findings]
    with pytest.raises(ConfideError, match="test table: There is no column 'label'"):
        quick(make_table(), test=test.drop(columns="label"))
