"""Files with true checksums and false contents: none runs code, and none reaches compiled code unchecked."""

import json
import os
import random
import sys
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from pyod.models.hbos import HBOS
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, StackingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from confide import ConfideError, ConfidenceBoosting, DecisionTree, LogitBoost, OpenSetClassifier
from confide.models.file import UntrustedTypeError, describe, load
from confide.models.file.archive import Contents, write_archive
from confide.models.file.catalog import Catalog
from confide.models.file.packing import pack

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).random((120, 3))
Y = (X[:, 0] + X[:, 1] * X[:, 2]).argsort().argsort() // 40
FRAME = pd.DataFrame(
    {"kind": pd.Categorical(np.array([*"abcdef"])[Y * 2 + (X[:, 2] > 0.5)]), "size": X[:, 1]}
)
SPARSE = sparse.csr_array(X)

MODELS = {
    "ensemble": (
        ConfidenceBoosting(clf=DecisionTree(max_depth=3), n_base=3, n_decisors=2, random_state=0),
        FRAME,
    ),
    "own tree": (DecisionTree(random_state=0), X),
    "logitboost": (LogitBoost(2), X),
    "open set": (OpenSetClassifier(0, 0.2, clf=DecisionTree(), random_state=0), X),
    "tree": (DecisionTreeClassifier(random_state=0), X),
    "booster": (GradientBoostingClassifier(n_estimators=1, random_state=0), X),
    "histogram": (HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=2, random_state=0), FRAME),
    "svm": (SVC(probability=True, random_state=0), X),
    "sparse svm": (SVC(probability=True, random_state=0), SPARSE),
    "brute knn": (KNeighborsClassifier(algorithm="brute"), X),
    "tree knn": (KNeighborsClassifier(algorithm="kd_tree"), X),
    "k-means": (KMeans(2, random_state=0), X),
    "stack": (StackingClassifier([("bayes", GaussianNB())], cv=2), X),
    "xgboost": (XGBClassifier(n_estimators=1, n_jobs=1, enable_categorical=True, max_cat_to_onehot=1), FRAME),
    "lightgbm": (
        LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1, min_child_samples=2, min_data_per_group=1),
        FRAME,
    ),
}


@cache
def contents_of(name):
    model, rows = MODELS[name]
    return pack(model.fit(rows, Y), Catalog())


def set_first(array, value):
    array.flat[0] = value


def learner(forgery):
    return forgery.state("Booster")["learner"]["dict"]


def booster_model(forgery):
    return learner(forgery)["gradient_booster"]["dict"]["model"]["dict"]


