"""Values that float32 would take for one must still tell the classes apart, in every model."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from confide import (
    AnomalyDetector,
    ConfidenceBagging,
    ConfidenceBoosting,
    DecisionTree,
    LogitBoost,
    OpenSetClassifier,
    fit_table,
    load,
    save,
)
from confide.tables.encoding import ColumnEncoder
from confide.tables.precision import Ruler

STEPS = np.random.default_rng(0).integers(0, 40, 3000)
LABELS = np.where(STEPS < 30, "normal", "attack")
HAS_GAP = np.arange(len(STEPS)) % 50 == 0
COLUMNS = {
    "counter": 10**12 + STEPS,
    "past a double": 2**62 + STEPS,
    "unsigned": np.uint64(2**64 - 50) + STEPS.astype(np.uint64),
    "with a sentinel": np.where(STEPS == 0, -1, 2**62 + STEPS),
    "two clusters": np.where(STEPS < 20, 2**30, 2**50) + STEPS,
    "position": 45.123456 + STEPS * 1e-9,
    "huge": 1e306 * STEPS,
    "both signs": 4e306 * (STEPS - 20) * 2,
    "tiny": 10.0 ** (STEPS * 5 - 300),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("model", [DecisionTree(), LogitBoost(10), ConfidenceBoosting(n_base=8)], ids=repr)
def test_blurred_values_tell_classes_apart(model, name):
    for X in (COLUMNS[name][:, None], pd.DataFrame({"x": COLUMNS[name], "text": "a"})):
        assert model.fit(X, LABELS).predict(X).tolist() == LABELS.tolist()
        assert [model.predict(X[row : row + 1])[0] for row in range(10)] == LABELS[:10].tolist()


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("base", [None, "dt"])
def test_they_do_so_from_a_file_and_after_saving(tmp_path, name, base):
    pd.DataFrame({"x": COLUMNS[name], "label": LABELS}).to_parquet(tmp_path / "data.parquet")
    save(
        fit_table(tmp_path / "data.parquet", "label", keep="x", base=base, method="single"),
        tmp_path / "m.confide",
    )
    assert load(tmp_path / "m.confide").predict(tmp_path / "data.parquet").tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    "make",
    [
        lambda cells: pd.DataFrame({"x": pd.array(cells, "Int64")}),
        lambda cells: pl.DataFrame({"x": cells}),
        lambda cells: np.array(cells, object)[:, None],
        lambda cells: pd.DataFrame({"x": [str(cell or "?") for cell in cells]}),
    ],
)
def test_a_missing_cell_does_not_round_long_integers(make, tmp_path):
    cells = [None if gap else 2**62 + step for gap, step in zip(HAS_GAP, STEPS.tolist(), strict=True)]
    X = make(cells)
    assert (DecisionTree().fit(X, LABELS).predict(X) == LABELS)[~HAS_GAP].all()
    pl.DataFrame({"x": cells, "label": LABELS}).write_csv(tmp_path / "data.csv")
    assert (fit_table(tmp_path / "data.csv", "label").predict(tmp_path / "data.csv") == LABELS)[
        ~HAS_GAP
    ].all()


def test_a_rare_neighbour_of_a_constant_is_found():
    X = np.full((50_000, 1), 2**30)
    X[:3] += 1
    assert DecisionTree().fit(X, X[:, 0] % 2).predict(X[:5]).tolist() == [1, 1, 1, 0, 0]


def test_each_learner_keeps_the_rulers_of_its_own_columns():
    X = pd.DataFrame({name: COLUMNS[name] for name in ("counter", "past a double", "tiny")})
    model = ConfidenceBagging(n_base=4, max_features=0.4, random_state=0).fit(X, LABELS)
    for tree, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        assert (model.classes_[tree.predict(X.iloc[:, columns].to_numpy())] == LABELS).all()


@pytest.mark.parametrize(("start", "step"), [(2**62, 1), (10**12, 1), (45.123456, 1e-9)])
@pytest.mark.parametrize("model", [OpenSetClassifier(), AnomalyDetector()], ids=repr)
def test_alarms_are_raised_and_explained_in_the_columns_own_units(model, start, step):
    noise = np.random.default_rng(1).normal(size=len(STEPS))
    model.set_params(random_state=0).fit(pd.DataFrame({"x": start + step * STEPS, "noise": noise}))
    rows = pd.DataFrame({"x": [start + step * 20, start + step * 400], "noise": 0.0})
    assert model.verdicts(rows)["alarm"].tolist() == [False, True]
    reason = model.explain(rows[1:])[0][0]
    assert (reason.value, reason.low, reason.high) == (start + step * 400, start, start + step * 39)
    assert len(set(re.findall(r"[\d.]+", str(reason)))) == 3


def test_ordinary_columns_and_rounding_noise_get_no_ruler():
    rng = np.random.default_rng(0)
    columns = {
        "measured": rng.normal(size=5000),
        "bytes": rng.lognormal(10, 5, 5000).astype(np.int64),
        "sums": rng.integers(9, size=5000) * 0.1 + rng.integers(9, size=5000) * 0.1,
        "sentinel": np.where(rng.random(5000) < 0.5, 1e308, 3.0),
        "port": 443,
    }
    assert ColumnEncoder.of(pd.DataFrame(columns)).rulers == {}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_ruler_rises_and_can_be_read_back(name):
    values = np.unique(COLUMNS[name])
    ruler = Ruler.of(values[::2])
    assert (np.diff(ruler.codes(values)) > 0).all()
    np.testing.assert_allclose(
        ruler.values(ruler.codes(values)).astype(float), values.astype(float), 1e-9, atol=bool(ruler.origin)
    )
