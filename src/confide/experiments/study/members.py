"""Cross-validate every tuned model in each form in which it competes, on as many rows as time allows."""

from confide.experiments.study.bench import Bench, Fit, Job
from confide.experiments.study.budget import Clock, fair_shares
from confide.experiments.study.catalog import Recipe
from confide.experiments.study.problem import TUNING_ROWS

_ATTEMPTS = 3


def validate_members(bench: Bench, recipes: list[Recipe], clock: Clock) -> list[Fit]:
    """First give every recipe a score. Then spend what time is left on more rows, for the best first."""
    fits: dict[Recipe, Fit] = {}
    settled: set[Recipe] = set()  # failed, or too slow for more rows

    def run(jobs: list[Job], clock: Clock, task: str) -> None:
        for job, result in zip(jobs, bench.run(jobs, clock, task), strict=True):
            if isinstance(result, Fit):
                fits[job.recipe] = result
                bench.failures.pop(job.recipe.title, None)
                continue
            if job.recipe not in fits:
                bench.failures[job.recipe.title] = result.reason
            if job.recipe in fits or not result.out_of_time:
                settled.add(job.recipe)

    for attempt in range(_ATTEMPTS):
        jobs = [_whole(bench, recipe, clock) for recipe in recipes if recipe not in {*fits, *settled}]
        costs = [bench.cost(job) for job in jobs]
        if sum(costs) <= clock.work:
            # The slowest go first, so that the workers end together.
            jobs.sort(key=bench.cost, reverse=True)
        else:
            shares = fair_shares(costs, clock.work / 2)
            jobs = sorted(map(bench.affordable, jobs, shares), key=bench.cost)
        run(jobs, clock.part(1 if attempt == _ATTEMPTS - 1 else 0.85), "Cross-validating ensembles")
    while jobs := _growth(bench, [fit for recipe, fit in fits.items() if recipe not in settled], clock):
        run(jobs, clock, "Giving the best models more rows")
    return [fits[recipe] for recipe in recipes if recipe in fits]


def _whole(bench: Bench, recipe: Recipe, clock: Clock) -> Job:
    """The recipe on all the rows that it can take, unless merely preprocessing them would use up the time."""
    problem, rows = bench.problem, bench.most_rows(recipe)
    if rows > TUNING_ROWS and clock.left < 4 * len(problem.rows.folds) * problem.preparing_seconds:
        rows = TUNING_ROWS
    return Job(recipe, rows)


def _growth(bench: Bench, fits: list[Fit], clock: Clock) -> list[Job]:
    jobs, work = [], clock.work
    for fit in sorted(fits, key=lambda fit: (-fit.score, fit.brier)):
        job = bench.affordable(_whole(bench, fit.recipe, clock), work / 3)
        if job.rows > fit.rows and bench.cost(job) <= work / 3:
            jobs.append(job)
            work -= bench.cost(job)
    return sorted(jobs, key=bench.cost, reverse=True)
