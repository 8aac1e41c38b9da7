import numpy as np
import pytest
from pyod.models.cblof import CBLOF
from pyod.models.copod import COPOD
from pyod.models.ecod import ECOD
from pyod.models.gmm import GMM
from pyod.models.hbos import HBOS
from pyod.models.pca import PCA
from sklearn.pipeline import make_pipeline

from confide import AnomalyDetector, ConfideError, ConfidenceBoosting
from confide.ensembles.detectors import DetectorLearner, fit_detector
from confide.metrics import mcc
from confide.tables.preprocessing import Preprocessor
from confide.tables.synthetic import disk_health


def crowded_outliers(seed):
    """A fifth of the rows are outliers so alike that they fill a histogram's bins."""
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(size=(1600, 8)), rng.normal(3, 0.45, size=(400, 8))], np.repeat(
        [0, 1], [1600, 400]
    )


X, _ = crowded_outliers(0)
NEW, TRUTH = crowded_outliers(1)


def test_boosting_on_inliers_unmasks_outliers_that_the_bare_detector_misses():
    bare = HBOS(contamination=0.2).fit(X)
    boosted = ConfidenceBoosting(bare, random_state=0).fit(X)
    assert mcc(TRUTH, boosted.predict(NEW)) > mcc(TRUTH, bare.predict(NEW)) + 0.05


def test_the_probability_rises_with_the_score_and_crosses_a_half_at_the_threshold():
    learner = DetectorLearner(PCA()).fit(X)
    scores, proba = learner.detector.decision_function(NEW), learner.predict_proba(NEW)[:, 1]
    assert (np.diff(proba[np.argsort(scores)]) > 0).all()
    np.testing.assert_array_equal(proba > 0.5, learner.detector.predict(NEW))


class ScaledByItsBatch(GMM):
    def decision_function(self, X):
        scores = super().decision_function(X)
        return scores / scores.max()


@pytest.mark.parametrize("detector", [ECOD(), COPOD(), ScaledByItsBatch()])
def test_a_detector_that_depends_on_its_batch_is_refused(detector):
    for model in (ConfidenceBoosting(detector), AnomalyDetector(detector=detector)):
        with pytest.raises(ConfideError, match="differently in different batches"):
            model.fit(X)


def test_a_detector_that_was_told_its_components_gets_every_column():
    model = ConfidenceBoosting(PCA(n_components=7), n_base=2).fit(X)
    assert [len(columns) for columns in model.estimators_features_] == [8, 8]


def test_cblof_is_clustered_again_where_it_gives_up():
    even = np.random.default_rng(0).random((64, 2))

    def gives_up(seed):
        try:
            CBLOF(alpha=0.91, random_state=seed).fit(even)
        except ValueError:
            return True
        return False

    seed = next(seed for seed in range(40) if gives_up(seed) and not gives_up(seed + 1))
    assert len(fit_detector(CBLOF(alpha=0.91, random_state=seed), even).labels_) == 64


@pytest.mark.parametrize("detector", [GMM(), ConfidenceBoosting(PCA(), n_base=3)])
def test_any_detector_holds_a_budget(detector):
    fleet, later = (disk_health(6000, seed).drop(columns=["serial_number", "status"]) for seed in (0, 1))
    model = AnomalyDetector(0.03, detector=make_pipeline(Preprocessor(), detector), random_state=0).fit(fleet)
    assert 0.015 < model.predict(later).mean() < 0.04
    assert model.explain(later.head(1).assign(crc_errors=5000))[0][0].column == "crc_errors"
