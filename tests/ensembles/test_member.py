import json

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from confide.ensembles import member
from confide.ensembles.member import Member, class_proba

Y = np.repeat([0, 3, 4], [40, 19, 1])
X = np.random.default_rng(0).normal(size=(60, 2)) + Y[:, None]


def test_takes_a_class_of_one_row_and_a_sample_of_one_class():
    early = HistGradientBoostingClassifier(max_iter=2, early_stopping=True)
    assert Member(early).fit(X, Y).classes_.tolist() == [0, 3, 4]
    lone = Member(SVC()).fit(X, Y, sample_weight=(Y == 3) * 1)
    assert class_proba(lone, X[:1], 5).tolist() == [[0, 0, 0, 1, 0]]


@pytest.mark.parametrize("rows", [59, 60])
def test_an_svm_gets_probabilities_that_agree_with_its_labels(rows):
    fitted = Member(SVC()).fit(X[:rows], Y[:rows])
    assert np.allclose(fitted.predict_proba(X).sum(axis=1), 1)
    assert np.array_equal(fitted.predict(X), fitted.classes_[fitted.estimator_.predict(X)])


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), LogisticRegression(tol=1e-8)])
def test_weights_act_as_repeated_rows(estimator):
    counts = np.random.default_rng(1).integers(3, size=59)
    weighted = Member(estimator).fit(X[:59], Y[:59], sample_weight=counts).predict_proba(X)
    repeated = estimator.fit(X[:59].repeat(counts, axis=0), Y[:59].repeat(counts)).predict_proba(X)
    assert np.allclose(weighted, repeated, atol=1e-5)


def test_balancing_raises_the_rare_classes():
    plain, balanced = (
        Member(LogisticRegression(), each).fit(X, Y).predict_proba(X) for each in (False, True)
    )
    assert balanced[-1, 2] > plain[-1, 2] + 0.1


@pytest.mark.filterwarnings("ignore:.*GPU")
def test_xgboost_is_asked_for_a_gpu_only_where_it_has_one_and_is_left_on_the_cpu(monkeypatch):
    xgboost = pytest.importorskip("xgboost")
    asked, fit = [], xgboost.XGBClassifier.fit
    monkeypatch.setattr(xgboost.XGBClassifier, "fit", lambda m, *a: asked.append(m.device) or fit(m, *a))
    for has_gpu in (False, True):
        monkeypatch.setattr(member, "xgboost_has_gpu", lambda has_gpu=has_gpu: has_gpu)
        fitted = Member(xgboost.XGBClassifier(n_estimators=2, n_jobs=1)).fit(X, Y)
    assert asked == [None, "cuda"] and fitted.estimator_.device == "cpu"
    assert fitted.predict(X[:1]).tolist() == [0]


def test_a_cuda_build_has_a_gpu_only_if_training_stays_on_it(monkeypatch):
    xgboost = pytest.importorskip("xgboost")
    monkeypatch.setattr(xgboost, "build_info", lambda: {"USE_CUDA": True})
    for device in ("cpu", "cuda:0"):
        config = json.dumps({"learner": {"generic_param": {"device": device}}})
        monkeypatch.setattr(xgboost.Booster, "save_config", lambda booster, config=config: config)
        assert member.xgboost_has_gpu.__wrapped__() == (device == "cuda:0")