FORGERIES = {
    "our child past the end": (
        "ensemble",
        lambda f: set_first(f.array("Forest", "children"), 10**6),
        "damaged",
    ),
    "our cache preset": ("ensemble", lambda f: f.state("ConfidenceBoosting").update(_cache=1), "cache"),
    "our field left out": ("ensemble", lambda f: f.state("TreeLearners").pop("encoder"), "lacks a field"),
    "our forest with no state": (
        "own tree",
        lambda f: f.entries[f.place("Forest")].update(state=None),
        "damaged",
    ),
    "a child past the end": (
        "tree",
        lambda f: set_first(f.records("left_child")["left_child"], 999),
        "no tree",
    ),
    "a loop": ("tree", lambda f: set_first(f.records("left_child")["right_child"], 0), "no tree"),
    "a feature past the end": ("tree", lambda f: set_first(f.records("feature")["feature"], 3), "feature"),
    "a narrower model": ("tree", lambda f: f.state("Classifier").update(n_features_in_=1), "does not match"),
    "no check of width": ("tree", lambda f: f.state("Classifier").pop("n_features_in_"), "n_features_in_"),
    "a bare tree": ("tree", lambda f: f.table.update(model={"entry": f.place(".Tree")}), "outside the model"),
    "a replaced method": ("tree", lambda f: f.state("Classifier").update(_validate_X_predict=0), "overrides"),
    "a raw address": ("tree", lambda f: f.state("Classifier").update(__array_interface__=0), "overrides"),
    "fewer classes than trees": (
        "booster",
        lambda f: f.replace("DummyClassifier", "class_prior_", lambda a: a[:2]),
        "classes",
    ),
    "a histogram loop": ("histogram", lambda f: set_first(f.records("left")["left"], 0), "no tree"),
    "a histogram set": ("histogram", lambda f: set_first(f.records("left")["bitset_idx"], 99), "categories"),
    "binned input": (
        "histogram",
        lambda f: f.state("BoostingClassifier").update(_in_fit=True),
        "half fitted",
    ),
    "more vectors": ("svm", lambda f: set_first(f.array("SVC", "_n_support"), 10**6), "miscounts"),
    "fewer weights": ("svm", lambda f: f.replace("SVC", "_dual_coef_", lambda a: a[:1]), "weights"),
    "fewer intercepts": ("svm", lambda f: f.replace("SVC", "_intercept_", lambda a: a[:1]), "intercept"),
    "half a calibration": ("svm", lambda f: f.replace("SVC", "_probB", lambda a: a[:1]), "calibration"),
    "another kind of SVM": ("svm", lambda f: f.state("SVC").update(_impl="one_class"), "overrides"),
    "a sparse index": ("sparse svm", lambda f: set_first(f.array("csr_", "indices"), 10**6), "indices"),
    "a label past the end": ("brute knn", lambda f: set_first(f.array("Classifier", "_y"), 3), "label"),
    "narrower rows": ("brute knn", lambda f: f.replace("Classifier", "_fit_X", lambda a: a[:, :1]), "shape"),
    "a million threads": ("k-means", lambda f: f.state("KMeans").update(_n_threads=10**6), "threads"),
    "narrower centres": (
        "k-means",
        lambda f: f.replace("KMeans", "cluster_centers_", lambda a: a[:, :1]),
        "shape",
    ),
    "any method by name": (
        "stack",
        lambda f: f.state("StackingClassifier").update(stack_method_=["__getattribute__"]),
        "way to predict",
    ),
    "XGBoost's child": (
        "xgboost",
        lambda f: set_first(f.records("parents")["left_children"], 999),
        "no tree",
    ),
    "XGBoost's feature": (
        "xgboost",
        lambda f: set_first(f.records("parents")["split_indices"], 2),
        "feature",
    ),
    "XGBoost's class": ("xgboost", lambda f: booster_model(f).update(tree_info=[0, 1, 3]), "class"),
    "XGBoost's rounds": ("xgboost", lambda f: booster_model(f).update(iteration_indptr=[0, 9]), "rounds"),
    "LightGBM's leaf": (
        "lightgbm",
        lambda f: set_first(f.records("decision_type")["left_child"], -99),
        "no tree",
    ),
    "LightGBM's feature": (
        "lightgbm",
        lambda f: set_first(f.records("decision_type")["split_feature"], 2),
        "feature",
    ),
    "LightGBM's set": (
        "lightgbm",
        lambda f: set_first(f.records("decision_type")["threshold"], 99),
        "categories",
    ),
    "LightGBM's classes": (
        "lightgbm",
        lambda f: f.state("Booster").update(objective="multiclass num_class:9"),
        "objective",
    ),
    "LightGBM's text": (
        "lightgbm",
        lambda f: f.state("Booster").update(feature_names=["a\nTree=0", "b"]),
        "names",
    ),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forged_member_is_refused_at_loading(name, forge):
    model, change, cause = FORGERIES[name]
    forgery = forge(contents_of(model))
    load(forgery.write())
    change(forgery)
    with pytest.raises(ConfideError, match=f"cannot be loaded: .*{cause}"):
        load(forgery.write())


@pytest.mark.parametrize("name", ["ensemble", "own tree"])
@pytest.mark.parametrize("part", ["Forest", "ColumnEncoder"])
def test_a_look_alike_cannot_carry_unchecked_arrays_to_our_kernels(name, part, forge):
    forgery = forge(contents_of(name))
    forgery.entries[forgery.place(part)]["type"] = "sklearn.utils.Bunch"
    with pytest.raises(ConfideError, match=f"not a {part}"):
        load(forgery.write())


def test_a_forged_histogram_is_refused(forge):
    detector = HBOS(n_bins=4)
    detector.hist_, detector.bin_edges_ = np.ones((4, 2)), np.ones((5, 2))
    forgery = forge(detector)
    forgery.state("HBOS")["n_bins"] = 400
    with pytest.raises(ConfideError, match="HBOS"):
        load(forgery.write())


def test_a_pipelines_cache_folder_does_not_travel(forge):
    forgery = forge(make_pipeline(GaussianNB(), memory="a folder of pickles"))
    assert forgery.state("Pipeline")["memory"] is None
    forgery.state("Pipeline")["memory"] = "a folder of pickles"
    assert load(forgery.write()).memory is None


def write_table(path, entries, model=None, arrays=b""):
    table = json.dumps({"entries": entries, "model": model}).encode()
    write_archive(Contents({"confide": "0", "libraries": {}}, table, arrays), path)
    return path


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "this.Zen", "state": None},
        {"type": "callable", "name": "this.s"},
        {"type": "callable", "name": "builtins.eval"},
        {"type": "callable", "name": "sklearn.svm.SVC"},
        {"type": "numpy.log", "state": None},
        {"type": "confide.tables.writing.RowWriter", "state": None},
        {"type": "confide.trees.forest.np.load", "state": None},
        {"type": "\x1b[2Jclear.Screen", "state": None},
    ],
)
def test_a_name_off_the_lists_is_refused_and_never_imported(entry, tmp_path):
    path = write_table(tmp_path / "m.confide", [entry])
    with pytest.raises(UntrustedTypeError) as refusal:
        load(path)
    (name,) = describe(path).untrusted
    assert name.isprintable() and str(refusal.value).isprintable() and "this" not in sys.modules


