"""Rank the models, each family's votes and the stack. Combining refits no member: it reads their folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from confide.ensembles.stacking import side_by_side
from confide.ensembles.voting import RULES, decide, vote_proba
from confide.experiments.runner import Table, Trial
from confide.experiments.study import trials
from confide.experiments.study.bench import Bench, Fit, Validated
from confide.experiments.study.budget import Clock
from confide.experiments.study.catalog import BAGGED_BOOSTING, BAGGING, BOOSTING, STACKING, stacking_forest
from confide.experiments.study.problem import Problem

STACK_NAME = "Stack of family winners"


@dataclass(frozen=True, eq=False)
class Entry:
    """A line of the leaderboard: one model, a vote (with its `rule`) or the stack (with its `forest`)."""

    name: str
    family: str
    validated: Validated
    members: tuple[Fit, ...]
    rule: str | None = None
    undecided: float = 0.0  # the share of validation rows on which no vote carried
    forest: Any = None

    @property
    def score(self) -> float:
        return self.validated.score


def rank(bench: Bench, fits: list[Fit], clock: Clock) -> list[Entry]:
    """Every entry, best first."""
    singles = _ranked([Entry(fit.recipe.title, fit.recipe.family, fit, (fit,)) for fit in fits])
    entries = list(singles)
    for family in dict.fromkeys(fit.recipe.family for fit in fits):
        members = tuple(fit for fit in fits if fit.recipe.family == family)
        entries += [_vote(bench.problem, family, members, rule) for rule in RULES if len(members) > 1]
    leaders = {entry.family: entry.members[0] for entry in reversed(singles)}
    winners = tuple(leaders[family] for family in (BAGGING, BOOSTING, BAGGED_BOOSTING) if family in leaders)
    if len(winners) > 1 and (stack := _stack(bench, winners, clock)):
        entries.append(stack)
    return _ranked(entries, _margin(bench, fits))


def vote_weights(problem: Problem, members: tuple[Fit, ...], rows: Any = slice(None)) -> list[float]:
    """The weights of equation 4.1: each member's score on the out-of-fold `rows`, and never negative."""
    if not len(problem.truth[rows]):
        return [1.0] * len(members)
    return [max(Validated(problem, fit.proba[rows], fit.truth[rows]).score, 0.0) for fit in members]


def _ranked(entries: list[Entry], margin: float = 0.0) -> list[Entry]:
    """By score, except that the lead goes to the fewest fitted models within `margin` of the best."""

    def size(entry: Entry) -> int:
        return sum(fit.recipe.inducer.bag_size if fit.recipe.bagged else 1 for fit in entry.members)

    ranked = sorted(entries, key=lambda entry: (-entry.score, size(entry), entry.validated.brier))
    leader = min((e for e in ranked if ranked[0].score - e.score <= margin), key=size, default=None)
    return sorted(ranked, key=lambda entry: entry is not leader)


def _margin(bench: Bench, fits: list[Fit]) -> float:
    """A lead too small to pay for more models: under one validation row.

    Where time cut the rows it is about a standard error, since a lone model can be refitted on many more.
    """
    rows = len(bench.problem.truth)
    is_cut = any(fit.rows < bench.most_rows(fit.recipe) for fit in fits)
    return min(0.5 / rows**0.5, 0.005) if is_cut else 0.9 / rows


def _vote(problem: Problem, family: str, members: tuple[Fit, ...], rule: str) -> Entry:
    proba = np.stack([fit.proba for fit in members])
    decision, carried = np.empty(len(problem.truth), np.intp), np.empty(len(problem.truth), bool)
    for number in range(len(problem.rows.folds)):
        weights = vote_weights(problem, members, problem.informers(number)) if rule == "weighted" else None
        rows = problem.fold_of == number
        decision[rows], carried[rows] = decide(proba[:, rows], rule, weights, int(problem.counts.argmax()))
    validated = Validated(problem, vote_proba(proba, decision).astype(np.float32), problem.truth)
    name = f"{family}: {rule} {'rule' if rule in ('sum', 'mean') else 'vote'}"
    return Entry(name, family, validated, members, rule, undecided=float(1 - carried.mean()))


def _stack(bench: Bench, members: tuple[Fit, ...], clock: Clock) -> Entry | None:
    """Score the forest on folds that it has not learned from, or it would win by memory."""
    problem, features = bench.problem, side_by_side([fit.proba for fit in members])
    forest = stacking_forest(problem.settings.seed)

    def trial(learn: Any, held: Any, function: Any) -> Trial:
        table = trials.Prepared(features[learn], problem.truth[learn], features[held], len(problem.classes))
        arguments = {"estimator": forest, "rows": len(table.y), "held": len(table.X_held)}
        return Trial(STACK_NAME, function, Table(table), arguments, keep=function is trials.validate)

    # In time order nothing precedes the first fold. There the members' mean stands in for the forest.
    folds = [n for n in range(len(problem.rows.folds)) if problem.informers(n).any()]
    batch = [trial(slice(None), slice(1), trials.refit)]
    batch += [trial(problem.informers(n), problem.fold_of == n, trials.validate) for n in folds]
    outcomes = bench.call(batch, clock, "Stacking")
    if reasons := [outcome.reason for outcome in outcomes if not outcome.ok]:
        bench.failures[STACK_NAME] = reasons[0]
        return None
    bench.failures.pop(STACK_NAME, None)
    proba = np.mean([fit.proba for fit in members], axis=0)
    for number, outcome in zip(folds, outcomes[1:], strict=True):
        proba[problem.fold_of == number] = outcome["proba"]
    validated = Validated(problem, proba, problem.truth)
    return Entry(STACK_NAME, STACKING, validated, members, forest=outcomes[0]["model"])
