"""`confide.campaign`: read the tables, run the design on each, and write what it shows."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from confide.experiments.campaign.design import Design, Fit, choose_bases
from confide.experiments.campaign.grid import read_grid
from confide.experiments.campaign.problems import Source
from confide.experiments.campaign.result import CampaignResult, Finished, collect
from confide.experiments.campaign.sources import find_tables, read_source
from confide.experiments.runner import Runner, Table, Trial
from confide.support.errors import ConfideError
from confide.support.progress import logger
from confide.tables.writing import check_folder

QUICK_ROWS, PAPER_ROWS = 20_000, 200_000
QUICK_LEFT_OUT = 4
_FEWEST_ROWS = 50


class _Planned(NamedTuple):
    table: str
    seed: int
    left_out: int | None
    fits: list[Fit]


def campaign(
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    label: str | int | Sequence[str] | None = None,
    normal: Any = None,
    full: bool = False,
    bases: Mapping[str, Any] | Iterable[Any] | str | None = None,
    grid: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    seeds: int | Sequence[int] = 1,
    rows: int | None = None,
    leave_out: int | None = None,
    defaults: bool = True,
    time_budget: float | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    **table_options: Any,
) -> CampaignResult:
    """Run the experiment of *Confidence Ensembles* on `data`. The same call resumes an unfinished run.

    data: a file, a folder of files or of TALENT data sets, or a DataFrame; a list of those; or a dict of
        files and frames by name. Each is a table of its own.
    out: the folder for report.html, results.csv, tables/ and the trial log. With None, nothing is kept.
    label, normal: the label column and its benign class. By default both are found by their names.
        Of a list, each table takes the first that it has.
    full: the paper's whole grid, every attack left out in turn, and up to 200,000 rows.
    bases: catalog names or your own estimators, in a list or in a dict by name. By default the paper's 13.
    grid: changes to the grid, such as `{"boosting": {"n_base": [10, 50]}}`, or a TOML file of them.
    seeds: how many splits of each table, or their seeds.
    rows: the most rows to take from a table; 20,000 unless `full`.
    leave_out: how many of a table's largest attack classes to leave out in turn; 4 unless `full`.
    defaults: whether confide's own defaults take part.
    time_budget: seconds after which unfinished trials are cut, and the rest are reported.
    workers: local processes, one for each core by default. 0 runs trials in this process.
    scheduler: a Dask address or client, to run trials on a cluster instead.
    table_options: `keep`, `drop` and the options of `read_table`.
    """
    deadline = None if time_budget is None else time.monotonic() + time_budget
    seeds = list(range(seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))
    rows = (PAPER_ROWS if full else QUICK_ROWS) if rows is None else rows
    leave_out = QUICK_LEFT_OUT if leave_out is None and not full else leave_out
    _check_numbers(seeds, rows, leave_out, time_budget, workers)
    changes, tables = read_grid(grid or {}), find_tables(data)
    check_folder(out, ("results.csv", "report.html"), tables.values())
    with Runner(out, workers=workers, scheduler=scheduler, preload=[f"{__package__}.fitting"]) as runner:
        design = Design(choose_bases(bases), changes, full, defaults)
        sources = {
            name: read_source(name, t, label, normal, rows, table_options) for name, t in tables.items()
        }
        plan = _plan(design, sources, seeds, leave_out)
        outcomes = iter(runner.run(_trials(plan, sources), deadline=deadline, task="Running the campaign"))
        finished = [
            Finished(*problem[:3], [(fit, next(outcomes)) for fit in problem.fits]) for problem in plan
        ]
        result = collect(design, sources, finished, seeds)
        if len(result.failures):
            logger.warning(f"{len(result.failures):,} trials did not finish. The report lists them and why.")
        if out is not None:
            result.write(out)
    return result


def _check_numbers(
    seeds: list[int], rows: int, leave_out: int | None, time_budget: float | None, workers: int | None
) -> None:
    if not seeds or not all(isinstance(seed, int) and 0 <= seed < 2**32 for seed in seeds):
        raise ConfideError("seeds is a count from 1, or a list of whole numbers from 0.")
    given = {"rows": rows, "leave_out": leave_out, "time_budget": time_budget, "workers": workers}
    for (name, value), least in zip(given.items(), (_FEWEST_ROWS, 0, 0, -1), strict=True):
        if value is not None and not value >= least:
            raise ConfideError(f"{name} must be at least {least}, not {value}.")


def _plan(
    design: Design, sources: Mapping[str, Source], seeds: list[int], leave_out: int | None
) -> list[_Planned]:
    """Each table whole under every seed, and without each attack under one: the seeds take turns."""
    timed, whole, variant = (
        design.fits(whole=w, timed=t) for w, t in ((True, True), (True, False), (False, False))
    )
    plan = []
    for name, source in sources.items():
        plan += [_Planned(name, seed, None, timed if seed == seeds[0] else whole) for seed in seeds]
        attacks = source.attacks_to_leave_out()[:leave_out]
        plan += [_Planned(name, seeds[turn % len(seeds)], one, variant) for turn, one in enumerate(attacks)]
    return plan


def _trials(plan: list[_Planned], sources: Mapping[str, Source]) -> list[Trial]:
    tables = {name: Table(source, (source.X, source.y, source.normal)) for name, source in sources.items()}
    return [
        Trial(
            f"{table}: {fit.method} of {fit.base}",
            fit.function,
            tables[table],
            {"seed": seed, "left_out": left_out, **fit.arguments},
        )
        for table, seed, left_out, fits in plan
        for fit in fits
    ]
