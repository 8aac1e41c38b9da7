"""Whatever confide builds, saves; whatever saves, loads, and predicts the same."""

import datetime
import decimal
import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pyod.models.iforest import IForest
from pyod.models.pca import PCA
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from xgboost import XGBClassifier

from confide import (
    ConfideError,
    ConfidenceBagging,
    ConfidenceBoosting,
    DecisionTree,
    LogitBoost,
    OpenSetClassifier,
)
from confide.ensembles.member import Member
from confide.ensembles.open_set import AnomalyDetector
from confide.ensembles.stacking import Stack
from confide.ensembles.voting import Vote
from confide.models.file import UntrustedTypeError, describe, load, save
from confide.models.training import fit_table
from confide.tables.preprocessing import Preprocessor
from confide.tables.synthetic import network_flows

FLOWS = network_flows(900, 0)
X, Y = FLOWS.drop(columns="label"), FLOWS["label"]
FEW = {"n_base": 3, "random_state": 0}


def prepared(model, **settings):
    return make_pipeline(Preprocessor(**settings), model)


MEMBERS = [Member(GaussianNB()), Member(XGBClassifier(n_estimators=2, n_jobs=1))]
MODELS = {
    "tree": (DecisionTree(random_state=0), False),
    "logitboost": (LogitBoost(5), False),
    "boosting": (ConfidenceBoosting(random_state=np.random.RandomState(0)), False),
    "bagging": (ConfidenceBagging(**FEW, n_decisors=2, weighted=True, confidence="entropy"), False),
    "mixed bases": (
        prepared(ConfidenceBagging(clf=[LinearDiscriminantAnalysis(), LogitBoost(3)], **FEW)),
        False,
    ),
    "detectors": (prepared(ConfidenceBoosting(clf=[PCA(3), IForest(n_estimators=3)], **FEW)), False),
    "k-NN base": (prepared(ConfidenceBoosting(clf=KNeighborsClassifier(), **FEW)), True),
    "open set": (OpenSetClassifier("normal", 0.05, random_state=0), True),
    "anomalies": (AnomalyDetector(false_alarm_rate=0.05, random_state=0), True),
    "bagged SVMs": (prepared(BaggingClassifier(Member(SVC()), 2, random_state=0)), True),
    "vote": (prepared(Vote(MEMBERS, "majority")), False),
    "vote after k-NN imputation": (prepared(Vote(MEMBERS[:1]), missing="knn"), True),
    "stack": (prepared(Stack(MEMBERS, RandomForestClassifier(3))), False),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_the_same_and_says_whether_it_holds_rows(name, tmp_path):
    template, holds_rows = MODELS[name]
    save(template, tmp_path / "unfitted.confide")
    assert not describe(tmp_path / "unfitted.confide").holds_training_rows
    model = clone(load(tmp_path / "unfitted.confide")).fit(X[:600], Y[:600])
    model.predict(X)  # fills its caches
    save(model, tmp_path / "m.confide")
    loaded = load(tmp_path / "m.confide")
    for method in ("predict", "predict_proba", "alarm_score"):
        if hasattr(model, method):
            np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X), strict=True)
    assert describe(tmp_path / "m.confide").holds_training_rows == holds_rows


