"""Calibration by one number: a power on the probabilities, which never changes the leading class."""

import numpy as np
from scipy.optimize import minimize_scalar

from confide.trees.predicting import FLOOR

_MOST_ROWS = 2_000
_LEAST_POWER, _MOST_POWER = 0.02, 4.0


def sharpen(proba: np.ndarray, sharpness: float) -> np.ndarray:
    """Lift each probability off zero, raise it to a power, and normalise."""
    powers = (proba + FLOOR / proba.shape[1]) ** sharpness
    return powers / powers.sum(axis=1, keepdims=True)


def best_sharpness(votes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The power with the least Brier score, on `votes[row, class]` of learners that did not see the row.

    Log loss would flatten every probability to suit the few rows that all the learners got wrong.
    """
    n_classes = votes.shape[1]
    totals = votes @ np.ones(n_classes, votes.dtype)
    weights = weights * (totals > 0)
    weights *= np.count_nonzero(weights) / (weights.sum() or 1)
    # Most rows are unanimous and right; one row stands for them all, and a sample for the rest.
    is_easy = votes[np.arange(len(labels)), labels] == totals
    rows = np.flatnonzero(~is_easy & (weights > 0))
    stride = 1 + len(rows) // _MOST_ROWS
    rows = rows[::stride]
    proba = np.vstack((votes[rows] / totals[rows, None], np.eye(1, n_classes)))
    logs = np.log(proba + FLOOR / n_classes).T.astype(np.float32, order="C")
    truth = np.append(labels[rows], 0), np.arange(len(proba))
    counts = np.append(weights[rows] * stride, weights[is_easy].sum())

    def loss(log_power: float) -> float:
        errors = np.exp(float(np.exp(log_power)) * logs)
        errors /= errors.sum(axis=0)
        errors[truth] -= 1
        return float(counts @ (errors * errors).sum(axis=0)) + log_power**2  # few rows leave the power near 1

    bounds = np.log([_LEAST_POWER, _MOST_POWER])
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.03}).x))
