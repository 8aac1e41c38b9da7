import re

import numpy as np
import pytest

from confide import AnomalyDetector, ConfideError, OpenSetClassifier
from confide.ensembles.open_set.budget import Calibration, Units


def calibrated(scores):
    """Rows that are their own scores, so that equal scores are copies of one row."""
    return Calibration.of(Units.of(scores.astype(np.float32)[:, None]), lambda rows: scores[rows])


@pytest.mark.parametrize(("rows", "rate"), [(99, 0.01), (500, 0.01), (2000, 0.01), (60, 0.1)])
def test_the_rate_is_kept_on_average_and_mostly_used(rows, rate):
    rng = np.random.default_rng(0)
    spent = np.array([1 - calibrated(rng.random(rows)).threshold(rate) for _ in range(400)])
    assert 0.5 * rate < spent.mean() < 1.1 * rate
    if rows > 200:
        assert np.mean(spent > 1.2 * rate) < 0.13


def test_tied_scores_at_the_threshold_raise_no_alarm():
    scores = np.repeat([0.0, 1.0, 2.0], [900, 95, 5])
    units = Units.of(np.arange(1000, dtype=np.float32)[:, None])
    assert Calibration.of(units, lambda rows: scores[rows]).threshold(0.02) == 1.0


def test_a_frequent_suspicious_row_counts_with_all_its_copies():
    scores = np.r_[np.linspace(0, 1, 1000), np.full(30, 5.0)]
    assert calibrated(scores).threshold(0.01) == 5.0
    assert calibrated(scores).threshold(0.05) < 1


@pytest.mark.parametrize("copies", [20, np.resize([1] * 49 + [200], 2000)], ids=["all", "a few"])
def test_repeated_training_rows_do_not_overspend_on_new_rows(copies):
    rng = np.random.default_rng(0)
    guard = OpenSetClassifier(random_state=0).fit(rng.normal(size=(2000, 8)).repeat(copies, axis=0))
    assert np.mean(guard.predict(rng.normal(size=(10_000, 8))) != "normal") < 0.015


@pytest.mark.parametrize("seed", range(4))
def test_a_staple_that_resembles_an_attack_does_not_silence_the_attack(seed):
    rng = np.random.default_rng(seed)
    attack = rng.normal(6, 0.3, size=(300, 4))
    staples = rng.normal(6, 0.3, size=(4, 4)).repeat(25, axis=0)
    X, y = np.r_[rng.normal(size=(3000, 4)), staples, attack], np.repeat(["normal", "dos"], [3100, 300])
    guard = OpenSetClassifier(random_state=seed).fit(X, y)
    assert np.mean(guard.predict(rng.normal(6, 0.3, size=(300, 4))) != "normal") > 0.9
    assert (guard.predict(staples) == "normal").all()


def test_a_table_of_few_distinct_rows_still_fits():
    X = np.random.default_rng(0).integers(2, size=(2000, 3))
    guard = OpenSetClassifier(random_state=0).fit(X)
    assert (guard.predict(X) == "normal").all()
    assert guard.predict([[0, 1, 5]]) == "unknown"


@pytest.mark.parametrize("model", [OpenSetClassifier, AnomalyDetector])
def test_too_few_rows_are_told_how_many_and_both_remedies_work(model):
    X = np.random.default_rng(0).normal(size=(132, 3))
    with pytest.raises(ConfideError, match=r"needs 132 distinct normal rows.* there are 131") as refusal:
        model().fit(X[:131].repeat(3, axis=0))
    model().fit(X)
    model(false_alarm_rate=float(re.search(r"rate of (\S+) or more", str(refusal.value))[1])).fit(X[:131])


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, float("nan"), "1%", None])
def test_a_rate_that_is_no_share_is_refused(rate):
    with pytest.raises(ConfideError, match="between 0 and 1"):
        OpenSetClassifier(false_alarm_rate=rate).fit(np.eye(3))


@pytest.mark.parametrize("seed", range(4))
def test_stray_normal_rows_in_a_small_table_do_not_silence_known_attacks(seed):
    rng = np.random.default_rng(seed)
    normal, attack = rng.normal(size=(170, 8)), rng.normal(size=(500, 8))
    normal[range(6), range(2, 8)], attack[:, :2] = 1e6, attack[:, :2] + 12
    guard = OpenSetClassifier(0, random_state=seed).fit(np.r_[normal, attack], np.repeat([0, 1], [170, 500]))
    assert np.mean(guard.predict(attack) != 0) > 0.95


def test_a_budget_that_lets_known_attacks_through_says_so(caplog):
    X = np.random.default_rng(0).integers(10, size=(2300, 1)) * 1.0
    X[1940:] = 50  # the attack, and 3% of normal rows
    y = np.repeat([0, 1], [2000, 300])
    OpenSetClassifier(0, random_state=0).fit(X, y)
    assert re.search(r"only 0% of the training attacks.*A rate of 0\.(05|1) would catch", caplog.text)
