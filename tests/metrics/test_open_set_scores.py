import numpy as np
import pytest
from sklearn.metrics import roc_curve
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from confide import ConfideError
from confide.metrics.open_set import (
    LeaveOneAttackOut,
    OpenSetScores,
    open_set_scores,
    rec_unk,
    recall_at_false_alarms,
    risk_coverage,
)


def test_each_share_is_taken_over_its_own_rows():
    truth = [0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 2]
    answer = [0, 0, 0, "unknown", 1, "unknown", 0, 1, "unknown", "unknown", 0]
    classes = {"normal_label": 0, "known_classes": np.array([0, 1])}
    assert open_set_scores(truth, answer, **classes) == OpenSetScores(
        1 / 4, 2 / 3, 1 / 2, 3 / 4, 2 / 3, 4, 3, 4
    )
    assert rec_unk(truth, answer, **classes) == 3 / 4


def test_a_share_of_no_rows_is_not_a_number_to_report():
    classes = {"normal_label": "ok", "known_classes": ["ok"]}
    assert open_set_scores(["ok"], ["ok"], **classes).unseen_recall is None
    with pytest.raises(ConfideError, match="needs rows of a class"):
        rec_unk(["ok"], ["ok"], **classes)


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("rate", [0.01, 0.033, 0.5])
def test_recall_is_read_off_the_interpolated_roc_curve(decimals, rate):
    rng = np.random.default_rng(0)
    normal, attack = rng.normal(0, 1, 701).round(decimals), rng.normal(2, 1, 300).round(decimals)
    false_alarms, recall, _ = roc_curve([0] * 701 + [1] * 300, np.r_[normal, attack])
    assert recall_at_false_alarms(normal, attack, rate) == pytest.approx(
        np.interp(rate, false_alarms, recall)
    )


def test_rows_of_equal_confidence_are_answered_together():
    curve = risk_coverage(list("aabb"), list("abba"), [0.9, 0.7, 0.9, 0.6])
    np.testing.assert_allclose(curve, [[0.9, 0.7, 0.6], [0.5, 0.75, 1], [0, 1 / 3, 0.5]])


def test_each_large_attack_is_left_out_of_training_once():
    y = np.repeat(["normal", "scan", "dos", "rare"], [100, 30, 20, 6])
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    splitter = LeaveOneAttackOut()
    assert splitter.attacks(y) == ["dos", "scan"]
    for attack, (train, test) in zip(["dos", "scan"], splitter.split(X, y), strict=True):
        assert set(y[train]) == set(y) - {attack}
        assert set(y[test]) == set(y)
        assert not set(train) & set(test)
    assert len(cross_val_score(GaussianNB(), X, y, cv=splitter)) == 2
