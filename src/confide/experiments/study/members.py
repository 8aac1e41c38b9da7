"""Cross-validate every tuned model in each form in which it competes, on as many rows as time allows."""

from dataclasses import dataclass, field

from confide.experiments.study.bench import Bench, Fit, Job
from confide.experiments.study.budget import Clock, fair_shares
from confide.experiments.study.catalog import Recipe
from confide.experiments.study.problem import TUNING_ROWS


def validate_members(bench: Bench, recipes: list[Recipe], clock: Clock) -> list[Fit]:
    """First give every recipe a score. Then spend what time is left on more rows, for the best first."""
    members = _Members(bench, recipes)
    for _ in range(2):  # a job that was cut is planned again, from what that showed of its speed
        # One that would eat the time of all the others, even on the fewest rows, waits until the end.
        members.run(
            [job for job in members.first_jobs(clock) if bench.cost(job) < clock.work / 2], clock.part(0.7)
        )
    while jobs := members.larger_jobs(clock):
        members.run(jobs, clock, "Giving the best models more rows")
    members.run([job for job in members.first_jobs(clock) if bench.cost(job) < 2 * clock.work], clock)
    if not members.fits:
        members.run(members.first_jobs(clock)[:1], clock)
    for recipe in members.unscored():
        bench.failures.setdefault(recipe.title, "the time budget ran out")
    return [members.fits[recipe] for recipe in recipes if recipe in members.fits]


@dataclass
class _Members:
    bench: Bench
    recipes: list[Recipe]
    fits: dict[Recipe, Fit] = field(default_factory=dict)
    settled: set[Recipe] = field(default_factory=set)  # failed, or too slow for more rows

    def unscored(self) -> list[Recipe]:
        return [recipe for recipe in self.recipes if recipe not in self.fits and recipe not in self.settled]

    def run(self, jobs: list[Job], clock: Clock, task: str = "Cross-validating ensembles") -> None:
        for job, result in zip(jobs, self.bench.run(jobs, clock, task), strict=True):
            if isinstance(result, Fit):
                self.fits[job.recipe] = result
                self.bench.failures.pop(job.recipe.title, None)
                continue
            if job.recipe not in self.fits:
                self.bench.failures[job.recipe.title] = result.reason
            if job.recipe in self.fits or not result.out_of_time:
                self.settled.add(job.recipe)

    def first_jobs(self, clock: Clock) -> list[Job]:
        bench = self.bench
        jobs = [self._whole(recipe, clock) for recipe in self.unscored()]
        costs = [bench.cost(job) for job in jobs]
        if sum(costs) <= clock.work * 0.7:
            return sorted(jobs, key=bench.cost, reverse=True)  # slowest first, so that workers end together
        return sorted(map(bench.affordable, jobs, fair_shares(costs, clock.work / 2)), key=bench.cost)

    def larger_jobs(self, clock: Clock) -> list[Job]:
        bench, jobs, work = self.bench, [], clock.work
        for fit in sorted(self.fits.values(), key=lambda fit: (-fit.score, fit.brier)):
            job = bench.affordable(self._whole(fit.recipe, clock), work / 2)
            if fit.recipe not in self.settled and job.rows > fit.rows and bench.cost(job) < work / 2:
                jobs.append(job)
                work -= bench.cost(job)
        return sorted(jobs, key=bench.cost, reverse=True)

    def _whole(self, recipe: Recipe, clock: Clock) -> Job:
        """The recipe on all the rows that it takes, unless preprocessing them would use up the time."""
        problem, rows = self.bench.problem, self.bench.most_rows(recipe)
        is_hurried = clock.left < 4 * len(problem.rows.folds) * problem.preparing_seconds
        return Job(recipe, min(rows, TUNING_ROWS) if is_hurried else rows)
