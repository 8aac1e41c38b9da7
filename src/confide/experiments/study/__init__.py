"""From one table to its best model and a report, by the engines of the thesis's framework.

`conduct` runs the whole. `rows` and `problem` split and preprocess; `tuning` races the grids of `catalog`;
`members` and `leaderboard` build the ensembles; `winner` and `scoring` test the best; `diagnosis` and
`feedback` analyse it. All fitting goes through `bench`, within the `budget`, to the functions in `trials`.
"""

import os
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

from confide.experiments.study.settings import Settings

if TYPE_CHECKING:
    from confide.experiments.study.result import StudyResult


def study(
    data: Any,
    label: str | int | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    test: Any = None,
    test_share: float = Settings.test_share,
    group: str | int | None = None,
    time: str | int | None = None,
    folds: int = Settings.folds,
    metric: str = Settings.metric,
    impute: str = Settings.impute,
    max_columns: int = Settings.max_columns,
    models: Sequence[str] | str | None = None,
    grids: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    full_grid: bool = False,
    per_class: bool = False,
    target: float | None = None,
    rounds: int = Settings.rounds,
    time_budget: float = Settings.time_budget,
    seed: int = Settings.seed,
    workers: int | None = None,
    scheduler: Any = None,
    **table_options: Any,
) -> "StudyResult":
    """Tune and compare five families of ensembles, and score the best once on held-out rows.

    data: a path, several, or a DataFrame. `label` names its column of classes, or counts it from 1.
    out: a folder for report.html, results.json and best.confide. A study resumes from it.
    test: a separate test table. Without one, `test_share` of the rows are held out.
    group, time: a column by which to split. No group is on both sides, or training precedes the test.
    folds: of cross-validation, on which every choice is made, by `metric`: "mcc", "accuracy", or the
        mean over classes of "precision", "recall" or "f1".
    impute, max_columns: `missing` and `max_columns` of `confide.tables.preprocessing.Preprocessor`.
    models: the names of the models to compare; all by default.
    grids: a TOML file or a mapping, {model: {parameter: [values]}}, whose grids replace ours.
    full_grid: cross-validate every grid point, and race none.
    per_class: also study each class against the rest.
    target: a validation score. While it is not reached, remedies are tried for up to `rounds` rounds.
    time_budget: seconds for the whole call. Models get fewer rows where it is short.
    workers: local processes, one a core by default. `scheduler`, a Dask address or client, replaces them.
    table_options: `keep` and `drop`, and the options of `read_table`.
    """
    started = monotonic()
    names = [models] if isinstance(models, str) else models or ()
    settings = Settings(
        label=label,
        test=test,
        test_share=test_share,
        group=group,
        time=time,
        folds=folds,
        metric=metric.lower(),
        impute=impute.lower().replace("-", "_"),
        max_columns=max_columns,
        models=[name.strip().lower() for each in names for name in each.split(",")] or None,
        grids=grids,
        full_grid=full_grid,
        per_class=per_class,
        target=target,
        rounds=rounds,
        time_budget=time_budget,
        seed=seed,
        table_options=table_options,
    )
    # Importing the libraries takes seconds, which are part of the budget.
    from confide.experiments.study.conduct import conduct

    return conduct(data, out, settings, workers, scheduler, started)
