"""The work that a study hands to its workers. Each function takes one prepared table."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from confide.ensembles.member import Member, class_proba
from confide.metrics import confusion_from_codes, mcc_from_confusion

_RECALLED_ROWS = 300  # training rows that are scored to see whether a model overfits
_LEAK_ROWS = 2_000

_warm: set[type] = set()


@dataclass(frozen=True)
class Prepared:
    """Preprocessed rows to learn from and to predict. Every prefix of either is a stratified sample."""

    X: np.ndarray
    y: np.ndarray
    X_held: np.ndarray
    n_classes: int


def validate(table: Prepared, estimator: Any, rows: int, held: int) -> dict[str, Any]:
    """Fit on the first `rows` training rows, and predict the first `held` held-out rows."""
    result = refit(table, estimator, rows, held)
    model, recalled = result.pop("model"), np.arange(rows)[:: max(1, rows // _RECALLED_ROWS)]
    predicted = class_proba(model, table.X[recalled], table.n_classes).argmax(axis=1)
    return result | {
        "proba": result["proba"].astype(np.float32),
        "train_mcc": _mcc(table, recalled, predicted),
    }


def refit(table: Prepared, estimator: Any, rows: int, held: int) -> dict[str, Any]:
    """As `validate`, but keep the fitted model."""
    with sklearn.config_context(assume_finite=True):
        _warm_up(table, estimator)
        started = time.perf_counter()
        model = clone(estimator).fit(table.X[:rows], table.y[:rows])
        fitted = time.perf_counter()
        proba = class_proba(model, table.X_held[:held], table.n_classes)
    return {
        "model": model,
        "proba": proba,
        "fit_seconds": fitted - started,
        "row_seconds": (time.perf_counter() - fitted) / len(proba),
        "gpu": bool(getattr(model, "on_gpu_", False)),
    }


def single_columns(table: Prepared, sources: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """The validation MCC of a small tree that sees only one of the table's columns, for each of them."""
    X, y, held = table.X[:_LEAK_ROWS], table.y[:_LEAK_ROWS], table.X_held[: len(truth)]
    tree = DecisionTreeClassifier(max_leaf_nodes=4 * table.n_classes, random_state=0)
    confusions = []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for source in np.unique(sources):
            predicted = tree.fit(X[:, sources == source], y).predict(held[:, sources == source])
            confusions.append(confusion_from_codes(truth, predicted, table.n_classes))
    return {"mcc": mcc_from_confusion(np.stack(confusions))}


def shuffle_columns(table: Prepared, model: Any, groups: list[np.ndarray]) -> dict[str, Any]:
    """The fall in the true class's mean probability when each group of columns is shuffled."""
    rows = len(table.y)
    order = np.random.default_rng(0).permutation(rows)
    copies = np.tile(table.X, (len(groups) + 1, 1, 1))
    for copy, columns in zip(copies[1:], groups, strict=True):
        copy[:, columns] = table.X[order][:, columns]
    proba = model.predict_proba(copies.reshape(-1, table.X.shape[1])).reshape(len(copies), rows, -1)
    right = proba[:, np.arange(rows), table.y].mean(axis=1)
    return {"fall": right[0] - right[1:]}


def _warm_up(table: Prepared, estimator: Any) -> None:
    """Load or compile confide's kernels, whose seconds would else pass for the model's own."""
    kind = type(getattr(estimator, "estimator", None))
    if kind.__module__.startswith("confide.ensembles.") and kind is not Member and kind not in _warm:
        _warm.add(kind)
        clone(estimator).fit(table.X[:50], table.y[:50]).predict_proba(table.X[:50])


def _mcc(table: Prepared, rows: np.ndarray, predicted: np.ndarray) -> float:
    return float(mcc_from_confusion(confusion_from_codes(table.y[rows], predicted, table.n_classes)))
