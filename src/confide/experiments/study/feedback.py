"""The feedback analyser: trace a poor or suspicious result to the engine behind it, and say what to do.

A finding is a function here that yields `Finding`s, listed in `_CHECKS`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from confide.experiments.study.diagnosis import SMALL_CLASS, beyond_edges, neglected_classes, overfits
from confide.experiments.study.search import Search
from confide.experiments.study.settings import METRICS
from confide.support.errors import name_some

PREPROCESSING, TUNING, ENSEMBLE, ANALYSIS = "preprocessing", "tuning", "ensemble", "analysis"

_LEAK_MCC = 0.95
_REPEATS = 0.02
_NOTABLE = 0.01  # of MCC, or of rows

Test = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """A "warning" is a reason to distrust the score or the model. A "note" is a way to improve them."""

    kind: str
    engine: str
    tone: Literal["warning", "note"]
    title: str
    text: str
    advice: str


def analyse(search: Search, test: Test) -> list[Finding]:
    """Every finding, the warnings first."""
    findings = [finding for check in _CHECKS for finding in check(search, test)]
    return sorted(findings, key=lambda finding: finding.tone != "warning")


def _chance(search: Search, test: Test) -> Iterator[Finding]:
    low, high = test["mcc_interval"]
    if test["one_class"]:
        text = f"Every test row is {test['majority']['class']!r}, so the MCC is 0 whatever the model does."
        advice = "Split another way, or hold out more rows with --test-share."
        yield Finding("one_test_class", ANALYSIS, "warning", "The test rows hold one class", text, advice)
    elif low <= 0:
        text = f"The interval of the test MCC, {low:.3f} to {high:.3f}, does not lie above 0."
        advice = "Check that the labels belong to these rows. Else find other features, or more rows."
        yield Finding("chance", ANALYSIS, "warning", "The winner is no better than guessing", text, advice)


def _leak(search: Search, test: Test) -> Iterator[Finding]:
    if search.strongest_column is None:
        text, advice = "The time ran out before single columns were tried.", "Raise --time-budget."
        yield Finding(
            "leak_unchecked", PREPROCESSING, "note", "Strong columns were not checked", text, advice
        )
    elif search.strongest_column[1] >= _LEAK_MCC:
        column, mcc = search.strongest_column
        text = f"On its own it reaches a validation MCC of {mcc:.3f}."
        advice = "If it is known only after the fact, or only marks how the data was gathered, --drop it."
        yield Finding(
            "leak", PREPROCESSING, "warning", f"The column {column!r} may give the answer away", text, advice
        )


def _repeats(search: Search, test: Test) -> Iterator[Finding]:
    share, unseen = float(search.bench.problem.rows.seen.mean()), test["unseen"]
    if share < _REPEATS:
        return
    title = f"{share:.0%} of the test rows repeat a training row"
    advice = "Expect the score on unseen rows from new data. Split by source with --group, or by --time."
    if unseen is None or unseen["one_class"]:
        text = "Too few other rows are left to show more than that the model remembers."
        yield Finding("repeats", PREPROCESSING, "warning", title, text, advice)
    else:
        text = f"On the other {unseen['rows']:,} the MCC is {unseen['mcc']:.3f}, against {test['mcc']:.3f} on all."
        flatters = test["mcc"] - unseen["mcc"] > _NOTABLE
        yield Finding("repeats", PREPROCESSING, "warning" if flatters else "note", title, text, advice)


def _conflicts(search: Search, test: Test) -> Iterator[Finding]:
    problem = search.bench.problem
    sizes = pd.DataFrame({"row": problem.rows.identity, "label": problem.y}).value_counts(sort=False)
    share = 1 - sizes.groupby(level="row", sort=False).max().sum() / len(problem.y)
    if share >= _NOTABLE:
        text = f"No model can be right on more than {1 - share:.1%} of the training rows."
        advice = "Check the labels, or add a column that tells these rows apart."
        yield Finding("conflicts", PREPROCESSING, "note", "Equal rows have different labels", text, advice)


def _small_classes(search: Search, test: Test) -> Iterator[Finding]:
    if small := [row["class"] for row in test["classes"] if 0 < row["training_rows"] < SMALL_CLASS]:
        text = (
            f"Fewer than {SMALL_CLASS} training rows each: {name_some(small)}. Their scores are mostly luck."
        )
        advice = "Gather more rows of them, or merge them into a broader class."
        yield Finding(
            "small_class", PREPROCESSING, "warning", "Some classes are too small to learn", text, advice
        )
    if new := [row["class"] for row in test["classes"] if not row["training_rows"]]:
        text = f"Every test row of {name_some(new)} counts as an error."
        advice = "Split another way, or use confide fit --normal, whose models alarm on unseen classes."
        yield Finding(
            "new_class", PREPROCESSING, "warning", "Some classes never occur in training", text, advice
        )
    if untested := [row["class"] for row in test["classes"] if not row["rows"]]:
        text = f"The test score says nothing of {name_some(untested)}."
        advice = "Gather more rows of them, or split another way."
        yield Finding("untested_class", ANALYSIS, "warning", "Some classes have no test rows", text, advice)


def _imbalance(search: Search, test: Test) -> Iterator[Finding]:
    validated = search.winner.entry.validated
    if codes := neglected_classes(validated):
        worst, problem = min(codes, key=lambda code: validated.scores.recall[code]), validated.problem
        text = (
            f"{problem.names[worst]!r} is {problem.counts[worst] / problem.counts.sum():.1%} of the training rows, "
            f"and validation finds {validated.scores.recall[worst]:.0%} of it."
        )
        text += f" So it goes for {len(codes) - 1} more." if len(codes) > 1 else ""
        advice = (
            "Choose by --metric recall, set a --target so that class weights are tried, or use --per-class."
        )
        yield Finding("imbalance", ENSEMBLE, "warning", "Rare classes are often missed", text, advice)


def _members(search: Search, test: Test) -> Iterator[Finding]:
    members = search.winner.entry.members
    if overfit := [fit for fit in members if overfits(fit)]:
        text = " ".join(
            f"{fit.recipe.title} has an MCC of {fit.train_mcc:.2f} on its training rows and "
            f"{fit.scores.mcc:.2f} on validation rows."
            for fit in overfit[:2]
        )
        advice = "More rows would help most. With a --target, more restrained settings are tried."
        yield Finding("overfitting", TUNING, "note", "The winner overfits", text, advice)
    edges = {
        f"{fit.recipe.inducer.name}: {name} = {fit.recipe.params[name]} (next {value})": None
        for fit in members
        for name, value in beyond_edges(fit.recipe).items()
    }
    if edges:
        advice = "Extend the grid with --grids, or set a --target so that the next values are tried."
        yield Finding(
            "grid_edge",
            TUNING,
            "note",
            "The best setting is at its grid's edge",
            "; ".join(edges) + ".",
            advice,
        )
    singles = [entry.members[0] for entry in search.entries if len(entry.members) == 1]
    if stalled := [fit for fit in singles if not fit.converged]:
        text = f"{name_some(fit.recipe.title for fit in stalled)} stopped at the limit of iterations."
        advice = "Raise max_iter with --grids, or set a --target."
        tone: Any = "note" if set(stalled).isdisjoint(members) else "warning"
        yield Finding("convergence", TUNING, tone, "A solver did not converge", text, advice)


def _shift(search: Search, test: Test) -> Iterator[Finding]:
    validation = search.winner.entry.validated.scores.mcc
    if not test["one_class"] and validation > test["mcc_interval"][1] + 2 * _NOTABLE:
        text = f"The MCC falls from {validation:.3f} on validation rows to {test['mcc']:.3f} on test rows."
        advice = "Trust the test score. If the data drifts, train on recent rows and validate with --time."
        yield Finding(
            "shift", ANALYSIS, "warning", "The test rows are harder than validation promised", text, advice
        )


def _target(search: Search, test: Test) -> Iterator[Finding]:
    settings, score = search.bench.problem.settings, search.winner.entry.score
    if settings.target is not None and score < settings.target:
        text = (
            f"The validation {METRICS[settings.metric]} is {score:.3f}, and the target {settings.target:g}. "
            f"Remedies tried: {len(search.remedies)}."
        )
        advice = "See the other findings. More rows or better features usually gain more than tuning."
        yield Finding("target", ANALYSIS, "warning", "The target was not reached", text, advice)


def _shortcuts(search: Search, test: Test) -> Iterator[Finding]:
    bench, problem = search.bench, search.bench.problem
    preprocessor, fits = (
        problem.final.preprocessor,
        [e.members[0] for e in search.entries if len(e.members) == 1],
    )
    if preprocessor.n_varying_ > len(preprocessor.sources_):
        text = (
            f"Of {preprocessor.n_varying_:,} varying columns, each fold kept the {len(preprocessor.sources_):,} "
            "that best correlate with a class on its training rows."
        )
        advice = "Raise --max-columns if the signal may lie in combinations of columns."
        yield Finding("screened", PREPROCESSING, "note", "Columns were screened", text, advice)
    if dropped := len(problem.y) - len(problem.rows.learn):
        text = (
            f"{dropped:,} of {len(problem.y):,} training rows have a missing cell. All test rows were scored."
        )
        yield Finding(
            "dropped", PREPROCESSING, "note", "Incomplete rows were dropped", text, "Compare --impute median."
        )
    if capped := [fit for fit in fits if bench.most_rows(fit.recipe) < problem.fold_rows]:
        text = "; ".join(f"{fit.recipe.title} on {fit.rows:,} rows" for fit in capped)
        advice = "Their time grows faster than the rows. On all rows they might rank higher."
        yield Finding(
            "subsample", ENSEMBLE, "note", "SVM and k-NN learned from a subsample", f"{text}.", advice
        )
    short = [fit for fit in fits if fit.rows < bench.most_rows(fit.recipe)]
    hurried = [race for race in search.races if race.hurried]
    if short or hurried:
        text = f"It cut the rows of {len(short)} of {len(fits)} models, and the tuning of {len(hurried)} of {len(search.races)}."
        advice = "Run again with a larger --time-budget: finished trials are kept."
        yield Finding("budget", ENSEMBLE, "note", "The time budget shortened the search", text, advice)
    if bench.failures:
        text = f"{name_some(bench.failures, 3)}. The leaderboard lists the reasons."
        yield Finding(
            "failures", ENSEMBLE, "note", "Some models did not finish", text, "The rest are not affected."
        )


_CHECKS = (
    _chance,
    _leak,
    _repeats,
    _shift,
    _small_classes,
    _imbalance,
    _target,
    _members,
    _conflicts,
    _shortcuts,
)
