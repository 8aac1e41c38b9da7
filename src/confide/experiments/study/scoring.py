"""Score the winner's one set of test predictions: overall, by class, on unseen rows, and as curves."""

from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from confide.experiments.study.problem import Problem, overall
from confide.metrics import confusion_from_codes, mcc_from_confusion, mcc_interval_from_confusion

_CURVES = 8
_CURVE_POINTS = 200
_LEAST_IN_BIN = 5


def score_test(problem: Problem, proba: np.ndarray) -> dict[str, Any]:
    truth, predicted, unseen = problem.y_test, proba.argmax(axis=1), ~problem.rows.seen
    scores = problem.scores(truth, predicted)
    curves = {
        code: _precision_recall(truth == code, proba[:, code])
        for code in range(proba.shape[1])
        if scores.support[code]
    }
    classes = [
        row
        | {
            "training_rows": int(problem.counts[code]) if code < len(problem.counts) else 0,
            "mcc": float(mcc_from_confusion(confusion_from_codes(truth == code, predicted == code, 2))),
            "accuracy": float(np.mean((truth == code) == (predicted == code))),
            "average_precision": curves[code]["average_precision"] if code in curves else None,
        }
        for code, row in enumerate(scores.to_dict()["classes"])
    ]
    # With two classes the rarer is the one of interest. With many, the hardest are.
    positive = int(problem.counts.argmin())
    hardest = sorted(curves, key=lambda code: curves[code]["average_precision"])[:_CURVES]
    is_binary = proba.shape[1] == 2 and positive in curves
    calibrated = np.array([positive]) if is_binary else np.arange(proba.shape[1])
    sureness, right = proba[:, calibrated].ravel(), (truth[:, None] == calibrated).ravel()
    return _headline(problem, truth, predicted) | {
        "unseen": _headline(problem, truth[unseen], predicted[unseen]) if unseen.any() else None,
        "classes": classes,
        "confusion": scores.confusion.tolist(),
        "precision_recall": [
            {"class": problem.names[c], **curves[c]} for c in ([positive] if is_binary else hardest)
        ],
        "calibration": {
            "class": problem.names[positive] if is_binary else None,
            **_calibration(sureness, right),
        },
    }


def _headline(problem: Problem, truth: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    scores = problem.scores(truth, predicted)
    interval = mcc_interval_from_confusion(scores.confusion, seed=problem.settings.seed)
    return {
        "rows": scores.rows,
        **overall(scores),
        "mcc_interval": [interval.low, interval.high],
        "one_class": int((scores.support > 0).sum()) == 1,  # the MCC is then 0 whatever is predicted
        "majority": {"class": scores.majority_class, "accuracy": scores.majority_accuracy},
    }


def _precision_recall(truth: np.ndarray, sureness: np.ndarray) -> dict[str, Any]:
    precision, recall, _ = precision_recall_curve(truth, sureness, drop_intermediate=True)
    # Evenly spaced along the curve's length, which keeps its corners.
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(recall)) + np.abs(np.diff(precision)))])
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)))
    return {
        "average_precision": float(-np.sum(np.diff(recall) * precision[:-1])),
        "recall": recall[kept].round(4).tolist(),
        "precision": precision[kept].round(4).tolist(),
    }


def _calibration(sureness: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    tenth = np.minimum((sureness * 10).astype(int), 9)
    rows = np.bincount(tenth)
    shown = rows >= min(_LEAST_IN_BIN, rows.max())
    return {
        "predicted": (np.bincount(tenth, sureness)[shown] / rows[shown]).round(4).tolist(),
        "observed": (np.bincount(tenth, right)[shown] / rows[shown]).round(4).tolist(),
        "rows": rows[shown].tolist(),
    }
