"""The classifiers that are compared, each with its default settings, on the same number of threads."""

from typing import Any

from benchmarks.protocol import THREADS

OURS = "confide"
PEERS = ["XGBoost", "LightGBM", "scikit-learn", "Intel"]


def make_contender(name: str) -> Any:
    # Imported one at a time, so that a process which measures memory loads no other.
    settings: dict[str, Any] = {"n_jobs": THREADS, "random_state": 0}
    match name:
        case "confide":
            from confide import ConfidenceBoosting as Model
        case "XGBoost":
            from xgboost import XGBClassifier as Model
        case "LightGBM":
            from lightgbm import LGBMClassifier as Model

            settings["verbose"] = -1
        case "scikit-learn":
            from sklearn.ensemble import RandomForestClassifier as Model
        case "Intel":
            from sklearnex.ensemble import RandomForestClassifier as Model
    return Model(**settings)
