import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from confide import AnomalyDetector, ConfideError, ConfidenceBagging, OpenSetClassifier, load, save
from confide.metrics import LeaveOneAttackOut, open_set_scores
from confide.tables.preprocessing import Preprocessor
from confide.tables.synthetic import network_flows

TRAIN = network_flows(8000, seed=0).query("label != 'exfiltration'")
LABELS = TRAIN.pop("label")
TEST = network_flows(8000, seed=1)
TRUTH = TEST.pop("label")
NORMAL = TEST[TRUTH == "normal"]


@pytest.fixture(scope="module")
def guard():
    return OpenSetClassifier("normal", random_state=0).fit(TRAIN, LABELS)


def blobs(labels, rows=300, seed=0):
    y = np.repeat(labels, rows)
    return np.random.default_rng(seed).normal(size=(len(y), 3)) + 8 * np.repeat(range(len(labels)), rows)[
        :, None
    ], y


def scores_of(model):
    return open_set_scores(TRUTH, model.predict(TEST), normal_label="normal", known_classes=model.classes_)


def test_an_unseen_attack_is_unknown_and_known_ones_are_named(guard):
    scores = scores_of(guard)
    assert 0.003 < scores.false_alarm_rate < 0.013
    assert min(scores.known_recall, scores.known_named) > 0.94
    assert min(scores.unseen_recall, scores.unseen_called_unknown) > 0.95


def test_a_row_far_beyond_a_known_attack_does_not_get_its_name():
    guard = OpenSetClassifier(0, random_state=0).fit(*blobs([0, 1]))
    assert guard.predict([[0, 0, 0], [8, 8, 8], [800, 800, 800]]).tolist() == [0, 1, "unknown"]


def test_a_row_that_is_odd_only_in_combination_is_caught():
    along = np.random.default_rng(0).uniform(1, 9, (3000, 1))
    guard = OpenSetClassifier(random_state=0).fit(along + np.random.default_rng(1).normal(0, 0.1, (3000, 2)))
    assert guard.predict([[3, 3], [7, 7], [3, 7]]).tolist() == ["normal", "normal", "unknown"]


def test_normal_rows_alone_are_enough():
    guard = OpenSetClassifier(random_state=0).fit(TRAIN[LABELS == "normal"], LABELS[LABELS == "normal"])
    assert set(guard.predict(TEST)) == {"normal", "unknown"}
    assert scores_of(guard).false_alarm_rate < 0.013
    assert scores_of(guard).unseen_recall > 0.8


def test_another_classifier_gets_the_rows_as_given():
    clf = make_pipeline(Preprocessor(scale=True), LogisticRegression())
    guard = OpenSetClassifier(clf=clf, random_state=0).fit(TRAIN, LABELS)
    assert scores_of(guard).unseen_recall > 0.9
    assert guard.explain(TEST[TRUTH == "exfiltration"].head(1))[0][0].column in ("bytes_sent", "packets")


def test_a_classifier_that_is_sure_and_wrong_leaves_the_budget_to_novelty():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(4000, 3)), rng.normal(size=(400, 3))]
    X[:, 0] = np.r_[rng.random(4000) < 0.9, np.zeros(400)]  # a tenth of normal rows look just like the attack
    guard = OpenSetClassifier(0, clf=GaussianNB(), random_state=0).fit(X, np.repeat([0, 1], [4000, 400]))
    assert guard.predict([[1, 30, 30]]) == "unknown"


def test_verdicts_agree_with_the_single_calls_and_keep_the_index(guard):
    rows = TEST.iloc[::-7]
    verdicts = guard.verdicts(rows)
    assert verdicts.index.equals(rows.index)
    np.testing.assert_array_equal(verdicts["prediction"], guard.predict(rows))
    np.testing.assert_array_equal(verdicts["alarm_score"], guard.alarm_score(rows))
    np.testing.assert_array_equal(verdicts["alarm"], verdicts["prediction"] != "normal")
    assert verdicts["confidence"].between(0, 1).all()
    assert guard.verdicts(rows.head(0)).empty


def test_a_row_scores_the_same_in_any_batch_on_any_threads(guard):
    expected = guard.verdicts(TEST)
    wild = TEST.head(1).assign(duration=1e308, packets=2**62, service="irc")
    pd.testing.assert_frame_equal(
        guard.verdicts(pd.concat([wild, TEST.head(50)])).iloc[1:], expected.head(50)
    )
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda row: guard.verdicts(TEST.iloc[[row]]), range(20)))
    pd.testing.assert_frame_equal(pd.concat(singles), expected.head(20))
    serial = OpenSetClassifier("normal", n_jobs=1, random_state=0).fit(TRAIN, LABELS)
    pd.testing.assert_frame_equal(serial.verdicts(TEST), expected)


def test_the_rate_changes_on_a_saved_model_with_no_refit(guard, tmp_path):
    save(guard, tmp_path / "guard.confide")
    loaded = load(tmp_path / "guard.confide")
    pd.testing.assert_frame_equal(loaded.verdicts(TEST), guard.verdicts(TEST))
    assert loaded.explain(TEST.head(20)) == guard.explain(TEST.head(20))
    assert 0.035 < scores_of(loaded.set_params(false_alarm_rate=0.05)).false_alarm_rate < 0.06
    with pytest.raises(ConfideError, match="needs 99,999 distinct normal rows"):
        loaded.set_params(false_alarm_rate=1e-5).predict(TEST)


