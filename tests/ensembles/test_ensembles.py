"""The method: what bagging and boosting do with any base."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from pyod.models.hbos import HBOS
from pyod.models.pca import PCA
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from confide import ConfideError, ConfidenceBagging, ConfidenceBoosting, DecisionTree, metrics

X, numbers = make_classification(900, 8, n_informative=5, n_classes=3, class_sep=2, random_state=0)
y = np.array(["normal", "scan", "dos"])[numbers]
BOTH = pytest.mark.parametrize("ensemble", [ConfidenceBagging, ConfidenceBoosting])


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps its sample, and is unsure of the rows whose first column is under 100."""

    def fit(self, X, y):
        self.sample_, self.classes_ = X, np.unique(y)
        return self

    def predict_proba(self, X):
        return np.tile([0.95, 0.05], (len(X), 1))

    def predict_confidence(self, X):
        return np.where(X[:, 0] < 100, 0.6, 0.9)


NUMBERED, HALVES = np.repeat(np.arange(1000.0)[:, None], 10, axis=1), np.arange(1000) % 2


def test_bagging_gives_each_learner_its_share_of_rows_and_columns():
    model = ConfidenceBagging(Spy(), 5, max_features=0.3, sampling_ratio=0.2).fit(NUMBERED, HALVES)
    assert {spy.sample_.shape for spy in model.estimators_} == {(200, 3)}
    assert len({spy.sample_.tobytes() for spy in model.estimators_}) == 5


def test_boosting_follows_equation_9_on_the_learners_own_confidence():
    model = ConfidenceBoosting(Spy(), 6, learning_rate=2, sampling_ratio=0.1, conf_thr=0.8, random_state=0)
    unsure = [(spy.sample_[:, 0] < 100).sum() for spy in model.fit(NUMBERED, HALVES).estimators_]
    rng, expected = np.random.default_rng(0), []
    for done in range(6):
        weights = np.where(np.arange(1000) < 100, 2.0**done, 2.0**-done)
        draws = [rng.choice(1000, 100, replace=False, p=weights / weights.sum()) for _ in range(30)]
        expected.append((np.array(draws) < 100).sum() / 30)
    np.testing.assert_allclose(unsure, expected, atol=3)


def test_weights_do_not_underflow():
    model = ConfidenceBoosting(Spy(), 700, learning_rate=4, sampling_ratio=0.2, conf_thr=0.8)
    last = model.fit(NUMBERED, HALVES).estimators_[-1].sample_[:, 0]
    assert (len(last), (last < 100).sum()) == (200, 100)


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, "ensemble"),
        ({"conf_thr": 0.8}, "learner"),
        ({"clf": DecisionTreeClassifier()}, "ensemble"),
        ({"clf": GaussianNB()}, "learner"),
        ({"clf": GaussianNB(), "boost_on": "ensemble"}, "ensemble"),
        ({"clf": HBOS()}, "inliers"),
    ],
)
def test_the_rule_suits_the_base(settings, rule):
    assert ConfidenceBoosting(n_base=3, **settings).fit(X, y).boost_on_ == rule


@BOTH
@pytest.mark.parametrize(
    "base",
    [
        None,
        DecisionTree(min_samples_leaf=3),
        LinearDiscriminantAnalysis(),
        XGBClassifier(n_estimators=5, n_jobs=1),
        LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1),
        make_pipeline(StandardScaler(), LogisticRegression(class_weight={"dos": 2})),
        [GaussianNB(), DecisionTreeClassifier(), DecisionTree()],
    ],
)
def test_any_base_learns_and_a_row_depends_on_nothing_else(ensemble, base):
    def fit(n_base, n_jobs):
        model = ensemble(base, n_base, conf_thr=None, n_jobs=n_jobs, random_state=0)
        return model.fit(X[:600], y[:600], sample_weight=1 + np.arange(600) % 3)

    model = fit(10, n_jobs=1)
    proba = model.predict_proba(X)
    assert model.score(X[600:], y[600:]) > 0.8
    np.testing.assert_array_equal(fit(10, n_jobs=3).predict_proba(X), proba)
    np.testing.assert_allclose(model.predict_proba(X[7:8]), proba[7:8], atol=1e-12)
    np.testing.assert_array_equal(fit(9, n_jobs=2).learner_outputs(X)[0], model.learner_outputs(X)[0][:9])


def test_threads_do_not_change_the_default_on_a_table_that_they_share():
    table, labels = make_classification(30_000, 6, flip_y=0.02, class_sep=2, random_state=0)
    one, four = (ConfidenceBoosting(n_base=32, n_jobs=n, random_state=0).fit(table, labels) for n in (1, 4))
    np.testing.assert_array_equal(one.predict_proba(table), four.predict_proba(table))


