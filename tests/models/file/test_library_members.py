"""Every library model on the fixed lists gives the same output after a round trip."""

import re
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import (
    calibration,
    compose,
    ensemble,
    feature_selection,
    linear_model,
    model_selection,
    multiclass,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from xgboost import XGBClassifier, XGBRFClassifier

from confide.models.file import describe, load, save
from confide.models.file.known_types import CALLABLES, CLASSES, TRAINING_ROWS

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X = RNG.random((90, 4))
Y = (X[:, 0] * 2 + X[:, 1] + RNG.random(90) * 0.5).argsort().argsort() // 30
NEW = RNG.random((30, 4))


def find(name):
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(module), attribute)


def output(model, rows):
    methods = ("predict_proba", "decision_function", "predict", "transform", "score_samples")
    found = next(getattr(model, name) for name in methods if hasattr(model, name))(rows)
    return found.toarray() if sparse.issparse(found) else found


def assert_survives(model, rows, path):
    save(model, path)
    # Twice, since a loaded model must save as well as a fitted one.
    save(load(path), path)
    np.testing.assert_array_equal(output(load(path), rows), output(model, rows))


# These are parts of other models, or need particular settings or data, and so are tested within others.
NOT_ALONE = re.compile(
    r"Isotonic|Label\w+er$|(OneHot|Ordinal)Encoder|KernelCenterer|PyODKernelPCA|MAD|RandomProjection|SelfTraining"
    r"|cluster.HDBSCAN|LocalOutlier|NearestNeighbors|covariance|Regressor|LinearRegression|\._"
)


def stands_alone(name):
    try:
        return not NOT_ALONE.search(name) and hasattr(find(name)(), "fit")
    except (TypeError, ValueError):
        return False


@pytest.fixture(autouse=True)
def uncompiled_pyod(monkeypatch):
    """PyOD compiles its kernels anew in every process, which takes far longer than these few rows do."""
    for name in ("models.abod", "models.hbos", "models.qmcd", "models.rod", "utils.stat_models"):
        module = import_module(f"pyod.{name}")
        for attribute, kernel in vars(module).items():
            if hasattr(kernel, "py_func"):
                monkeypatch.setattr(module, attribute, kernel.py_func)


def small(model):
    cheap = {"n_estimators": 4, "max_iter": 5, "Cs": 2, "n_restarts_optimizer": 0, "n_quantiles": 10}
    return model.set_params(**{name: value for name, value in cheap.items() if name in model.get_params()})


with warnings.catch_warnings(action="ignore"):
    ESTIMATORS = [
        name for name in sorted(CLASSES) if name.startswith(("sklearn", "pyod")) and stands_alone(name)
    ]


def test_every_listed_name_exists():
    assert all(callable(find(name)) for name in CLASSES | CALLABLES)
    assert {name for name in TRAINING_ROWS if not name.startswith("confide.")} <= CLASSES


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_listed_estimator_survives_and_owns_up_to_training_rows(name, tmp_path):
    model = small(find(name)())
    model.fit(X, None if name.startswith("pyod") else Y)
    assert_survives(model, NEW, tmp_path / "m.confide")
    if keeps_a_row(vars(model)):
        assert describe(tmp_path / "m.confide").holds_training_rows


def keeps_a_row(item):
    if isinstance(item, np.ndarray) and item.dtype.kind == "f":
        return item.shape[-1:] == (4,) and np.isclose(item.reshape(-1, 1, 4), X).all(axis=2).any()
    if hasattr(item, "get_params"):
        item = vars(item)
    parts = item.values() if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
    return any(map(keeps_a_row, parts))


LINEAR = linear_model.LogisticRegression()
MEMBERS = [("bayes", GaussianNB()), ("items", tree.DecisionTreeClassifier())]
BOOST = {"n_estimators": 4, "n_jobs": 1}
LIGHT = {**BOOST, "verbose": -1, "min_child_samples": 3}

