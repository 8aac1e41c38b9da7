"""Cross-validate recipes through the trial runner, and learn from each fit what the next will cost."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from confide.experiments.runner import Outcome, Runner, Trial
from confide.experiments.study import trials
from confide.experiments.study.budget import Clock, Speed
from confide.experiments.study.catalog import Recipe
from confide.experiments.study.problem import TUNING_ROWS, Problem, overall
from confide.metrics import Scores
from confide.support import progress

_GLANCE_ROWS = 2_000  # validation rows in the early rounds of a race


@dataclass(frozen=True)
class Job:
    """Fit `recipe` on up to `rows` rows: in every fold or, for a glance, in the one given."""

    recipe: Recipe
    rows: int
    fold: int | None = None


@dataclass(frozen=True, eq=False)
class Validated:
    """Out-of-fold probabilities, and how good they are."""

    problem: Problem
    proba: np.ndarray
    truth: np.ndarray

    @cached_property
    def scores(self) -> Scores:
        return self.problem.scores(self.truth, self.proba.argmax(axis=1))

    @cached_property
    def score(self) -> float:
        return overall(self.scores)[self.problem.settings.metric]

    @cached_property
    def brier(self) -> float:
        """Breaks ties of `score`, which are common on easy tables and few rows."""
        right = self.proba[np.arange(len(self.truth)), self.truth]
        return float(np.mean(np.square(self.proba, dtype=np.float64).sum(axis=1) - 2 * right + 1))


@dataclass(frozen=True, eq=False)
class Fit(Validated):
    """A job that finished."""

    recipe: Recipe
    rows: int
    speed: Speed
    train_mcc: float
    converged: bool
    gpu: bool


@dataclass(frozen=True)
class Failure:
    reason: str
    out_of_time: bool
    late: bool  # the step's time ran out, through no fault of this job


class Bench:
    def __init__(self, runner: Runner, problem: Problem) -> None:
        self.runner, self.problem = runner, problem
        self.failures: dict[str, str] = {}  # the reason, by the name of a model or of a grid point
        self._speeds: dict[tuple, Speed] = {}
        self._done: dict[tuple, Outcome] = {}

    def most_rows(self, recipe: Recipe, available: int | None = None) -> int:
        available = available or self.problem.fold_rows
        return min(available, recipe.inducer.most_rows or available)

    def seconds(self, recipe: Recipe, rows: int, scored: int) -> float:
        """The predicted time of one fit on `rows` rows, and of scoring `scored` rows with it."""
        speed, inducer = self._speed(recipe), recipe.inducer
        # Fewer rows save less than their share, since some costs are fixed.
        ratio = rows / speed.rows
        fit = speed.fit_seconds * ratio ** (inducer.fit_growth if ratio > 1 else 0.7)
        return fit + speed.row_seconds * ratio**inducer.predict_growth * scored

    def cost(self, job: Job, *, anew: bool = False) -> float:
        """The predicted seconds of the job's fits, less those that are done unless `anew`."""
        steps = [step for step in self._steps(job) if anew or step not in self._done]
        return sum(self.seconds(job.recipe, *step[2:]) for step in steps)

    def affordable(self, job: Job, seconds: float) -> Job:
        """`job` with its rows halved until it fits in `seconds`, or until they are the fewest of any use."""
        while self.cost(job) > seconds and job.rows > self.problem.least_rows:
            # The halving stops at the rows of tuning on its way, where fits may be done already.
            floor = self.problem.least_rows if job.rows <= TUNING_ROWS else TUNING_ROWS
            job = replace(job, rows=max(job.rows // 2, floor))
        return job

    def run(
        self, jobs: Sequence[Job], clock: Clock, task: str, *, patience: float | None = None
    ) -> list[Fit | Failure]:
        """Run `jobs`, in their order, until `clock` runs out.

        A fit is stopped after `patience` seconds, by default long after it should have ended, so that one
        that hangs leaves time for the others.
        """
        waiting: dict[tuple, Trial] = {}
        for job in jobs:
            for step in self._steps(job):
                if step not in self._done:
                    limit = patience or max(clock.left / 3, 3 * self.seconds(job.recipe, *step[2:]), 1)
                    waiting[step] = self._trial(job.recipe, step, limit)
        outcomes = dict(zip(waiting, self.call(list(waiting.values()), clock, task), strict=True))
        self._done |= {step: outcome for step, outcome in outcomes.items() if outcome.ok}
        return [
            self._result(job, [self._done.get(s) or outcomes[s] for s in self._steps(job)]) for job in jobs
        ]

    def call(self, batch: Sequence[Trial], clock: Clock, task: str) -> list[Outcome]:
        outcomes = dispatch(self.runner, batch, clock, task) if batch else []
        clock.charge(sum(outcome.seconds for outcome in outcomes))
        return outcomes

    def _steps(self, job: Job) -> list[tuple]:
        """Each fit of a job: its recipe's key, its fold, and its numbers of training and held-out rows."""
        folds = self.problem.rows.folds
        numbers = range(len(folds)) if job.fold is None else [job.fold]
        most_held = len(self.problem.truth) if job.fold is None else max(_GLANCE_ROWS, job.rows)
        return [
            (job.recipe.key, n, min(job.rows, len(folds[n].learn)), min(most_held, len(folds[n].held)))
            for n in numbers
        ]

    def _trial(self, recipe: Recipe, step: tuple, limit: float) -> Trial:
        _, fold, rows, held = step
        arguments = {"estimator": recipe.build(self.problem.settings.seed), "rows": rows, "held": held}
        name = f"{recipe.title} with {recipe.setting}, fold {fold + 1}, {rows} rows"
        return Trial(name, trials.validate, self.problem.fold(fold, rows).table, arguments, limit)

    def _result(self, job: Job, outcomes: list[Outcome]) -> Fit | Failure:
        steps = self._steps(job)
        if stopped := [(step, o) for step, o in zip(steps, outcomes, strict=True) if not o.ok]:
            step, outcome = max(stopped, key=lambda each: (each[1].status == "failed", each[1].seconds))
            if outcome.status != "failed" and self._is_measured(job.recipe):
                # All that is known is that it takes longer than it was given.
                overrun = 2 * outcome.seconds / self.seconds(job.recipe, *step[2:])
                self._speeds[job.recipe.key] = self._speed(job.recipe).times(max(overrun, 1))
            return Failure(outcome.reason, outcome.status != "failed", outcome.status == "cut")
        speed = Speed(
            round(np.mean([step[2] for step in steps])),
            float(np.mean([outcome["fit_seconds"] for outcome in outcomes])),
            float(np.mean([outcome["row_seconds"] for outcome in outcomes])),
        )
        self._speeds[job.recipe.key] = speed
        folds, y = self.problem.rows.folds, self.problem.y
        return Fit(
            self.problem,
            proba=np.concatenate([outcome["proba"] for outcome in outcomes]),
            truth=np.concatenate([y[folds[number].held[:held]] for _, number, _, held in steps]),
            recipe=job.recipe,
            rows=job.rows,
            speed=speed,
            train_mcc=float(np.mean([outcome["train_mcc"] for outcome in outcomes])),
            converged=not any(w.startswith("ConvergenceWarning") for o in outcomes for w in o.warnings),
            gpu=any(outcome["gpu"] for outcome in outcomes),
        )

    def _is_measured(self, recipe: Recipe) -> bool:
        return Recipe(recipe.inducer, {}).key in self._speeds

    def _speed(self, recipe: Recipe) -> Speed:
        """The recipe's own measurement, or else one inferred from its nearest relative."""
        if recipe.key in self._speeds:
            return self._speeds[recipe.key]
        if recipe.bagged:
            single, size = self._speed(replace(recipe, bagged=False)), recipe.inducer.bag_size
            return Speed(single.rows, 0.75 * size * single.fit_seconds, size * single.row_seconds)
        relative = replace(recipe, balanced=False) if recipe.balanced else Recipe(recipe.inducer, {})
        return self._speeds[relative.key] if relative.key == recipe.key else self._speed(relative)


def dispatch(runner: Runner, batch: Sequence[Trial], clock: Clock, task: str) -> list[Outcome]:
    """Run `batch` in order, and give each trial to the runner only when a worker is free to start it."""
    distinct = {trial.key: trial for trial in batch}
    waiting, outcomes = deque(distinct.values()), dict[str, Outcome]()

    def feed() -> None:
        while waiting and runner.pending < clock.workers:
            # Past the deadline, the runner still answers from its log, and cuts the rest.
            in_time = time.monotonic() < clock.deadline
            runner.submit(waiting.popleft(), deadline=clock.cutoff if in_time else clock.deadline)
        progress.report(task, len(outcomes), len(distinct))

    feed()
    for trial, outcome in runner.finished():
        outcomes[trial.key] = outcome
        feed()
    return [outcomes[trial.key] for trial in batch]
