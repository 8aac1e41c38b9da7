"""Time `confide.study` against a plain GridSearchCV and StackingClassifier script.

Both get the same rows, models, grids and folds. The script does less: it tries no votes, and takes the stack
as its answer without validating it. Each runs once, since a run takes minutes.
"""

import os
import tempfile
import time
import warnings
from collections.abc import Callable

import pandas as pd
from joblib.externals.loky import get_reusable_executor
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import confide
from benchmarks.protocol import THREADS, Table, geometric_mean, load_tables, table_parser
from confide.experiments.study.catalog import (
    BAGGED_BOOSTING,
    BAGGING,
    BOOSTING,
    INDUCERS,
    entrants,
    stacking_forest,
)
from confide.tables.splits import folds


def plain_script(table: Table, workers: int) -> float:
    X, y = table.X_train, table.y_train
    options = {"cv": [(fold.train, fold.test) for fold in folds(y)], "n_jobs": workers}
    scored: dict[str, list] = {}
    for inducer in INDUCERS:
        scaler = [MinMaxScaler()] if inducer.scaled else []
        pipeline = make_pipeline(*scaler, inducer.make({}, 0))
        candidates, step = inducer.candidates(), pipeline.steps[-1][0]
        grid = [{f"{step}__{name}": [value] for name, value in params.items()} for params in candidates]
        search = GridSearchCV(pipeline, grid, scoring="matthews_corrcoef", refit=False, **options).fit(X, y)
        for recipe in entrants(inducer, candidates[search.best_index_]):
            model, score = inducer.make(recipe.params, 0), search.best_score_
            if recipe.bagged:
                model = make_pipeline(*scaler, BaggingClassifier(model, inducer.bag_size, random_state=0))
                score = cross_val_score(model, X, y, scoring="matthews_corrcoef", **options).mean()
            scored.setdefault(recipe.family, []).append((score, model))
    families = (BAGGING, BOOSTING, BAGGED_BOOSTING)
    winners = [(family, max(scored[family], key=lambda each: each[0])[1]) for family in families]
    stack = StackingClassifier(winners, stacking_forest(0), **options).fit(X, y)
    if workers > 1:
        get_reusable_executor(reuse=True).shutdown()  # processes' CPU time is counted once they end
    return confide.metrics.mcc(table.y_test, stack.predict(table.X_test))


def our_study(table: Table, workers: int) -> float:
    train = pd.DataFrame(table.X_train).add_prefix("x").assign(label=table.y_train)
    test = pd.DataFrame(table.X_test).add_prefix("x").assign(label=table.y_test)
    with tempfile.TemporaryDirectory() as out:
        # With a budget that never binds, no model is cut short.
        options = {"keep": list(train.columns[:-1]), "time_budget": 86_400, "workers": workers}
        return confide.study(train, "label", out, test=test, **options).mcc


def measure(
    contender: Callable[[Table, int], float], table: Table, workers: int
) -> tuple[float, float, float]:
    """Seconds by the wall, seconds of CPU over all processes, and the test MCC."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    mcc = contender(table, workers)
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu, mcc


def main() -> None:
    contenders = {"script": plain_script, "study": our_study}
    parser = table_parser(__doc__, "phishing_websites", "cicids17", "skab")
    parser.add_argument("--rows", type=int, default=10_000, help="half to train on and half to test on")
    parser.add_argument("--workers", type=int, default=THREADS)
    parser.add_argument("--only", choices=contenders)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ratios, gains, half = [], [], arguments.rows // 2
    for whole in load_tables(arguments.folder, arguments.tables):
        arrays = (whole.X_train, whole.X_test, whole.y_train, whole.y_test)
        table, results = Table(whole.name, whole.classes, *(array[:half] for array in arrays)), {}
        for name in [arguments.only] if arguments.only else contenders:
            results[name] = wall, cpu, mcc = measure(contenders[name], table, arguments.workers)
            print(f"{table.name:20} {name:7} {wall:7.1f} s wall {cpu:7.1f} s CPU  MCC {mcc:.4f}", flush=True)
        if not arguments.only:
            ratios.append([results["script"][kind] / results["study"][kind] for kind in (0, 1)])
            gains.append(results["study"][2] - results["script"][2])
    if ratios:
        wall, cpu = map(geometric_mean, zip(*ratios, strict=True))
        print(f"The study is {wall:.2f}x as fast by the wall and {cpu:.2f}x by CPU time.")
        print(f"Its MCC differs by {sum(gains) / len(gains):+.4f} on average.")


if __name__ == "__main__":
    main()
