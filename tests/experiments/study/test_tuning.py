import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from confide import ConfideError
from confide.experiments.study.catalog import INDUCERS, Recipe, choose_inducers
from confide.experiments.study.problem import Problem
from confide.experiments.study.rows import split_rows
from confide.experiments.study.settings import Settings

GRID = {"max_depth": [1, 2, 4, 8], "min_samples_leaf": [1, 10, 30]}


@pytest.mark.parametrize(("metric", "scoring"), [("accuracy", "accuracy"), ("recall", "recall_macro")])
def test_the_full_grid_chooses_as_grid_search_does(quick, make_table, metric, scoring):
    table = make_table(450, (0.8, 0.2), gap=1).drop(columns=["proto", "noise", "rate"])
    (race,) = quick(table, models="tree", grids={"tree": GRID}, full_grid=True, metric=metric).summary[
        "tuning"
    ]
    rows = split_rows(table, Settings(label="label"))
    folds = [(fold.learn, fold.held) for fold in rows.folds]
    plain = GridSearchCV(DecisionTreeClassifier(), [GRID, {}], scoring=scoring, cv=folds).fit(rows.X, rows.y)
    assert race["tried"] == 13 and race["tuned_score"] == pytest.approx(plain.best_score_)
    assert race["defaults_score"] == pytest.approx(plain.cv_results_["mean_test_score"][-1])


def test_a_race_finds_as_good_a_model_from_a_quarter_of_the_rows(quick, make_table, ran):
    def run(**options):
        ran.clear()
        result = quick(make_table(3500), models="tree", grids={"tree": GRID}, **options)
        return result.leaderboard["mcc"][0], sum(
            t.arguments["rows"] for t, _, _ in ran if t.name.startswith("Decision")
        )

    (raced, raced_rows), (full, full_rows) = run(), run(full_grid=True)
    assert raced > full - 0.02 and raced_rows < full_rows / 4


def test_defaults_are_kept_when_they_score_better_and_a_bad_point_is_listed(quick, make_table, tmp_path):
    (tmp_path / "grids.toml").write_text("[logistic]\nC = [1e-9, 1e-8, -1]\n", encoding="utf-8-sig")
    result = quick(make_table(), models="logistic", grids=tmp_path / "grids.toml")
    assert (
        result.summary["tuning"][0]["params"] == {} and result.summary["winner"]["members"][0]["params"] == {}
    )
    (failure,) = result.summary["failures"]
    assert failure["name"] == "Logistic regression with C=-1" and "'C' parameter" in failure["reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[forest]\nx = [1]", "no model 'forest'"),
        ("[tree]\ndepth = [1]", "no parameter 'depth'"),
        ("[tree]\nmax_depth = []", "0 points"),
        ("tree = 3", "must be a table"),
        ("[tree\n", "not a TOML file"),
        (f"[tree]\nmax_depth = {list(range(200))}\nmin_samples_leaf = {list(range(200))}", "40,000 points"),
    ],
    ids=range(6),
)
def test_a_faulty_grid_is_refused_before_any_work(tmp_path, text, cause):
    (tmp_path / "grids.toml").write_text(text)
    with pytest.raises(ConfideError, match=cause):
        choose_inducers(None, tmp_path / "grids.toml")


def test_toml_spells_no_limit_as_none():
    (tree,) = choose_inducers(["tree"], {"tree": {"max_depth": [3, "None"]}})
    assert tree.candidates() == [{}, {"max_depth": 3}]


def test_only_models_that_measure_distances_are_scaled(make_table):
    settings = Settings(label="label")
    assert Problem(split_rows(make_table(), settings), settings).final.table.data.X.max() > 2
    scaled = [i.name for i in INDUCERS[:5] if "minmaxscaler" in Recipe(i, {}, True).build(0).get_params()]
    assert scaled == ["knn", "logistic", "svm"]
