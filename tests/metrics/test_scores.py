import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as reference

from confide import ConfideError
from confide.metrics import accuracy, mcc, mcc_from_confusion, score


def noisy_labels(n_classes, seed, rows=300):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=rows)
    return truth, np.where(rng.random(rows) < 0.6, truth, rng.integers(n_classes + 1, size=rows))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_scores_equal_scikit_learns(n_classes):
    truth, predicted = noisy_labels(n_classes, seed=n_classes)
    scores = score(truth, predicted)
    precision, recall, f1, support = reference.precision_recall_fscore_support(
        truth, predicted, zero_division=0
    )
    assert (scores.confusion == reference.confusion_matrix(truth, predicted)).all()
    assert scores.mcc == pytest.approx(reference.matthews_corrcoef(truth, predicted))
    assert scores.accuracy == pytest.approx(reference.accuracy_score(truth, predicted))
    assert scores.balanced_accuracy == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert scores.macro_f1 == pytest.approx(f1.mean())
    np.testing.assert_allclose([scores.precision, scores.recall, scores.f1], [precision, recall, f1])
    assert (scores.support == support).all()


def test_mcc_keeps_its_sign_and_is_zero_for_a_constant_answer():
    assert mcc([0, 0, 1, 1], [1, 1, 0, 0]) == -1
    assert mcc([0, 0, 1, 1], [1, 1, 1, 1]) == 0
    assert mcc(["a"], ["a"]) == 0


def test_mcc_of_billions_of_rows_does_not_overflow():
    assert mcc_from_confusion(np.array([[45, 5], [5, 45]]) * 10**9) == pytest.approx(0.8)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series, pd.DataFrame])
def test_any_container_of_labels_gives_the_same_scores(container):
    scores = score(container(["normal", "dos", "normal", "normal"]), ["normal", "dos", "dos", "normal"])
    assert scores.classes == ["dos", "normal"]
    assert scores.confusion.tolist() == [[1, 0], [1, 2]]
    assert (scores.majority_class, scores.majority_accuracy) == ("normal", 0.75)


def test_numbers_mix_with_unknown_and_given_classes_come_first():
    scores = score(np.array([1, 2, 2]), [1.0, "unknown", 2], classes=np.array([2, 7]))
    assert scores.classes == [2, 7, 1, "unknown"]
    assert json.loads(json.dumps(scores.to_dict()))["accuracy"] == pytest.approx(2 / 3)


def test_batches_add_up_to_the_whole():
    truth, predicted = noisy_labels(5, seed=0)
    pooled = score(truth[:3], predicted[:3]) + score(truth[3:], predicted[3:])
    assert (pooled.confusion == score(truth, predicted, pooled.classes).confusion).all()


@pytest.mark.parametrize(
    ("truth", "predicted", "cause"),
    [
        ([1, 2], [1], "one label for each row"),
        ([], [], "no rows"),
        (["a", None], ["a", "a"], "1 rows have no label"),
        (["0", "1"], [0, 1], "text in one column and numbers in another"),
        (np.eye(2), np.eye(2), "one column"),
        (np.arange(10_001), np.arange(10_001), "distinct values"),
    ],
)
def test_labels_that_cannot_be_scored_are_refused(truth, predicted, cause):
    with pytest.raises(ConfideError, match=cause):
        accuracy(truth, predicted)
