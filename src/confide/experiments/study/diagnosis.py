"""What may hold one model back, as seen on validation rows alone, and the recipe that would mend it."""

import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from confide.experiments.study.bench import Fit, Validated
from confide.experiments.study.catalog import Recipe

SMALL_CLASS = 10  # training rows
_IMBALANCE = 10
_POOR_RECALL = 0.8
_OVERFIT = 0.1  # of MCC
_SHARES = re.compile("ratio$|sample|fraction|max_features|perc_|_thr$")  # parameters that end at 1


@dataclass(frozen=True)
class Remedy:
    cause: str
    action: str
    recipe: Recipe


def remedies(fit: Fit) -> list[Remedy]:
    recipe, found = fit.recipe, []

    def with_params(cause: str, change: Any) -> None:
        action = "set " + ", ".join(f"{name}={value}" for name, value in change.items())
        found.append(Remedy(cause, action, replace(recipe, params={**recipe.params, **change})))

    if not fit.converged:
        iterations = recipe.inducer.make(recipe.params, 0).get_params().get("max_iter", 0)
        if iterations > 0:
            with_params("failed convergence", {"max_iter": 10 * iterations})
    if neglected_classes(fit) and not recipe.balanced:
        found.append(Remedy("imbalance", "weigh rare classes more", replace(recipe, balanced=True)))
    if overfits(fit) and recipe.inducer.restraint:
        with_params("overfitting", recipe.inducer.restraint)
    for name, value in beyond_edges(recipe).items():
        with_params("optimum at the grid's edge", {name: value})
    return found


def overfits(fit: Fit) -> bool:
    return fit.train_mcc - fit.scores.mcc > _OVERFIT


def neglected_classes(validated: Validated) -> list[int]:
    """Classes that are far rarer than the largest and often missed, though not too small to learn."""
    counts, scores = validated.problem.counts, validated.scores
    missed = ((scores.recall < _POOR_RECALL) & (scores.support > 0))[: len(counts)]
    return np.flatnonzero(missed & (counts >= SMALL_CLASS) & (counts * _IMBALANCE <= counts.max())).tolist()


def beyond_edges(recipe: Recipe) -> dict[str, Any]:
    """For each parameter whose best value is the least or greatest of three or more, the next one out."""
    beyond = {}
    for name, values in recipe.inducer.grid.items():
        best = recipe.params.get(name)
        ladder = sorted({float(v) for v in values if _is_number(v)})
        if len(ladder) < 3 or not _is_number(best) or ladder[0] <= 0:
            continue
        best, whole = float(str(best)), isinstance(best, int)
        if best <= ladder[0]:
            value = best * ladder[0] / ladder[1]
        elif best >= ladder[-1] and None not in values:  # None is "no limit", which lies further out
            value = best * ladder[-1] / ladder[-2]
            value = min(value, 1.0) if not whole and _SHARES.search(name) else value
        else:
            continue
        value = max(1, round(value)) if whole else float(f"{value:.3g}")
        if value != best:
            beyond[name] = value
    return beyond


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
