"""Run a study from end to end: split the rows, search, score the winner once, and write it all down."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from confide.experiments.runner import Runner
from confide.experiments.study.bench import Bench
from confide.experiments.study.budget import Clock
from confide.experiments.study.catalog import Inducer, choose_inducers
from confide.experiments.study.problem import Problem
from confide.experiments.study.result import CLASS_MODELS, StudyResult, publishing
from confide.experiments.study.rows import input_paths, split_rows
from confide.experiments.study.search import Search, search
from confide.experiments.study.settings import Settings
from confide.experiments.study.summary import FORMAT, describe_data, describe_machine, describe_search
from confide.experiments.study.winner import importances
from confide.models.file import save
from confide.models.table_model import TableModel
from confide.support import progress
from confide.support.errors import ConfideError
from confide.tables.repeats import remember_rows
from confide.tables.writing import check_folder

_OUTPUTS = ("report.html", "results.json", "best.confide", "leaderboard.csv", "classes.csv")
_PRELOAD = ("confide.experiments.study.trials", "confide.experiments.study.catalog")
_REPORT_SECONDS = 1.5


def conduct(
    data: Any, out: Any, settings: Settings, workers: int | None, scheduler: Any, started: float
) -> StudyResult:
    inducers = choose_inducers(settings.models, settings.grids)
    check_folder(out, _OUTPUTS, [*input_paths(data), *input_paths(settings.test), settings.grids])
    rows = split_rows(data, settings)
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(out, workers=workers, scheduler=scheduler, preload=_PRELOAD))
        drafts = None if out is None else stack.enter_context(publishing(Path(out)))
        bench = Bench(runner, Problem(rows, settings))
        left = settings.time_budget - (time.monotonic() - started)
        clock = Clock(left - min(_REPORT_SECONDS, left / 5), runner.workers)
        singled = range(len(rows.classes)) if settings.per_class and len(rows.classes) > 2 else range(0)
        own = clock.part(max(1 / (len(singled) + 1), 0.3))
        found = search(bench, inducers, own.part(0.95))
        model = _keep(found, drafts, "best.confide")
        summary = {
            "format": FORMAT,
            "metric": settings.metric,
            "data": describe_data(rows),
            **describe_search(found),
        }
        summary |= {"importances": importances(bench, found.winner, own), "per_class": []}
        result = StudyResult(model, summary)
        for code in singled:
            share = clock.part(1 / (len(singled) - code))
            summary["per_class"].append(_against_rest(bench, code, inducers, share, drafts, result))
        summary |= {
            "settings": settings.to_dict(),
            "command": settings.command(data, out),
            "machine": describe_machine(found),
            "seconds": time.monotonic() - started,
        }
        if drafts is not None:
            result.write_reports(drafts)
    return result


def _keep(found: Search, drafts: Path | None, name: str) -> TableModel:
    problem = found.bench.problem
    steps = [("preprocess", problem.final.preprocessor), ("model", found.winner.model)]
    model = TableModel(problem.rows.schema, Pipeline(steps), remember_rows(problem.rows.identity))
    if drafts is not None:
        save(model, drafts / name)
    return model


def _against_rest(
    overall: Bench, code: int, inducers: list[Inducer], clock: Clock, drafts: Path | None, result: StudyResult
) -> dict[str, Any]:
    """A study of its own for one class, on the same split. Its failure leaves the others be."""
    rows, settings = overall.problem.rows, overall.problem.settings
    name, file = rows.names[code], f"{CLASS_MODELS}/class-{code + 1}.confide"
    if clock.left < 3 * overall.problem.preparing_seconds:
        return {"class": name, "failure": "There was no time for it. Raise --time-budget."}
    progress.logger.info(f"Studying {name!r} against the rest ({code + 1} of {len(rows.classes)}).")
    try:
        found = search(Bench(overall.runner, Problem(rows, settings, only=code)), inducers, clock.part(0.95))
    except ConfideError as error:
        return {"class": name, "failure": str(error)}
    result.class_models[name] = _keep(found, drafts, file)
    return {"class": name, "failure": None, "file": file, **describe_search(found)}
