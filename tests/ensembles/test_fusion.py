import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from confide import ConfidenceBagging, ConfidenceBoosting, DecisionTree
from confide.ensembles.calibration import best_sharpness, sharpen
from confide.ensembles.confidence import confidence_of
from confide.ensembles.fusion import Rule, decisors_of_share, fuse

X, y = make_classification(700, 8, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
FOUR = np.array([[[0.9, 0.1]], [[0.2, 0.8]], [[0.8, 0.2]], [[0.4, 0.6]]])


@pytest.mark.parametrize(
    ("rule", "first_class"),
    [
        (Rule(), 2.3 / 4),
        (Rule(weighted=True), (0.81 + 0.16 + 0.64 + 0.24) / 3.1),
        (Rule(conf_thr=0.8), 1.9 / 3),
        (Rule(conf_thr=0.95), 0.9),  # nobody reaches it
        (Rule(n_decisors=1), 0.9),
        (Rule(n_decisors=2), 1.9 / 3),  # a tie at the cut-off
    ],
)
def test_fusion_by_hand(rule, first_class):
    for learners in (FOUR, FOUR[::-1]):
        np.testing.assert_allclose(
            fuse(learners, learners.max(axis=2), rule), [[first_class, 1 - first_class]]
        )


def test_learners_with_no_confidence_still_give_probabilities():
    np.testing.assert_allclose(fuse(FOUR, np.zeros((4, 1)), Rule(weighted=True)), FOUR.mean(axis=0))


@pytest.mark.parametrize(("share", "n_base", "count"), [(0.29, 100, 29), (0.35, 10, 3), (0.01, 10, 1)])
def test_a_share_of_decisors_rounds_down(share, n_base, count):
    assert decisors_of_share(share, n_base) == count


def test_measures_of_confidence():
    proba = np.array([[1, 0, 0], [0.5, 0.5, 0], [1 / 3] * 3])
    np.testing.assert_allclose(confidence_of(proba, "max"), [1, 0.5, 1 / 3])
    np.testing.assert_allclose(confidence_of(proba, "margin"), [1, 0, 0])
    np.testing.assert_allclose(confidence_of(proba, "entropy"), [1, 1 - np.log(2) / np.log(3), 0], atol=1e-12)


@pytest.mark.parametrize("labels", [y, y % 2])
@pytest.mark.parametrize("confidence", [None, "entropy", "margin", lambda proba: proba[:, 0]])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("admission", [{}, {"conf_thr": 0.7}, {"n_decisors": 3}, {"perc_decisors": 0.1}])
def test_the_kernel_fuses_as_the_general_rule_does(labels, confidence, weighted, admission):
    model = ConfidenceBagging(DecisionTree(min_samples_leaf=5), 12, random_state=0).fit(X[:200], labels[:200])
    model.set_params(confidence=confidence, weighted=weighted, **admission)
    expected = fuse(*model.learner_outputs(X), model.fusion_rule())
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_the_kernel_calibrates_as_the_general_rule_does():
    model = ConfidenceBoosting(random_state=0).fit(X, y)
    expected = sharpen(fuse(*model.learner_outputs(X), Rule()), model.sharpness_)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)


@pytest.mark.parametrize("power", [0.5, 2])
def test_calibration_finds_the_power_behind_the_labels(power):
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([1, 1, 1], 1900)
    labels = (rng.random((1900, 1)) > sharpen(proba, power).cumsum(axis=1)).sum(axis=1)
    assert best_sharpness(proba, labels, np.ones(1900)) == pytest.approx(power, rel=0.15)


def test_bagging_prefers_the_threshold_and_boosting_the_count():
    settings = {"clf": GaussianNB(), "n_base": 10, "conf_thr": 0.8, "n_decisors": 3, "perc_decisors": 0.5}
    bagging, boosting = ConfidenceBagging(**settings).fit(X, y), ConfidenceBoosting(**settings).fit(X, y)
    assert (bagging.fusion_rule(), boosting.fusion_rule()) == (Rule(conf_thr=0.8), Rule(n_decisors=3))
    assert bagging.set_params(conf_thr=None).fusion_rule() == Rule(n_decisors=3)
    assert boosting.set_params(n_decisors=None).fusion_rule() == Rule(n_decisors=5)
    assert boosting.set_params(perc_decisors=None).fusion_rule() == Rule(conf_thr=0.8)
