"""Bases by name: confide's tree, and the 13 of the paper with its settings."""

from typing import Any, NamedTuple

from confide.support.errors import ConfideError
from confide.support.extras import require


class Base(NamedTuple):
    module: str
    name: str
    settings: dict[str, Any]

    @property
    def is_detector(self) -> bool:
        return self.module.startswith("pyod")


BASES = {
    "tree": Base("confide.trees.classifier", "DecisionTree", {}),
    "gnb": Base("sklearn.naive_bayes", "GaussianNB", {}),
    "lda": Base("sklearn.discriminant_analysis", "LinearDiscriminantAnalysis", {}),
    "lr": Base(
        "sklearn.linear_model", "LogisticRegression", {"solver": "sag", "max_iter": 1000, "tol": 0.001}
    ),
    "dt": Base("sklearn.tree", "DecisionTreeClassifier", {}),
    "rf": Base("sklearn.ensemble", "RandomForestClassifier", {}),
    "et": Base("sklearn.ensemble", "ExtraTreesClassifier", {}),
    "logitboost": Base("confide.ensembles.logitboost", "LogitBoost", {}),
    "xgboost": Base("xgboost", "XGBClassifier", {}),
    "hbos": Base("pyod.models.hbos", "HBOS", {}),
    "iforest": Base("pyod.models.iforest", "IForest", {}),
    "cblof": Base("pyod.models.cblof", "CBLOF", {}),
    "pca": Base("pyod.models.pca", "PCA", {}),
    "inne": Base("pyod.models.inne", "INNE", {}),
}

PAPER_BASES = [name for name in BASES if name != "tree"]


def make_base(name: str, **settings: Any) -> Any:
    """An unfitted base, such as `make_base("hbos", contamination=0.05)`."""
    if (base := BASES.get(name.lower())) is None:
        raise ConfideError(f"There is no base called {name!r}. Choose from {', '.join(BASES)}.")
    return getattr(require(base.module), base.name)(**{**base.settings, **settings})
