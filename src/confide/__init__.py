"""Confidence ensembles that detect intrusions, failures and anomalies in tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use: scikit-learn and Numba take a second to import, and `confide --help` needs neither.
_HOMES = {
    "Abstaining": "confide.ensembles.abstention",
    "AnomalyDetector": "confide.ensembles.open_set",
    "ConfideError": "confide.support.errors",
    "ConfidenceBagging": "confide.ensembles.bagging",
    "ConfidenceBoosting": "confide.ensembles.boosting",
    "DecisionTree": "confide.trees.classifier",
    "LogitBoost": "confide.ensembles.logitboost",
    "OpenSetClassifier": "confide.ensembles.open_set",
    "TableModel": "confide.models.table_model",
    "campaign": "confide.experiments.campaign.api",
    "evaluate": "confide.models.evaluation",
    "export_onnx": "confide.models.onnx",
    "fit_table": "confide.models.training",
    "inspect": "confide.models.inspection",
    "load": "confide.models.file",
    "load_dataset": "confide.tables.dataset",
    "predict_file": "confide.models.scoring",
    "read_table": "confide.tables.reading",
    "save": "confide.models.file",
    "study": "confide.experiments.study",
}

__all__ = ["metrics", *_HOMES]

if TYPE_CHECKING:
    from confide import metrics as metrics
    from confide.ensembles.abstention import Abstaining as Abstaining
    from confide.ensembles.bagging import ConfidenceBagging as ConfidenceBagging
    from confide.ensembles.boosting import ConfidenceBoosting as ConfidenceBoosting
    from confide.ensembles.logitboost import LogitBoost as LogitBoost
    from confide.ensembles.open_set import AnomalyDetector as AnomalyDetector
    from confide.ensembles.open_set import OpenSetClassifier as OpenSetClassifier
    from confide.experiments.campaign.api import campaign as campaign
    from confide.experiments.study import study as study
    from confide.models.evaluation import evaluate as evaluate
    from confide.models.file import load as load
    from confide.models.file import save as save
    from confide.models.inspection import inspect as inspect
    from confide.models.onnx import export_onnx as export_onnx
    from confide.models.scoring import predict_file as predict_file
    from confide.models.table_model import TableModel as TableModel
    from confide.models.training import fit_table as fit_table
    from confide.support.errors import ConfideError as ConfideError
    from confide.tables.dataset import load_dataset as load_dataset
    from confide.tables.reading import read_table as read_table
    from confide.trees.classifier import DecisionTree as DecisionTree


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("confide.metrics")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'confide' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