def doubling(levels):
    uses = ([{"entry": level}] * 2 for level in range(levels))
    return [{"type": "objects", "shape": [len(used)], "state": used} for used in ([], *uses)]


def array_entry(dtype, shape):
    return [{"type": "array", "dtype": dtype, "shape": shape, "fortran": False, "padded": False}]


@pytest.mark.parametrize(
    ("entries", "arrays", "cause"),
    [
        ([{"type": "confide.trees.forest.Sequence", "state": None}], b"", "no class of confide's"),
        ([{"type": "confide.trees.gone.Class", "state": None}], b"", "installed versions do not have"),
        ([{"type": "builtins.set", "state": [{"entry": 0}]}], b"", "not before it"),
        (doubling(40), b"", "over and over"),
        ([{"type": "builtins.set", "state": json.loads("[" * 200 + "]" * 200)}], b"", "nests"),
        (
            [{"type": "builtins.set", "state": []}]
            + [{"type": "builtins.slice", "state": [{"entry": at}]} for at in range(200)],
            b"",
            "nests",
        ),
        (array_entry("|O", [1]), bytes(8), "not supported"),
        (array_entry([["pointer", "|O"]], [1]), bytes(8), "not supported"),
        (array_entry("<f8", [10**9, 10**9]), bytes(8), "longer than the bytes"),
        (array_entry("<f8", [0, 10**15]), b"", "impossible shape"),
        (array_entry("<U1", [1]), b"\xff" * 4, "invalid values"),
        (array_entry("<f8", [1]), bytes(9), "belong to no array"),
    ],
)
def test_a_malformed_table_is_refused(entries, arrays, cause, tmp_path):
    with pytest.raises(ConfideError, match=cause):
        load(write_table(tmp_path / "m.confide", entries, arrays=arrays))


EXTREMES = [0, 1, -1, 2, 3, -2, 255, 1000, -1000, 2**20, 2**31 - 1, -(2**31), 2**40]


def mutate_array(array, rng):
    column = array[rng.choice(array.dtype.names)] if array.dtype.names else array
    if column.size and column.dtype.kind in "iuf" and rng.random() < 0.7:
        floats = [np.nan, np.inf] if column.dtype.kind == "f" else []
        column.flat[rng.randrange(column.size)] = np.array(rng.choice(EXTREMES + floats)).astype(column.dtype)
        return array
    array = np.atleast_1d(array)
    forms = [
        array[:-1],
        array[:0],
        array[..., :1],
        np.concatenate([array] * 2),
        array.ravel(),
        array.T,
        array[None],
    ]
    if array.dtype.kind in "iuf":
        forms += [array.astype(dtype) for dtype in ("i1", "i8", "f4")]
    return rng.choice(forms).copy()


def mutate_json(forgery, rng):
    spots, pending = [], [entry for entry in forgery.entries if entry.get("type") != "array"]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            spots.append((holder, key))
            pending += [holder[key]] if isinstance(holder[key], dict | list) else []
    holder, key = rng.choice(spots)
    value, (other, other_key) = holder[key], rng.choice(spots)
    if rng.random() < 0.15:
        del holder[key]
    elif type(value) is int and rng.random() < 0.8:
        holder[key] = rng.choice([*EXTREMES, value + 1, value - 1])
    elif type(value) is str and value.isdigit():
        holder[key] = str(rng.choice(EXTREMES))
    else:
        entry = {"entry": rng.randrange(len(forgery.entries))}
        holder[key] = rng.choice(
            [None, True, False, 0, -1, "", [], entry, json.loads(json.dumps(other[other_key]))]
        )


def try_mutant(forgery, rows, rng):
    """Load one random forgery and, if it loads, use it. Any error is fair then, but not a crash or a hang."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        if forgery.arrays and rng.random() < 0.5:
            place = rng.choice(list(forgery.arrays))
            forgery.arrays[place] = mutate_array(forgery.arrays[place], rng)
        elif rng.random() < 0.15:  # the same attributes, on a class that checks none of them
            rng.choice(forgery.entries)["type"] = "sklearn.utils.Bunch"
        else:
            mutate_json(forgery, rng)
    try:
        model = load(forgery.write())
    except ConfideError:
        return False
    for method in ("predict", "predict_proba", "decision_function"):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            getattr(model, method)(rows[::4])
    return True


@pytest.mark.parametrize("name", MODELS)
def test_fuzzed_contents_are_refused_or_harmless(name, forge):
    rounds = int(os.environ.get("CONFIDE_FUZZ_ROUNDS", 40))
    loaded = [
        try_mutant(forge(contents_of(name)), MODELS[name][1], random.Random(seed)) for seed in range(rounds)
    ]
    assert any(loaded) and not all(loaded)
