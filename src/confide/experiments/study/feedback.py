"""The feedback analyser: trace a poor or suspicious result to the engine behind it, and say what to do.

A check is a function here that yields findings, listed in `_CHECKS`.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from confide.experiments.study.diagnosis import SMALL_CLASS, beyond_edges, neglected_classes, overfits
from confide.experiments.study.findings import ANALYSIS, ENSEMBLE, PREPROCESSING, TUNING, Finding, shortcuts
from confide.experiments.study.search import Search
from confide.experiments.study.settings import METRICS
from confide.support.errors import name_some

_CHANCE_MCC = 0.05
_LEAK_MCC = 0.95
_REPEATS = 0.02  # of the test rows
_NOTABLE = 0.01  # of MCC, or of rows

Test = dict[str, Any]


def analyse(search: Search, test: Test) -> list[Finding]:
    """Every finding, the warnings first."""
    findings = [finding for check in _CHECKS for finding in check(search, test)]
    return sorted([*findings, *shortcuts(search)], key=lambda finding: not finding.warning)


def _chance(search: Search, test: Test) -> Iterator[Finding]:
    low, high = test["mcc_interval"]
    if test["one_class"]:
        text = f"Every test row is {test['majority']['class']!r}, so the MCC is 0 whatever the model does."
        advice = "Split another way, or hold out more rows with --test-share."
        yield Finding("one_test_class", ANALYSIS, "The test rows hold one class", text, advice, warning=True)
    elif low < _CHANCE_MCC:
        text = f"The interval of the test MCC is {low:.3f} to {high:.3f}, and guessing scores 0."
        advice = "Check that the labels belong to these rows. Else find other features, or more rows."
        yield Finding("chance", ANALYSIS, "The winner may be only guessing", text, advice, warning=True)


def _leak(search: Search, test: Test) -> Iterator[Finding]:
    if search.strongest_column is None:
        text, advice = "The time ran out before single columns were tried.", "Raise --time-budget."
        yield Finding("leak_unchecked", PREPROCESSING, "Strong columns were not checked", text, advice)
    elif search.strongest_column[1] >= _LEAK_MCC:
        column, mcc = search.strongest_column
        title = f"The column {column!r} may give the answer away"
        text = f"On its own it reaches a validation MCC of {mcc:.3f}."
        advice = "If it is known only after the fact, or only marks how the data was gathered, --drop it."
        yield Finding("leak", PREPROCESSING, title, text, advice, warning=True)


def _repeats(search: Search, test: Test) -> Iterator[Finding]:
    share, unseen = float(search.bench.problem.rows.seen.mean()), test["unseen"]
    if share < _REPEATS:
        return
    title = f"{share:.0%} of the test rows repeat a training row"
    text, flatters = "Too few other rows are left to show more than that the model remembers.", True
    if unseen and not unseen["one_class"]:
        text = (
            f"The MCC is {test['mcc']:.3f} on all, and {unseen['mcc']:.3f} on the other {unseen['rows']:,}."
        )
        flatters = test["mcc"] - unseen["mcc"] > _NOTABLE
    advice = "Expect the score on unseen rows from new data. Split by source with --group, or by --time."
    yield Finding("repeats", PREPROCESSING, title, text, advice, warning=flatters)


def _shift(search: Search, test: Test) -> Iterator[Finding]:
    validation = search.winner.entry.validated.scores.mcc
    if not test["one_class"] and validation > test["mcc_interval"][1] + 2 * _NOTABLE:
        title = "The test rows are harder than validation promised"
        text = f"The MCC falls from {validation:.3f} on validation rows to {test['mcc']:.3f} on test rows."
        advice = "Trust the test score. If the data drifts, train on recent rows and validate with --time."
        yield Finding("shift", ANALYSIS, title, text, advice, warning=True)


def _small_classes(search: Search, test: Test) -> Iterator[Finding]:
    if small := [row["class"] for row in test["classes"] if 0 < row["training_rows"] < SMALL_CLASS]:
        title = "Some classes are too small to learn"
        text = f"Under {SMALL_CLASS} training rows each: {name_some(small)}. Their scores are mostly luck."
        advice = "Gather more rows of them, or merge them into a broader class."
        yield Finding("small_class", PREPROCESSING, title, text, advice, warning=True)
    if new := [row["class"] for row in test["classes"] if not row["training_rows"]]:
        title = "Some classes never occur in training"
        text = f"Every test row of {name_some(new)} counts as an error."
        advice = "Split another way, or use confide fit --normal, whose models alarm on unseen classes."
        yield Finding("new_class", PREPROCESSING, title, text, advice, warning=True)
    if untested := [row["class"] for row in test["classes"] if not row["rows"]]:
        text = f"The test score says nothing of {name_some(untested)}."
        advice = "Gather more rows of them, or split another way."
        yield Finding("untested_class", ANALYSIS, "Some classes are untested", text, advice, warning=True)


def _imbalance(search: Search, test: Test) -> Iterator[Finding]:
    validated, problem = search.winner.entry.validated, search.bench.problem
    if codes := neglected_classes(validated):
        worst = min(codes, key=lambda code: validated.scores.recall[code])
        text = (
            f"{problem.names[worst]!r} is {problem.counts[worst] / len(problem.y):.1%} of the training rows, "
            f"and validation finds {validated.scores.recall[worst]:.0%} of it."
        )
        text += f" {len(codes) - 1} more fare little better." if len(codes) > 1 else ""
        advice = (
            "Choose by --metric recall, set a --target so that class weights are tried, or use --per-class."
        )
        yield Finding("imbalance", ENSEMBLE, "Rare classes are often missed", text, advice, warning=True)


def _target(search: Search, test: Test) -> Iterator[Finding]:
    settings, score = search.bench.problem.settings, search.winner.entry.score
    if settings.target is not None and score < settings.target:
        title = f"The target of {settings.target:g} was not reached"
        text = (
            f"After {len(search.remedies)} remedies the validation {METRICS[settings.metric]} is {score:.3f}."
        )
        advice = "See the other findings. More rows or better features usually gain more than tuning."
        yield Finding("target", ANALYSIS, title, text, advice, warning=True)


def _overfitting(search: Search, test: Test) -> Iterator[Finding]:
    if overfit := [fit for fit in search.winner.entry.members if overfits(fit)]:
        text = " ".join(
            f"{fit.recipe.title} has an MCC of {fit.train_mcc:.2f} on its training rows and "
            f"{fit.scores.mcc:.2f} on validation rows."
            for fit in overfit[:2]
        )
        advice = "More rows would help most. With a --target, more restrained settings are tried."
        yield Finding("overfitting", TUNING, "The winner overfits", text, advice)


def _grid_edges(search: Search, test: Test) -> Iterator[Finding]:
    edges = dict.fromkeys(
        f"{fit.recipe.inducer.name}: {name}={fit.recipe.params[name]}, and the next value out is {value}"
        for fit in search.winner.entry.members
        for name, value in beyond_edges(fit.recipe).items()
    )
    if edges:
        advice = "Extend the grid with --grids, or set a --target so that the next values are tried."
        yield Finding("grid_edge", TUNING, "An optimum is at its grid's edge", "; ".join(edges) + ".", advice)


def _convergence(search: Search, test: Test) -> Iterator[Finding]:
    if stalled := [fit for fit in search.fits if not fit.converged]:
        text = f"{name_some(fit.recipe.title for fit in stalled)} stopped at the limit of iterations."
        advice = "Raise max_iter with --grids, or set a --target."
        in_winner = not set(stalled).isdisjoint(search.winner.entry.members)
        yield Finding("convergence", TUNING, "A solver did not converge", text, advice, warning=in_winner)


def _conflicts(search: Search, test: Test) -> Iterator[Finding]:
    problem = search.bench.problem
    sizes = pd.DataFrame({"row": problem.rows.identity, "label": problem.y}).value_counts(sort=False)
    ceiling = sizes.groupby(level="row", sort=False).max().sum() / len(problem.y)
    if ceiling <= 1 - _NOTABLE:
        text = f"No model can be right on more than {ceiling:.1%} of the training rows."
        advice = "Check the labels, or add a column that tells these rows apart."
        yield Finding("conflicts", PREPROCESSING, "Equal rows have different labels", text, advice)


_CHECKS = (
    _chance,
    _leak,
    _repeats,
    _shift,
    _small_classes,
    _imbalance,
    _target,
    _overfitting,
    _grid_edges,
    _convergence,
    _conflicts,
)
