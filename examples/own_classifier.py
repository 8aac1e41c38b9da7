"""Wrap your own classifier in an ensemble, tune it with GridSearchCV, and get a table for a paper."""

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from confide import ConfidenceBoosting, campaign
from confide.tables.preprocessing import Preprocessor
from confide.tables.synthetic import disk_health, network_flows


class NearestMean(ClassifierMixin, BaseEstimator):
    """A base needs `fit`, `predict_proba` and `classes_`."""

    def __init__(self, sharpness=1.0):
        self.sharpness = sharpness

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict_proba(self, X):
        distances = np.linalg.norm(X[:, None] - self.means_, axis=2)
        return softmax(-self.sharpness * distances, axis=1)


# Tune on rows that the table below never sees, or the table would flatter the result.
tuning = network_flows(1_500, seed=1)
search = GridSearchCV(
    make_pipeline(Preprocessor(), ConfidenceBoosting(NearestMean(), n_base=10, conf_thr=0.8, random_state=0)),
    {"confidenceboosting__clf__sharpness": [1, 10], "confidenceboosting__sampling_ratio": [0.2, 0.5]},
    scoring="matthews_corrcoef",
    cv=3,
).fit(tuning.drop(columns="label"), tuning["label"] != "normal")
print(f"Best settings: {search.best_params_}, MCC {search.best_score_:.3f}\n")

result = campaign(
    {"flows": network_flows(1_500, seed=2), "disks": disk_health(1_500, seed=2)},
    label=["label", "status"],
    bases={"Nearest mean": search.best_estimator_[-1].clf, "LDA": "lda"},
    leave_out=0,
    defaults=False,
)
print(result.markdown("gain_mcc"))
print(result.latex("gain_mcc"))
