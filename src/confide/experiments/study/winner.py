"""Refit the winner on all training rows, predict the test rows once, and see what it relies on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from confide.ensembles.member import StudyWinner
from confide.ensembles.stacking import Stack
from confide.ensembles.voting import Vote
from confide.experiments.runner import Table, Trial
from confide.experiments.study import trials
from confide.experiments.study.bench import Bench, Fit
from confide.experiments.study.budget import Clock, fair_shares
from confide.experiments.study.catalog import stacking_forest
from confide.experiments.study.leaderboard import Entry, vote_weights
from confide.experiments.study.problem import Problem
from confide.tables.splits import stratified_order

_SHUFFLED_ROWS = 20_000  # to be predicted, over all columns


@dataclass(frozen=True)
class Winner:
    entry: Entry
    model: StudyWinner  # takes preprocessed rows
    test_proba: np.ndarray
    rows: list[int]  # on which each member was refitted
    row_seconds: float


def refit_winner(bench: Bench, entries: list[Entry], clock: Clock) -> Winner | None:
    """Refit the best entry for which there is time. No test label has been looked at by then."""
    fitted: dict[Fit, tuple[int, Any]] = {}
    broken: set[Fit] = set()
    for entry in entries:
        if not broken.isdisjoint(entry.members):
            continue
        waiting = [fit for fit in entry.members if fit not in fitted]
        rows = _plan(bench, waiting, clock.part(0.8))
        if rows is None and entry is not _quickest(bench, entries, broken):
            bench.failures.setdefault(entry.name, "there was no time to refit it and predict the test rows")
            continue
        rows = rows or [fit.rows for fit in waiting]
        batch = [_trial(bench.problem, fit, count) for fit, count in zip(waiting, rows, strict=True)]
        # Some time is held back for the next entry, unless this is the last resort.
        share = 1 if entry is _quickest(bench, entries, broken) else 0.85
        outcomes = bench.call(batch, clock.part(share), "Refitting the winner")
        for fit, count, outcome in zip(waiting, rows, outcomes, strict=True):
            if outcome.ok:
                fitted[fit] = count, outcome
            else:
                broken.add(fit)
                bench.failures[entry.name] = f"refitting it on {count:,} rows failed: {outcome.reason}"
        if broken.isdisjoint(entry.members):
            return _assemble(bench.problem, entry, *zip(*(fitted[fit] for fit in entry.members), strict=True))
    return None


def _seconds(bench: Bench, fit: Fit, rows: int) -> float:
    return bench.seconds(fit.recipe, rows, len(bench.problem.y_test))


def _quickest(bench: Bench, entries: list[Entry], broken: set[Fit]) -> Entry:
    singles = [e for e in entries if len(e.members) == 1 and e.members[0] not in broken]
    return min(singles, key=lambda entry: _seconds(bench, entry.members[0], entry.members[0].rows))


def _plan(bench: Bench, fits: list[Fit], clock: Clock) -> list[int] | None:
    """Rows for each member: all if there is time, and never fewer than it was validated with."""
    available, longest = len(bench.problem.rows.learn), clock.work / clock.workers
    rows = [bench.most_rows(fit.recipe, available) for fit in fits]
    wanted = [_seconds(bench, fit, count) for fit, count in zip(fits, rows, strict=True)]
    for place, (fit, share) in enumerate(zip(fits, fair_shares(wanted, clock.work), strict=True)):
        while _seconds(bench, fit, rows[place]) > min(share, longest) and rows[place] > fit.rows:
            rows[place] = max(fit.rows, rows[place] * 3 // 4)
    needed = [_seconds(bench, fit, count) for fit, count in zip(fits, rows, strict=True)]
    return (
        rows if sum(needed) <= clock.left * clock.workers and max(needed, default=0) <= clock.left else None
    )


def _trial(problem: Problem, fit: Fit, rows: int) -> Trial:
    arguments = {
        "estimator": fit.recipe.build(problem.settings.seed),
        "rows": rows,
        "held": len(problem.y_test),
    }
    return Trial(f"{fit.recipe.title}, {rows} rows", trials.refit, problem.final.table, arguments, keep=False)


def _assemble(problem: Problem, entry: Entry, rows: Any, outcomes: Any) -> Winner:
    members, proba = [o["model"] for o in outcomes], np.stack([o["proba"] for o in outcomes])
    recipes = [fit.recipe.build(problem.settings.seed) for fit in entry.members]
    model: Any
    if entry.forest is not None:
        model = Stack(recipes, stacking_forest(problem.settings.seed)).adopt(members, entry.forest)
    elif entry.rule:
        weights = vote_weights(problem, entry.members) if entry.rule == "weighted" else None
        model = Vote(recipes, entry.rule, weights).adopt(members, problem.y)
    else:
        model = members[0]
    test_proba = model.combine(proba) if len(members) > 1 else proba[0]
    labelled = StudyWinner(clone(model)).adopt(model, problem.classes)
    return Winner(entry, labelled, test_proba, list(rows), sum(o["row_seconds"] for o in outcomes))


def importances(bench: Bench, winner: Winner, clock: Clock) -> dict[str, float]:
    """How far the true class's probability falls when each column is shuffled among some test rows.

    This describes the winner, which is settled by now. It is empty if there was no time.
    """
    problem, sources = bench.problem, bench.problem.final.preprocessor.sources_
    groups = {source: np.flatnonzero(sources == source) for source in np.unique(sources)}
    known = np.flatnonzero(problem.y_test < len(problem.classes))
    affordable = clock.work / max(winner.row_seconds, 1e-9) / len(groups)
    count = int(min(np.clip(_SHUFFLED_ROWS // len(groups), 100, 1000), affordable))
    if count < 20 or not len(known):
        return {}
    rows = known[stratified_order(problem.y_test[known], problem.settings.seed, first=1)[:count]]
    X = problem.final.table.data.X_held[rows]
    table = Table(trials.Prepared(X, problem.y_test[rows], X[:0], len(problem.classes)))
    shares = np.array_split(np.array(list(groups)), min(clock.workers, len(groups)))
    arguments = [{"model": winner.model, "groups": [groups[source] for source in share]} for share in shares]
    batch = [Trial("Importance", trials.shuffle_columns, table, each, keep=False) for each in arguments]
    outcomes = bench.call(batch, clock, "Finding important features")
    if not all(outcome.ok for outcome in outcomes):
        return {}
    falls = np.concatenate([outcome["fall"] for outcome in outcomes])
    names = problem.rows.X.columns[list(groups)]
    return {names[place]: float(falls[place]) for place in np.argsort(-falls, kind="stable")}
