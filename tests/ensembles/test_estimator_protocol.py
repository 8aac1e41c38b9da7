"""Our estimators inside scikit-learn's machinery."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from confide import ConfideError, ConfidenceBagging, ConfidenceBoosting, DecisionTree

X, y = make_classification(400, 8, n_informative=5, n_classes=3, class_sep=2, random_state=0)
OURS = [DecisionTree, ConfidenceBagging, ConfidenceBoosting]


def expected_failures(estimator):
    if isinstance(estimator, DecisionTree):
        return {}
    reason = "a row of weight 2 is drawn once; two equal rows are drawn apart"
    failures = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if isinstance(estimator.clf, LinearDiscriminantAnalysis):
        # By the seed, 74% to 100% of the answers are the heavy class, and the check wants 87%.
        failures["check_class_weight_classifiers"] = "LDA takes no weights, and samples keep every class"
    return failures


@parametrize_with_checks(
    [
        DecisionTree(),
        ConfidenceBagging(n_base=10, max_features=0.8, perc_decisors=0.5, weighted=True),
        ConfidenceBoosting(),
        ConfidenceBagging(GaussianNB(), n_base=3),
        ConfidenceBoosting(LinearDiscriminantAnalysis(), n_base=3),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", OURS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"class_weight": [None, "balanced"]}, cv=2),
        lambda model: VotingClassifier([("ours", model), ("nb", GaussianNB())], voting="soft"),
        lambda model: StackingClassifier([("ours", model), ("nb", GaussianNB())], cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
    ],
)
def test_works_inside_meta_estimators(make, wrap):
    model = wrap(make(random_state=0)).fit(X[:300], y[:300])
    assert pickle.loads(pickle.dumps(model)).score(X[300:], y[300:]) > 0.8


@pytest.mark.parametrize("make", OURS)
def test_fits_and_predicts_from_several_threads(make):
    model = make(random_state=0).fit(X, y)
    expected = model.predict_proba(X)
    with ThreadPoolExecutor(4) as pool:
        refits = pool.map(lambda _: make(random_state=0).fit(X, y).predict_proba(X), range(4))
        for proba in [*pool.map(model.predict_proba, [X] * 8), *refits]:
            np.testing.assert_array_equal(proba, expected)


@pytest.mark.parametrize("model", [DecisionTree(), ConfidenceBoosting(), ConfidenceBagging(GaussianNB())])
def test_other_columns_are_named(model):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model.fit(frame, y)
    with pytest.raises(ConfideError, match=r"lacks 'b'; training did not have 'z'"):
        model.predict(frame.rename(columns={"b": "z"}))
    with pytest.raises(ConfideError, match=r"'b', 'a' are out of order"):
        model.predict(frame[list("bacdefgh")])
