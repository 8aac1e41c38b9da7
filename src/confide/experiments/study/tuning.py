"""Race each model's grid by successive halving, with the library's defaults among the runners."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from confide.experiments.study.bench import Bench, Failure, Fit, Job
from confide.experiments.study.budget import Clock, fair_shares
from confide.experiments.study.catalog import Inducer, Recipe
from confide.experiments.study.problem import TUNING_ROWS
from confide.support.errors import ConfideError

_PROBE_ROWS = 400
_FINALISTS = 2
_DECISIVE_ROWS = 1_000


@dataclass
class Race:
    """The state of one model's tuning."""

    inducer: Inducer
    runners: list[Recipe]  # best first, once they have run
    points: int  # in the grid, the defaults included
    best: Fit
    # The latest round that the defaults ran in: they, and the runners of that round by their key.
    defaults: Fit
    rivals: dict[tuple, Fit] = field(default_factory=dict)
    tried: int = 1
    hurried: bool = False

    @property
    def tuned(self) -> Fit:
        """The winner, scored on the same rows as `defaults`."""
        return self.rivals.get(self.best.recipe.key, self.defaults)


def tune(bench: Bench, inducers: list[Inducer], clock: Clock) -> list[Race]:
    """Find the best parameters of each model that runs. Failures are left in `bench`."""
    races = _probe(bench, inducers, clock.part(0.6))
    clock = clock.part(0.35)
    folds, deciding = bench.problem.rows.folds, None
    if not bench.problem.settings.full_grid:
        _round(bench, races, clock.part(0.35), "Racing grids on a ninth of the rows", 9, fold=0)
        for race in races:
            # The defaults get a second round, since few rows may not suit them.
            race.runners = race.runners[: max(_FINALISTS, math.ceil(len(race.runners) / 4))]
            race.runners += [] if any(not r.params for r in race.runners) else [race.defaults.recipe]
        _round(bench, races, clock.part(0.4), "Racing grids on a third of the rows", 3, fold=1)
        for race in races:
            race.runners = race.runners[:_FINALISTS]
        # A large fold tells two finalists apart, or else shows that it hardly matters which is taken.
        deciding = len(folds) - 1 if len(folds[-1].held) >= _DECISIVE_ROWS else None
    _round(bench, races, clock, "Choosing from the grids", 1, fold=deciding)
    return races


def _probe(bench: Bench, inducers: list[Inducer], clock: Clock) -> list[Race]:
    """Run each model's defaults on a few rows, to learn whether it works and how fast."""
    grids: dict[Inducer, list[Recipe]] = {}
    for inducer in inducers:
        try:
            grids[inducer] = [Recipe(inducer, params) for params in inducer.candidates()]
        except (ImportError, OSError, ConfideError) as error:
            bench.failures[Recipe(inducer, {}).title] = str(error)
    rows = max(_PROBE_ROWS, bench.problem.least_rows)
    jobs = [Job(grid[0], min(rows, _round_rows(bench, grid[0], 9)), fold=0) for grid in grids.values()]
    patience = max(clock.left / 3, 1)
    races = []
    for job, fit in zip(jobs, bench.run(jobs, clock, "Trying each model", patience=patience), strict=True):
        if isinstance(fit, Failure):
            bench.failures[job.recipe.title] = fit.reason
            continue
        # In random order, so that a grid that time cuts short is still sampled evenly.
        defaults, *others = grids[job.recipe.inducer]
        order = np.random.default_rng(bench.problem.settings.seed).permutation(len(others))
        races.append(
            Race(defaults.inducer, [defaults, *(others[i] for i in order)], 1 + len(others), fit, fit)
        )
    return races


def _round_rows(bench: Bench, recipe: Recipe, divisor: int) -> int:
    most = min(bench.most_rows(recipe), TUNING_ROWS)
    return max(most // divisor, min(most, bench.problem.least_rows))


def _round(bench: Bench, races: list[Race], clock: Clock, task: str, divisor: int, fold: int | None) -> None:
    races = [race for race in races if len(race.runners) > 1]
    heats = [[Job(r, _round_rows(bench, r, divisor), fold) for r in race.runners] for race in races]
    shares = fair_shares([sum(map(bench.cost, heat)) for heat in heats], clock.work)
    heats = [
        _fitted(bench, race, heat, share) for race, heat, share in zip(races, heats, shares, strict=True)
    ]
    # Taking turns, so that a deadline costs each model a few runners and no model all of them.
    turns = sorted((place, lane) for lane, heat in enumerate(heats) for place in range(len(heat)))
    results = dict(
        zip(turns, bench.run([heats[lane][place] for place, lane in turns], clock, task), strict=True)
    )
    for lane, (race, heat) in enumerate(zip(races, heats, strict=True)):
        _judge(bench, race, [(job, results[place, lane]) for place, job in enumerate(heat)])


def _fitted(bench: Bench, race: Race, heat: list[Job], seconds: float) -> list[Job]:
    """Cut a heat down to `seconds`: first its rows, then its last runners."""
    seconds *= 1 + 1e-9
    while len(heat) > 1 and sum(map(bench.cost, heat)) > seconds:
        race.hurried = True
        if (rows := heat[0].rows // 2) >= max(race.best.rows if race.rivals else 0, bench.problem.least_rows):
            heat = [replace(job, rows=rows) for job in heat]
        else:
            heat = heat[: len(heat) * 3 // 4]
    return heat if len(heat) > 1 else []


def _judge(bench: Bench, race: Race, results: list[tuple[Job, Fit | Failure]]) -> None:
    fits = []
    for job, result in results:
        if isinstance(result, Fit):
            fits.append(result)
        elif result.late:
            race.hurried = True
        else:
            bench.failures[f"{job.recipe.title} with {job.recipe.setting}"] = result.reason
            race.runners.remove(job.recipe)
    if not any(fit.recipe.key == race.best.recipe.key for fit in fits) and race.best.recipe in race.runners:
        return  # the leader was cut short, so nobody has beaten it
    if not fits:
        race.best = race.defaults
        return
    # A tie goes to the defaults.
    fits.sort(key=lambda fit: (-fit.score, bool(fit.recipe.params), fit.brier))
    race.runners, race.best, race.tried = [fit.recipe for fit in fits], fits[0], max(race.tried, len(fits))
    if defaults := next((fit for fit in fits if not fit.recipe.params), None):
        race.defaults, race.rivals = defaults, {fit.recipe.key: fit for fit in fits}
