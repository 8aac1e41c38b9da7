import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from confide import Abstaining, ConfideError, ConfidenceBagging, ConfidenceBoosting, load, save


def overlapping(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, 3)) + 1.3 * y[:, None], y


X, Y = overlapping(6000, 0)
NEW, TRUTH = overlapping(20_000, 1)


def coverage_and_error(model):
    answers = model.predict(NEW)
    answered = answers != "abstain"
    return answered.mean(), np.mean(answers[answered] != TRUTH[answered])


@pytest.mark.parametrize("ensemble", [None, ConfidenceBagging(GaussianNB())])
def test_either_target_is_met_on_new_rows_with_no_refit(ensemble, tmp_path):
    save(Abstaining(ensemble, error_rate=0.06, random_state=0).fit(X, Y), tmp_path / "model.confide")
    model = load(tmp_path / "model.confide")
    coverage, error = coverage_and_error(model)
    assert coverage > 0.2
    assert error < 0.065
    assert coverage_and_error(model.set_params(error_rate=None, coverage=0.8))[0] == pytest.approx(
        0.8, abs=0.04
    )
    assert coverage_and_error(model.set_params(coverage=1))[0] == 1


def test_repeated_rows_do_not_flatter_the_error():
    model = Abstaining(coverage=1, random_state=0).fit(X[:1000].repeat(8, axis=0), Y[:1000].repeat(8))
    assert model.curve_.risk[-1] == pytest.approx(coverage_and_error(model)[1], abs=0.06)


def test_a_fitted_model_is_used_as_it_is():
    fitted = ConfidenceBoosting(GaussianNB(), n_base=3).fit(X[:3000], Y[:3000])
    model = Abstaining(FrozenEstimator(fitted), coverage=0.5).fit(X[3000:], Y[3000:])
    answers = model.predict(NEW)
    np.testing.assert_array_equal(answers != "abstain", fitted.predict_confidence(NEW) >= model.threshold_)
    assert model.held_out_units_ == 3000


def test_a_target_out_of_reach_says_what_is_in_reach():
    with pytest.raises(ConfideError, match=r"No threshold assures.*Ask for 0\.0") as refusal:
        Abstaining(error_rate=1e-4, random_state=0).fit(X, Y)
    Abstaining(error_rate=float(str(refusal.value).split("Ask for ")[1].split()[0]), random_state=0).fit(X, Y)
    with pytest.raises(ConfideError, match="Give one of"):
        Abstaining().fit(X, Y)


def test_a_class_called_abstain_stays_apart():
    model = Abstaining(GaussianNB(), coverage=0.5, random_state=0).fit(X, np.array(["yes", "abstain"])[Y])
    assert set(model.predict(NEW)) == {"yes", "abstain", "abstain?"}


@parametrize_with_checks([Abstaining(ConfidenceBagging(n_base=5), coverage=1, abstain_label=-9)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
