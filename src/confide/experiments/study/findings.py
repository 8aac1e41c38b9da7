"""A finding of the feedback analyser, and the notes on where a study took a shortcut."""

from collections.abc import Iterator
from dataclasses import dataclass

from confide.experiments.study.search import Search
from confide.support.errors import name_some

PREPROCESSING, TUNING, ENSEMBLE, ANALYSIS = "preprocessing", "tuning", "ensemble", "analysis"


@dataclass(frozen=True)
class Finding:
    """What was seen, the engine that it comes from, and what to do.

    A warning is a reason to distrust the score or the model. The rest are ways to improve them.
    """

    kind: str
    engine: str
    title: str
    text: str
    advice: str
    warning: bool = False


def shortcuts(search: Search) -> Iterator[Finding]:
    bench, problem = search.bench, search.bench.problem
    varying, kept = problem.final.preprocessor.n_varying_, len(problem.final.preprocessor.sources_)
    if varying > kept:
        yield Finding(
            "screened",
            PREPROCESSING,
            f"Columns were screened from {varying:,} to {kept:,}",
            "Each fold kept those that best correlate with a class on its own training rows.",
            "Raise --max-columns if the signal may lie in combinations of columns.",
        )
    if dropped := len(problem.y) - len(problem.rows.learn):
        yield Finding(
            "dropped",
            PREPROCESSING,
            f"{dropped:,} of {len(problem.y):,} training rows were dropped",
            "They have a missing cell. Every validation and test row was scored all the same.",
            "Compare with --impute median.",
        )
    if capped := [fit for fit in search.fits if bench.most_rows(fit.recipe) < problem.fold_rows]:
        yield Finding(
            "subsample",
            ENSEMBLE,
            "SVM or k-NN learned from a subsample",
            "; ".join(f"{fit.recipe.title} on {fit.rows:,} rows" for fit in capped) + ".",
            "Their time grows faster than the rows. On all rows they might rank higher.",
        )
    short = sum(fit.rows < bench.most_rows(fit.recipe) for fit in search.fits)
    hurried = sum(race.hurried for race in search.races)
    if short or hurried:
        yield Finding(
            "budget",
            ENSEMBLE,
            "The time budget shortened the search",
            f"It cut the rows of {short} of {len(search.fits)} models, and {hurried} of their grids.",
            "Run again with a larger --time-budget: finished trials are kept.",
        )
    if bench.failures:
        yield Finding(
            "failures",
            ENSEMBLE,
            "Some models did not finish",
            f"{name_some(bench.failures, 3)}.",
            "The leaderboard gives the reasons. The other models are not affected.",
        )
