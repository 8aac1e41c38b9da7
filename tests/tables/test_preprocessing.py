import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from confide import ConfideError
from confide.tables.preprocessing import MISSING_RULES, Preprocessor


def test_passes_scikit_learns_checks():
    check_estimator(Preprocessor(), on_skip=None)


def test_default_matches_median_imputer_and_min_max_scaler():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(201, 6))
    X[rng.random(X.shape) < 0.2] = np.nan
    naive = make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()).fit(X[:100])
    assert np.allclose(Preprocessor().fit(X[:100]).transform(X[100:]), naive.transform(X[100:]), atol=1e-6)


def test_constant_and_empty_columns_go_and_text_becomes_flags():
    table = pd.DataFrame(
        {"same": 1, "empty": np.nan, "word": "a", "size": [2, 4, 6, 10], "proto": ["tcp", "udp", "tcp", None]}
    )
    fitted = Preprocessor(scale=False).fit(table)
    assert fitted.get_feature_names_out().tolist() == ["size", "proto=tcp", "proto=udp"]
    assert fitted.sources_.tolist() == [3, 4, 4]
    new = table.assign(proto=pd.Categorical(["udp", "icmp", None, "tcp"]), size=[np.nan, np.inf, -np.inf, 20])
    assert fitted.transform(new).tolist() == [[5, 0, 1], [10, 0, 0], [2, 0, 0], [20, 1, 0]]


def test_row_average_compares_columns_on_one_scale():
    fitted = Preprocessor("row_average", scale=False).fit([[0, 0, 100], [1, 1000, 200]])
    assert fitted.transform([[0.25, 750, np.nan]]).tolist() == [[0.25, 750, 150]]


def test_knn_takes_the_neighbours_value():
    X = np.repeat([[0.0, 10], [1, 30], [2, 99]], 5, axis=0)
    assert Preprocessor("knn", scale=False).fit(X).transform([[2, np.nan]]).tolist() == [[2, 99]]


def test_drop_learns_from_complete_rows_but_answers_every_row():
    X = np.array([[0, 0, np.nan], [2, 4, np.nan], [100, np.nan, np.nan]])
    fitted = Preprocessor("drop").fit(X)
    assert fitted.rows_to_learn(X).tolist() == [True, True, False]
    assert fitted.transform(X).tolist() == [[0, 0], [1, 1], [50, 0.5]]
    with pytest.raises(ConfideError, match="Every row has a missing cell"):
        Preprocessor("drop").fit([[1, np.nan], [np.nan, 2]])


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("missing", MISSING_RULES)
def test_extreme_numbers_stay_finite_and_distinct(missing, scale):
    table = pd.DataFrame(
        {"huge": [-1e308, 0, 1e308], "far": 2**53 + np.array([0, 1000, 2000]), "tiny": [0, 1e-300, 2e-300]}
    )
    fitted = Preprocessor(missing, scale).fit(table)
    assert fitted.transform(table).T.tolist() == [[0, 0.5, 1] if scale else [-1, 0, 1]] * 3
    assert np.isfinite(fitted.transform(table.assign(far=np.nan, tiny=1e308))).all()


def test_one_wild_cell_does_not_flatten_its_column():
    table = pd.DataFrame({"bytes": [*range(2000), 1e308]})
    assert (np.diff(Preprocessor(scale=False).fit_transform(table)[:, 0]) > 0).all()


def test_a_number_that_is_only_there_or_not_is_kept():
    fitted = Preprocessor().fit(pd.DataFrame({"flag": [1, np.nan, 1], "same": 5, "empty": np.nan}))
    assert fitted.get_feature_names_out().tolist() == ["flag=1"]
    assert fitted.transform(pd.DataFrame({"flag": [1], "same": 5, "empty": np.nan})).tolist() == [[1]]
    assert fitted.transform(pd.DataFrame({"flag": [np.nan], "same": 5, "empty": np.nan})).tolist() == [[0]]


def test_max_columns_keeps_the_marker_of_a_rare_class():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [100, 100, 6])
    X = rng.normal(size=(len(y), 60))
    X[:, :30] += 5 * (y == 0)[:, None]
    X[:, 59] += 5 * (y == 2)
    sources = Preprocessor(max_columns=5).fit(X, y).sources_
    assert len(sources) == 5 and 59 in sources


def test_a_table_with_nothing_to_learn_is_refused():
    with pytest.raises(ConfideError, match="No column varies"):
        Preprocessor().fit(pd.DataFrame({"a": [1, 1], "b": ["x", "x"]}))