CONFIGURED = [
    tree.DecisionTreeClassifier(ccp_alpha=0.01, max_leaf_nodes=9),
    ensemble.GradientBoostingClassifier(n_estimators=3, init="zero", subsample=0.5),
    ensemble.VotingClassifier([*MEMBERS, ("gone", "drop")], voting="soft"),
    ensemble.StackingClassifier(MEMBERS, ensemble.RandomForestClassifier(3), cv=2),
    ensemble.BaggingClassifier(make_pipeline(preprocessing.MinMaxScaler(), svm.SVC()), 3),
    svm.SVC(kernel="poly", probability=True),
    linear_model.SGDClassifier(loss="log_loss"),
    linear_model.SGDClassifier(loss="modified_huber"),
    neighbors.KNeighborsClassifier(algorithm="brute"),
    neighbors.KNeighborsClassifier(algorithm="ball_tree", p=3, weights="distance"),
    neighbors.KNeighborsClassifier(algorithm="ball_tree", metric="seuclidean", metric_params={"V": X.var(0)}),
    calibration.CalibratedClassifierCV(GaussianNB(), method="isotonic", cv=2),
    calibration.CalibratedClassifierCV(GaussianNB(), cv=2, method="temperature"),
    model_selection.GridSearchCV(LINEAR, {"C": [1, 2]}, cv=model_selection.KFold(2)),
    model_selection.GridSearchCV(LINEAR, {"C": [1, 2]}, cv=2, scoring="matthews_corrcoef"),
    multiclass.OneVsRestClassifier(LINEAR),
    make_pipeline(feature_selection.RFE(LINEAR), feature_selection.SelectFromModel(LINEAR), LINEAR),
    make_pipeline(FrozenEstimator(preprocessing.StandardScaler().fit(X)), LINEAR),
    make_pipeline(make_union(preprocessing.FunctionTransformer(np.log1p), preprocessing.Binarizer()), LINEAR),
    XGBClassifier(**BOOST),
    XGBClassifier(**BOOST, tree_method="exact", gamma=2),
    XGBClassifier(**BOOST, grow_policy="lossguide", max_leaves=5),
    XGBClassifier(**BOOST, booster="dart", rate_drop=0.3),
    XGBClassifier(**BOOST, booster="gblinear"),
    XGBRFClassifier(**BOOST),
    LGBMClassifier(**LIGHT),
    LGBMClassifier(**{**LIGHT, "min_child_samples": 100}),
    LGBMClassifier(**LIGHT, boosting_type="rf", subsample=0.5, subsample_freq=1),
]


@pytest.mark.parametrize("labels", [Y, Y.clip(0, 1)], ids=["three classes", "two classes"])
@pytest.mark.parametrize("model", CONFIGURED, ids=lambda model: type(model).__name__)
def test_configured_models_survive(model, labels, tmp_path):
    assert is_classifier(model)
    assert_survives(clone(model).fit(X, labels), NEW, tmp_path / "m.confide")


@pytest.mark.parametrize(
    "model", [svm.SVC(probability=True), svm.OneClassSVM(), neighbors.KNeighborsClassifier()], ids=repr
)
def test_models_of_sparse_rows_survive(model, tmp_path):
    rows = sparse.csr_array(np.where(X > 0.3, X, 0))
    assert_survives(clone(model).fit(rows, Y), rows, tmp_path / "m.confide")


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(**BOOST, enable_categorical=True, max_cat_to_onehot=1),
        LGBMClassifier(**LIGHT, min_data_per_group=1, cat_smooth=1),
        ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=2),
        make_pipeline(
            compose.make_column_transformer(
                (preprocessing.OneHotEncoder(), compose.make_column_selector(dtype_include="category")),
                (preprocessing.StandardScaler(), pd.Index(["größe=1"])),
            ),
            tree.DecisionTreeClassifier(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_of_frames_with_categories_and_gaps_survive(model, tmp_path):
    frame = pd.DataFrame(
        {
            "protocol": pd.Categorical(np.array(["tcp", "udp", "icmp"])[Y]),
            "port": pd.Categorical((X[:, 1] * 5).astype(int)),
            "größe=1": np.where(X[:, 2] > 0.8, np.nan, X[:, 0]),
        }
    )
    assert_survives(clone(model).fit(frame, (Y + (X[:, 1] > 0.6)) % 3), frame, tmp_path / "m.confide")


@pytest.mark.parametrize(
    "model",
    [
        model_selection.TunedThresholdClassifierCV(LINEAR, cv=2, thresholds=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3, early_stopping=True, scoring="accuracy"),
        XGBClassifier(**BOOST, objective="reg:logistic"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_of_two_classes_survive(model, tmp_path):
    assert_survives(clone(model).fit(X, Y.clip(0, 1)), NEW, tmp_path / "m.confide")


def test_xgboost_keeps_its_number_of_threads(tmp_path):
    save(XGBClassifier(**BOOST).fit(X, Y), tmp_path / "m.confide")
    assert '"nthread":"1"' in load(tmp_path / "m.confide").get_booster().save_config()


def test_early_stopping_survives(tmp_path):
    watched = [(NEW, np.arange(30) % 3)]
    xgboost = XGBClassifier(n_jobs=1, early_stopping_rounds=2).fit(X, Y, eval_set=watched, verbose=False)
    lightgbm = LGBMClassifier(**LIGHT, early_stopping_round=1).fit(X, Y, eval_set=watched)
    for model in (xgboost, lightgbm):
        assert_survives(model, NEW, tmp_path / "m.confide")
