"""Confidence ensembles that detect intrusions, failures and anomalies in tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use: scikit-learn and Numba take a second to import, and `confide --help` needs neither.
_HOMES = {
    "ConfidenceBagging": "confide.ensembles.bagging",
    "ConfidenceBoosting": "confide.ensembles.boosting",
    "ConfideError": "confide.support.errors",
    "DecisionTree": "confide.trees.classifier",
}

__all__ = ["ConfideError", "ConfidenceBagging", "ConfidenceBoosting", "DecisionTree", "metrics"]

if TYPE_CHECKING:
    from confide import metrics
    from confide.ensembles.bagging import ConfidenceBagging
    from confide.ensembles.boosting import ConfidenceBoosting
    from confide.support.errors import ConfideError
    from confide.trees.classifier import DecisionTree


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("confide.metrics")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'confide' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
