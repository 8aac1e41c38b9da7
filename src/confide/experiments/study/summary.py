"""A study's results as plain data: what results.json holds, and all that the report is drawn from."""

import platform
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from confide.experiments.study.bench import Fit
from confide.experiments.study.catalog import FAMILIES, STACKING
from confide.experiments.study.feedback import analyse
from confide.experiments.study.leaderboard import Entry
from confide.experiments.study.problem import overall
from confide.experiments.study.rows import Rows
from confide.experiments.study.scoring import score_test
from confide.experiments.study.search import Search
from confide.experiments.study.tuning import Race

FORMAT = 1
_LIBRARIES = ("confide", "numpy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm")


def describe_data(rows: Rows) -> dict[str, Any]:
    return {
        "name": rows.name,
        "label": rows.schema.label,
        "features": len(rows.schema.features),
        "classes": rows.names,
        "training_rows": len(rows.y),
        "test_rows": len(rows.y_test),
        "split": rows.split,
        "left_out": rows.schema.left_out,
    }


def describe_search(search: Search) -> dict[str, Any]:
    test, winner = score_test(search.bench.problem, search.winner.test_proba), search.winner
    members = zip(winner.entry.members, winner.rows, strict=True)
    leaders = {entry.family: entry for entry in reversed(search.entries)}
    stack = leaders[STACKING].members if STACKING in leaders else ()
    return {
        "winner": _entry(winner.entry) | {"members": [_member(fit, rows) for fit, rows in members]},
        "test": test,
        "findings": [asdict(finding) for finding in analyse(search, test)],
        "leaderboard": [_entry(entry) for entry in search.entries],
        "families": [_entry(leaders[family]) for family in FAMILIES if family in leaders],
        "stacked": [fit.recipe.title for fit in stack],
        "tuning": [_race(race) for race in search.races],
        "remedies": search.remedies,
        "failures": [{"name": name, "reason": reason} for name, reason in search.bench.failures.items()],
    }


def describe_machine(search: Search) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    on_gpu = any(fit.gpu for entry in search.entries for fit in entry.members)
    return {"workers": search.bench.runner.workers, "gpu": on_gpu, "versions": versions}


def _entry(entry: Entry) -> dict[str, Any]:
    return {
        "name": entry.name,
        "family": entry.family,
        "score": entry.score,
        "validation": overall(entry.validated.scores),
        "rule": entry.rule,
        "undecided": entry.undecided,
        "rows": min(fit.rows for fit in entry.members),
        "fit_seconds": sum(fit.speed.fit_seconds for fit in entry.members),
        "row_seconds": sum(fit.speed.row_seconds for fit in entry.members),
        "members": [_member(fit, fit.rows) for fit in entry.members],
    }


def _member(fit: Fit, rows: int) -> dict[str, Any]:
    recipe = fit.recipe
    return {"name": recipe.title, "params": dict(recipe.params), "setting": recipe.setting, "rows": rows}


def _race(race: Race) -> dict[str, Any]:
    return {
        "model": race.inducer.name,
        "name": race.defaults.recipe.title,
        "grid": dict(race.inducer.grid),
        "points": race.points,
        "tried": race.tried,
        "params": dict(race.best.recipe.params),
        "setting": race.best.recipe.setting,
        "defaults_score": race.defaults.score,
        "tuned_score": race.tuned.score,
        "compared_on_rows": race.defaults.rows,
        "hurried": race.hurried,
    }