def test_one_seed_gives_one_file_which_loads_without_optional_libraries(tmp_path):
    paths = [tmp_path / "first.confide", tmp_path / "second.confide"]
    for path in paths:
        save(fit_table(FLOWS, "label", seed=3), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    code = """if True:
        import sys
        from confide.models.file import describe, load
        print(describe(sys.argv[1]).model_type, {"numba", "pandas", "sklearn"} & set(sys.modules))
        print(type(load(sys.argv[1])).__name__, {"lightgbm", "pyod", "skops", "xgboost"} & set(sys.modules))
    """
    printed = subprocess.run(
        [sys.executable, "-c", code, paths[0]], capture_output=True, text=True, check=True
    )
    assert printed.stdout.splitlines() == ["confide.models.table_model.TableModel set()", "TableModel set()"]


def test_the_default_model_is_under_a_fifth_of_a_pickled_forest(tmp_path):
    rows = Preprocessor().fit_transform(X)
    save(ConfidenceBoosting(random_state=0).fit(rows, Y), tmp_path / "m.confide")
    forest = pickle.dumps(RandomForestClassifier(random_state=0).fit(rows, Y))
    assert (tmp_path / "m.confide").stat().st_size < len(forest) / 5


RECORDS = np.ones(3, np.dtype([("flag", "?"), ("size", "f8")], align=True))
VALUES = [
    *(None, True, 2**100, -0.0, float("nan"), float("-inf"), "größe \ud800\0", b"\0\xff"),
    *([1, (2, [])], {"entry": 0}, {1: "a", (2, 3): None}, {3, "a"}, range(5), slice(1, None)),
    *(np.float32(0.1), np.float64("nan"), np.uint64(2**64 - 1), np.True_, np.datetime64("2024-01-02")),
    *(np.dtype("f4"), np.float32, np.log1p, datetime.date(2024, 1, 2), decimal.Decimal("1.10")),
    *(np.array(1.5), np.empty((0, 3)), np.arange(6).reshape(2, 3).T, np.arange(9)[::2], RECORDS, RECORDS[:0]),
    *(np.array(["a", "größe"]), np.array([["a", None], [1, (2,)]], object), np.array([1], "M8[ns]")),
    *(pd.Timestamp("2024-01-02 03:04:05.5"), datetime.datetime(2024, 1, 2, 3), pd.Interval(0.5, 2.0)),
    *(pd.Index(["a", "b"], name="column"), pd.Index([3, 1])),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_plain_values_keep_their_type(value, tmp_path):
    save([value], tmp_path / "m.confide")
    (loaded,) = load(tmp_path / "m.confide")
    assert type(loaded) is type(value) and (
        loaded == value if type(value) is set else repr(loaded) == repr(value)
    )
    if isinstance(value, np.ndarray):
        assert (
            loaded.dtype == value.dtype
            and loaded.flags.writeable
            and np.isfortran(loaded) == np.isfortran(value)
        )


def test_variable_width_text_keeps_its_values(tmp_path):
    save(np.array(["a", "größe"], "T"), tmp_path / "m.confide")
    assert load(tmp_path / "m.confide").tolist() == ["a", "größe"]


def test_a_shared_part_is_stored_once(tmp_path):
    part = GaussianNB()
    save([part, part], tmp_path / "m.confide")
    first, second = load(tmp_path / "m.confide")
    assert first is second and describe(tmp_path / "m.confide").types == {"sklearn.naive_bayes.GaussianNB": 1}


class OwnBayes(GaussianNB):
    pass


@dataclass(frozen=True, slots=True)
class OwnSettings:
    depth: int


def own_confidence(proba):
    return proba[:, 0]


@pytest.mark.parametrize(
    ("settings", "own"), [({"clf": OwnBayes()}, OwnBayes), ({"confidence": own_confidence}, own_confidence)]
)
def test_the_users_own_code_needs_trust_to_save_and_to_load(settings, own, tmp_path):
    model, path = (
        prepared(ConfidenceBagging(**FEW, weighted=True, **settings)).fit(X, Y),
        tmp_path / "m.confide",
    )
    with pytest.raises(UntrustedTypeError, match=f"{own.__name__}.*trust="):
        save(model, path)
    assert not path.exists()
    save(model, path, trust=[own])
    assert [name.rpartition(".")[2] for name in describe(path).untrusted] == [own.__name__]
    with pytest.raises(UntrustedTypeError, match=own.__name__):
        load(path)
    np.testing.assert_array_equal(load(path, trust=[own]).predict_proba(X), model.predict_proba(X))


def test_a_trusted_class_may_have_slots(tmp_path):
    save(OwnSettings(3), tmp_path / "m.confide", trust=[OwnSettings])
    assert load(tmp_path / "m.confide", trust=[OwnSettings]) == OwnSettings(3)


def holding_itself():
    model = GaussianNB()
    model.priors = model
    return model


@pytest.mark.parametrize(
    ("model", "trust", "cause"),
    [
        (FunctionTransformer(lambda rows: rows), (), "lambda"),
        (holding_itself(), (), "refers to itself"),
        (pd.DataFrame(), (), "DataFrame"),
        (complex(1, 2), [complex], "more than its attributes"),
        (KNeighborsClassifier(5).fit([[0], [1]], [0, 1]), (), "more neighbours"),
        (OwnBayes(), ["OwnBayes"], "classes and functions themselves"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(model, trust, cause, tmp_path):
    with pytest.raises(ConfideError, match=cause):
        save(model, tmp_path / "m.confide", trust=trust)
    assert list(tmp_path.iterdir()) == []


def test_another_version_of_a_library_is_announced(forge, caplog):
    forgery = forge(GaussianNB())
    forgery.header["libraries"]["sklearn"] = "0.1"
    load(forgery.write())
    assert "saved with sklearn '0.1'" in caplog.text
