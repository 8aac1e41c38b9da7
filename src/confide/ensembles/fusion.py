"""Fusion: admit learners by their confidence, then average their probabilities (eq. 4 to 8 of the paper)."""

from typing import NamedTuple

import numpy as np

from confide.trees.predicting import LEAST_WEIGHT


class Rule(NamedTuple):
    """Who is admitted for a row, and how they count. The default admits everyone, equally."""

    n_decisors: int = 0  # the most confident so many, and all who tie with them; 0 to admit by `conf_thr`
    conf_thr: float = 0.0  # those at least this confident or, if nobody is, the most confident
    weighted: bool = False


def decisors_of_share(perc_decisors: float, n_base: int) -> int:
    return max(1, int(perc_decisors * n_base + 1e-9))  # 0.29 * 100 is a little under 29 in floats


def fuse(proba: np.ndarray, confidence: np.ndarray, rule: Rule) -> np.ndarray:
    """Fuse `proba[learner, row, class]`, given `confidence[learner, row]`, into `[row, class]`."""
    weights = np.maximum(confidence, LEAST_WEIGHT) if rule.weighted else np.ones_like(confidence)
    if rule.n_decisors:
        weights *= confidence >= np.sort(confidence, axis=0)[max(len(confidence) - rule.n_decisors, 0)]
    elif rule.conf_thr:
        weights *= confidence >= np.minimum(rule.conf_thr, confidence.max(axis=0))
    fused = np.zeros(proba.shape[1:])
    for learner_proba, weight in zip(
        proba, weights, strict=True
    ):  # in order, so that every batch rounds alike
        fused += learner_proba * weight[:, None]
    return fused / across_classes(np.add, fused)[:, None]


def across_classes(operation: np.ufunc, proba: np.ndarray) -> np.ndarray:
    """Reduce each row a column at a time, which for few columns is ten times faster than `axis=1`."""
    result = proba[:, 0].copy()
    for column in proba.T[1:]:
        operation(result, column, out=result)
    return result