@pytest.mark.parametrize("conflicts", [0, 3, 200])
def test_growing_ahead_gives_the_trees_of_one_at_a_time(conflicts):
    table, labels = np.vstack((X, X[:conflicts])), np.append(numbers, (numbers[:conflicts] + 1) % 3)
    models = (ConfidenceBoosting(DecisionTree(), 15, conf_thr=0.8, n_jobs=n, random_state=0) for n in (1, 4))
    one, four = (model.fit(table, labels).forest_ for model in models)
    np.testing.assert_array_equal(one.threshold, four.threshold)


def test_noisy_labels_get_larger_leaves_and_fine_structure_does_not():
    rng = np.random.default_rng(0)
    points = rng.random((6000, 2))
    chessboard = (points * 24).astype(int).sum(axis=1) % 2
    noisy = rng.random(6000) < points[:, 0]
    mixed = [
        len(ConfidenceBoosting(random_state=0).fit(points, z).forest_.values) - 2 for z in (chessboard, noisy)
    ]
    assert mixed[0] == 0
    assert mixed[1] > 1000


@BOTH
def test_trees_answer_alone_as_they_do_in_the_forest(ensemble):
    frame = pd.DataFrame(X).assign(kind=np.where(X[:, 0] > 0, "a", "b")).rename(columns=str)
    model = ensemble(DecisionTree(max_depth=4), 4, random_state=0)
    model.set_params(**({"max_features": 0.6} if ensemble is ConfidenceBagging else {})).fit(frame, y)
    parts = zip(model.estimators_, model.estimators_features_, model.learner_outputs(frame)[0], strict=True)
    for tree, features, proba in parts:
        np.testing.assert_allclose(tree.predict_proba(frame.iloc[:, features].to_numpy(object)), proba)
    assert model.feature_importances_.sum() == pytest.approx(1)


@BOTH
def test_the_table_reaches_the_base_as_it_was_given(ensemble):
    frame = pd.DataFrame({"kind": y, "size": X[:, 0]})
    by_name = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LogisticRegression())
    flatten = make_pipeline(FunctionTransformer(lambda images: images.reshape(len(images), -1)), GaussianNB())
    cases = [(by_name, frame), (flatten, X.reshape(-1, 2, 4)), (LogisticRegression(), sparse.coo_array(X))]
    for base, table in [*cases, (None, sparse.csc_matrix(X))]:
        assert ensemble(base, 3, random_state=0).fit(table, y).score(table, y) > 0.8


@BOTH
@pytest.mark.parametrize(
    "base", [None, LinearDiscriminantAnalysis(), XGBClassifier(n_estimators=3, n_jobs=1)]
)
def test_a_class_with_no_weight_keeps_its_column(ensemble, base):
    model = ensemble(base, 3, class_weight={"dos": 0}, random_state=0).fit(X, y)
    assert model.classes_.tolist() == ["dos", "normal", "scan"]
    assert model.learner_outputs(X)[0][:, :, 0].max() == 0
    assert model.score(X[y != "dos"], y[y != "dos"]) > 0.85


@pytest.mark.parametrize("base", [None, LinearDiscriminantAnalysis(), LogisticRegression()])
def test_class_weight_raises_a_rare_class_recall(base):
    table, labels = make_classification(3000, 5, weights=[0.95], class_sep=0.5, random_state=0)
    models = (ConfidenceBagging(base, 20, class_weight=w, random_state=0) for w in (None, "balanced"))
    plain, balanced = (model.fit(table[:1500], labels[:1500]).predict(table[1500:]) for model in models)
    assert balanced[labels[1500:] == 1].sum() > 1.1 * plain[labels[1500:] == 1].sum()


def test_mixed_bases_are_calibrated():
    table, labels = make_classification(3000, 5, flip_y=0.4, random_state=0)
    model = ConfidenceBagging([DecisionTree(), GaussianNB()], 2, random_state=0).fit(
        table[:2000], labels[:2000]
    )
    proba, confidence = model.learner_outputs(table[2000:])
    accuracy = (proba.argmax(axis=2) == labels[2000:]).mean(axis=1)
    np.testing.assert_allclose(confidence.mean(axis=1), accuracy, atol=0.05)


@BOTH
def test_a_refit_forgets(ensemble):
    model = ensemble(HBOS(), 3, random_state=0).fit(X).set_params(clf=GaussianNB()).fit(X, y)
    assert len(model.estimators_) == 3
    assert not hasattr(model, "threshold_")
    np.testing.assert_array_equal(
        model.predict(X), ensemble(GaussianNB(), 3, random_state=0).fit(X, y).predict(X)
    )


