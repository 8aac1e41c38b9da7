"""The search for one problem's best model, engine by engine. It never sees a test label."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confide.experiments.runner import Trial
from confide.experiments.study import trials
from confide.experiments.study.bench import Bench, Fit, Job
from confide.experiments.study.budget import Clock
from confide.experiments.study.catalog import Inducer, entrants
from confide.experiments.study.diagnosis import remedies
from confide.experiments.study.leaderboard import Entry, rank
from confide.experiments.study.members import validate_members
from confide.experiments.study.tuning import Race, tune
from confide.experiments.study.winner import Winner, refit_winner
from confide.support.errors import ConfideError

_EARLIER = " (before remedies)"
_MENDED = 3  # leading models that a round of remedies works on, besides the winner's members


@dataclass(frozen=True)
class Search:
    bench: Bench
    races: list[Race]
    fits: list[Fit]
    entries: list[Entry]
    remedies: list[dict[str, Any]]
    strongest_column: tuple[str, float] | None
    winner: Winner


def search(bench: Bench, inducers: list[Inducer], clock: Clock) -> Search:
    settings = bench.problem.settings
    choosing = clock.part(0.75)  # the rest is kept for the refit
    first = choosing.part(1 if settings.target is None else 0.7)
    races = tune(bench, inducers, first)
    recipes = [recipe for race in races for recipe in entrants(race.inducer, race.best.recipe.params)]
    fits = validate_members(bench, recipes, first.part(0.9))
    entries = rank(bench, fits, clock.part(0.3))
    record: list[dict[str, Any]] = []
    tried = {fit.recipe.key for fit in fits}
    for number in range(1, settings.rounds + 1):
        if settings.target is None or not entries or entries[0].score >= settings.target:
            break
        mended, notes = _mend(bench, fits, entries, tried, choosing.part(0.6))
        if not notes:
            break
        record += [{"round": number, **note} for note in notes]
        if mended != fits:
            # A better member can make a worse vote, and the earlier winner must not be lost to that.
            fits, leader = mended, entries[0]
            entries = rank(bench, fits, clock.part(0.3))
            if leader.score > entries[0].score:
                entries.insert(0, replace(leader, name=leader.name.removesuffix(_EARLIER) + _EARLIER))
    winner = refit_winner(bench, entries, clock.part(0.9))
    if winner is None:
        raise ConfideError(_why_nothing_finished(bench))
    return Search(bench, races, fits, entries, record, _strongest_column(bench, clock.part(0.5)), winner)


def _mend(
    bench: Bench, fits: list[Fit], entries: list[Entry], tried: set[Any], clock: Clock
) -> tuple[list[Fit], list[dict[str, Any]]]:
    """Try each remedy for the leading models, and keep for each model the one that validates best."""
    leaders = {*entries[0].members, *sorted(fits, key=lambda fit: -fit.score)[:_MENDED]}
    planned, work = [], clock.work
    for fit in sorted((fit for fit in fits if fit in leaders), key=lambda fit: -fit.score):
        for remedy in remedies(fit):
            cost = bench.cost(Job(fit.recipe, fit.rows), anew=True)
            if remedy.recipe.key not in tried and cost <= work:
                tried.add(remedy.recipe.key)
                planned.append((fit, remedy))
                work -= cost
    results = bench.run([Job(remedy.recipe, fit.rows) for fit, remedy in planned], clock, "Trying remedies")
    best = {fit: fit for fit in fits}
    for (fit, _), result in zip(planned, results, strict=True):
        if isinstance(result, Fit) and result.score > best[fit].score:
            best[fit] = result
    notes = [
        {
            "model": fit.recipe.title,
            "cause": remedy.cause,
            "action": remedy.action,
            "before": fit.score,
            "after": result.score if isinstance(result, Fit) else None,
            "outcome": "kept"
            if best[fit] is result
            else "not kept"
            if isinstance(result, Fit)
            else result.reason,
        }
        for (fit, remedy), result in zip(planned, results, strict=True)
    ]
    return list(best.values()), notes


def _strongest_column(bench: Bench, clock: Clock) -> tuple[str, float] | None:
    """The column that predicts best on its own, with its validation MCC, if there was time to find it."""
    problem, last = bench.problem, len(bench.problem.rows.folds) - 1
    fold, truth = problem.fold(last, 1), problem.y[problem.rows.folds[last].held[:2_000]]
    arguments = {"sources": fold.preprocessor.sources_, "truth": truth}
    trial = Trial("Single columns", trials.single_columns, fold.table, arguments)
    (outcome,) = bench.call([trial], clock, "Looking for leaks")
    if not outcome.ok:
        return None
    source = np.unique(fold.preprocessor.sources_)[outcome["mcc"].argmax()]
    return problem.rows.X.columns[source], float(outcome["mcc"].max())


def _why_nothing_finished(bench: Bench) -> str:
    faults = [f"{name}: {reason}" for name, reason in bench.failures.items() if not _is_about_time(reason)]
    if faults and len(faults) == len(bench.failures):
        return f"No model could be fitted. {faults[0]}"
    return (
        f"No model finished in {bench.problem.settings.time_budget:g} s. "
        "Run again with a larger --time-budget: finished trials are kept."
    )


def _is_about_time(reason: str) -> bool:
    return any(words in reason for words in ("time budget", "its limit", "no time"))