def test_recalibrating_restores_the_budget_at_another_site(guard):
    guard, site = copy.deepcopy(guard), NORMAL.assign(bytes_sent=NORMAL["bytes_sent"] * 8)
    before = guard.verdicts(site[3000:])["alarm"].mean()
    with pytest.raises(ConfideError, match="needs 99 distinct normal rows"):
        guard.recalibrate(site[:50])
    assert guard.verdicts(site[3000:])["alarm"].mean() == before > 0.05
    assert 0.003 < guard.recalibrate(site[:3000]).verdicts(site[3000:])["alarm"].mean() < 0.015


def test_unseen_categories_and_huge_values_alarm_but_a_missing_cell_does_not(guard):
    rows = NORMAL.head(200)
    for change in ({"service": "irc"}, {"duration": np.inf}, {"duration": -1e308}, {"packets": 2**62}):
        assert guard.verdicts(rows.assign(**change))["alarm"].mean() > 0.9
    for change in ({"service": None}, {"duration": np.nan}):
        assert guard.verdicts(rows.assign(**change))["alarm"].mean() < 0.1


def test_a_class_called_unknown_stays_apart_from_unseen_attacks():
    guard = OpenSetClassifier(random_state=0).fit(*blobs(["normal", "unknown"]))
    assert guard.predict([[8, 8, 8], [-90, 0, 0]]).tolist() == ["unknown", "unknown?"]
    assert guard.score([[8, 8, 8], [-90, 0, 0]], ["unknown", "worm"]) == 1


@pytest.mark.parametrize("labels", [[5, 2], [0.0, 1.0], [False, True]])
def test_labels_keep_their_type(labels):
    answers = (
        OpenSetClassifier(labels[0], random_state=0).fit(*blobs(labels)).predict([[0] * 3, [8] * 3]).tolist()
    )
    assert answers == labels
    assert type(answers[0]) is type(labels[0])


def test_a_numeric_unknown_label_keeps_predictions_numeric():
    answers = OpenSetClassifier(0, unknown_label=-1).fit(*blobs([0, 1])).predict([[-90, 0, 0]])
    assert (answers.dtype.kind, answers[0]) == ("i", -1)
    with pytest.raises(ConfideError, match="1 is a class"):
        OpenSetClassifier(0, unknown_label=1).fit(*blobs([0, 1]))


@pytest.mark.parametrize("model", [OpenSetClassifier, AnomalyDetector])
def test_constant_and_empty_columns_and_a_class_of_one_row(model):
    X, y = blobs(["normal", "dos"])
    frame = pd.DataFrame(X).assign(same=3, blank=np.nan, no_text=None, huge=1e308).rename(columns=str)
    fitted = model(random_state=0).fit(frame, [*y[:-1], "lone"])
    assert np.isfinite(fitted.alarm_score(frame)).all()
    assert fitted.drifted_columns(frame) == {}
    assert fitted.explain(frame.head(1).assign(same=9000))[0][0].column == "same"


def test_every_form_of_a_table_gives_the_same_scores():
    X, y = blobs(["normal", "dos"])
    frame = pd.DataFrame(X, columns=list("abc"))
    forms = [X, X.tolist(), frame, pl.from_pandas(frame), sparse.csr_array(X), sparse.csc_matrix(X)]
    scores = [OpenSetClassifier(random_state=0).fit(form, y).alarm_score(form) for form in forms]
    np.testing.assert_array_equal(scores, [scores[0]] * len(forms))


def test_mistakes_name_their_cause(guard):
    with pytest.raises(ConfideError, match=r"No row is labelled 'benign'.*'normal'"):
        OpenSetClassifier("benign").fit(TRAIN, LABELS)
    with pytest.raises(ConfideError, match="No class is named as benign"):
        OpenSetClassifier().fit(*blobs(["a", "b"]))
    with pytest.raises(ConfideError, match="lacks 'packets'"):
        guard.predict(TEST.drop(columns="packets"))
    with pytest.raises(ConfideError, match="must be a PyOD detector"):
        AnomalyDetector(detector=IsolationForest()).fit(blobs([0])[0])


def test_a_grid_search_leaves_out_attacks():
    guard = OpenSetClassifier(clf=ConfidenceBagging(n_base=10), random_state=0)
    search = GridSearchCV(guard, {"false_alarm_rate": [0.01, 0.5]}, cv=LeaveOneAttackOut())
    assert search.fit(*blobs(["normal", "dos", "scan"])).best_params_ == {"false_alarm_rate": 0.01}


def test_the_detector_finds_outliers_that_were_among_its_training_rows():
    rng = np.random.default_rng(0)

    def rows(normal, outliers):
        return np.r_[rng.normal(size=(normal, 6)), rng.normal(5, 0.3, size=(outliers, 6))]

    flags = AnomalyDetector(0.02, random_state=0).fit(rows(5000, 50)).predict(rows(5000, 50))
    assert flags[5000:].mean() > 0.9
    assert flags[:5000].mean() < 0.02


class LargestClassIsNormal(OpenSetClassifier):
    """scikit-learn's checks name their classes as they please."""

    def _learn_labels(self, y, n_rows):
        self._y = y
        try:
            return super()._learn_labels(y, n_rows)
        finally:
            del self._y

    def _find_normal(self, names):
        return 0 if self._y is None else int(np.unique(np.asarray(self._y), return_counts=True)[1].argmax())


# The checks' tables have a few rows, which can only promise a loose rate.
@parametrize_with_checks(
    [
        LargestClassIsNormal(false_alarm_rate=0.25, unknown_label=-9, clf=ConfidenceBagging(n_base=10)),
        AnomalyDetector(0.25),
    ],
    expected_failed_checks=lambda _: {"check_classifiers_one_label": "it spends its budget on false alarms"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