@BOTH
@pytest.mark.parametrize(
    "base", [HBOS(contamination=0.2), make_pipeline(StandardScaler(), PCA(contamination=0.2))]
)
def test_detectors_keep_pyods_contract_whatever_the_fusion(ensemble, base):
    table = np.random.default_rng(0).standard_t(3, (500, 4))
    model = ensemble(base, 5, random_state=0).fit(table, "ignored")
    for change in ({}, {"n_decisors": 2}, {"weighted": True, "confidence": "entropy"}):
        model.set_params(**change)
        np.testing.assert_allclose(model.decision_function(table), model.decision_scores_)
        np.testing.assert_array_equal(model.predict(table), model.labels_)
        np.testing.assert_array_equal(model.predict_proba(table)[:, 1] > 0.5, model.labels_)
        assert model.labels_.mean() == pytest.approx(0.2, abs=0.03)


def test_the_papers_listings_run():
    settings = {"n_base": 10, "learning_rate": 2, "sampling_ratio": 0.5, "conf_thr": 0.8}
    supervised = ConfidenceBoosting(clf=LinearDiscriminantAnalysis(), **settings).fit(X, y)
    assert supervised.score(X, y) > 0.8
    assert supervised.classifier_name() == "ConfidenceBoosting(LinearDiscriminantAnalysis)"
    assert 0 < supervised.get_diversity(X, y, ["disagreement"])["disagreement"] < 0.5
    np.testing.assert_array_equal(supervised.predict_confidence(X), supervised.predict_proba(X).max(axis=1))
    unsupervised = ConfidenceBoosting(clf=PCA(contamination=0.1), **settings).fit(X[:, :5])
    assert unsupervised.predict(X[:, :5]).mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clf": LinearSVC()}, "LinearSVC has no predict_proba"),
        ({"clf": GaussianNB}, "Pass an instance"),
        ({"clf": [GaussianNB(), HBOS()]}, "mixes classifiers and detectors"),
        ({"clf": DecisionTree(max_features="half")}, "max_features must be"),
        ({"n_base": 0}, "n_base must be"),
        ({"n_base": 3, "n_decisors": 4}, "at most the 3 learners"),
        ({"sampling_ratio": 1.5}, "sampling_ratio must be"),
        ({"conf_thr": 80}, "conf_thr must be"),
        ({"learning_rate": 0.1}, "learning_rate must be"),
        ({"boost_on": "inliers"}, "another rule for a classifier"),
        ({"confidence": lambda proba: 2 * proba[:, 0]}, "from 0 to 1"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_parameter_is_named(settings, message):
    with pytest.raises(ConfideError, match=message):
        ConfidenceBoosting(**settings).fit(X, y)


def test_the_default_keeps_up_with_a_random_forest_on_real_flows(shared):
    train, test = (pd.read_parquet(shared / "data" / f"nslkdd_{part}.parquet") for part in ("train", "test"))
    train = train[::5]
    labels, truth = train.pop("label"), test.pop("label")
    ours = ConfidenceBoosting(random_state=0).fit(train, labels)
    codes = ours.learners_.encoder.transform
    forest = RandomForestClassifier(random_state=0, n_jobs=2).fit(codes(train), labels)
    assert metrics.mcc(truth, ours.predict(test)) > metrics.mcc(truth, forest.predict(codes(test))) - 0.02


@pytest.mark.parametrize("scale", [1e308, 1e-320])
@pytest.mark.parametrize("base", [None, GaussianNB()], ids=repr)
def test_weights_of_any_size_count_by_their_proportions(base, scale):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 2)), rng.choice([0.5, 1], 300)
    model = ConfidenceBagging(base, n_base=5, class_weight="balanced", random_state=0)
    expected = model.fit(X, X[:, 0] > 1, weights).predict_proba(X)
    np.testing.assert_allclose(
        model.fit(X, X[:, 0] > 1, scale * weights).predict_proba(X), expected, atol=1e-6
    )


def test_default_bagging_caps_its_samples(monkeypatch):
    monkeypatch.setattr("confide.ensembles.bagging._MOST_ROWS", 50)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), rng.integers(2, size=1000)
    capped, asked = (
        ConfidenceBagging(n_base=3, sampling_ratio=ratio, random_state=0) for ratio in (None, 0.05)
    )
    np.testing.assert_array_equal(capped.fit(X, y).predict_proba(X), asked.fit(X, y).predict_proba(X))
