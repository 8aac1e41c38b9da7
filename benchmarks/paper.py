"""The paper's ensembles in confide, beside its authors' package `confens`."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from confens.classifiers.ConfidenceBagging import ConfidenceBagging as TheirBagging
from confens.classifiers.ConfidenceBoosting import ConfidenceBoosting as TheirBoosting
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from benchmarks.protocol import THREADS, Table, best_time, geometric_mean
from confide import ConfidenceBagging, ConfidenceBoosting, DecisionTree, metrics

PAPER = {"n_base": 20, "sampling_ratio": 0.5}
OURS = {"n_jobs": THREADS, "random_state": 0}


def _their_boosting(base: Any) -> Any:
    # These two settings make their update eq. 9, with a learning rate of 2 and a threshold of 0.8.
    return TheirBoosting(base, static_boost_thr=0.8, learning_rate=3, **PAPER)


def _fit(make: Callable[[], Any], table: Table, repeats: int = 3) -> tuple[float, float]:
    """The time to fit, and the test MCC. Each fit gets a new model, since theirs keeps old learners."""
    models = []

    def fit() -> None:
        np.random.seed(0)
        models.append(make())
        models[-1].fit(table.X_train, table.y_train)

    return best_time(fit, repeats), metrics.mcc(table.y_test, models[-1].predict(table.X_test))


def weak_bases(tables: Iterable[Table]) -> pd.DataFrame:
    """Binary MCC of `ConfidenceBoosting(base)` with its defaults, and of theirs with the paper's settings."""
    records = {}
    for table in map(Table.binary, tables):
        records[table.name] = {
            f"{name} {who}": _fit(make, table, repeats=1)[1]
            for name, base in [("GNB", GaussianNB()), ("LDA", LinearDiscriminantAnalysis())]
            for who, make in [
                ("bare", partial(clone, base)),
                ("confens", partial(_their_boosting, base)),
                ("confide", partial(ConfidenceBoosting, base, **OURS)),
            ]
        }
    results = pd.DataFrame(records).T
    results.loc["mean"] = results.mean()
    return results


def full_trees(tables: Iterable[Table]) -> pd.DataFrame:
    """Twenty fully grown trees on half the rows: how many times faster we fit, and our MCC less theirs."""
    methods = {
        "boosting": (
            partial(ConfidenceBoosting, DecisionTree(), conf_thr=0.8, **PAPER, **OURS),
            partial(_their_boosting, DecisionTreeClassifier()),
        ),
        "bagging": (
            partial(ConfidenceBagging, DecisionTree(), max_features=0.7, **PAPER, **OURS),
            partial(TheirBagging, DecisionTreeClassifier(), max_features=0.7, **PAPER),
        ),
    }
    records: dict[str, dict[str, float]] = {}
    for table in tables:
        for method, (ours, theirs) in methods.items():
            _fit(ours, table, repeats=1)
            (our_time, our_mcc), (their_time, their_mcc) = _fit(ours, table), _fit(theirs, table)
            figures = {
                "ms": 1000 * our_time,
                "speed-up": their_time / our_time,
                "MCC gain": our_mcc - their_mcc,
            }
            records.setdefault(table.name, {}).update({f"{method} {key}": v for key, v in figures.items()})
    results = pd.DataFrame(records).T
    results.loc["mean"] = [(np.mean if "MCC" in key else geometric_mean)(results[key]) for key in results]
    return results


def overhead(tables: Iterable[Table]) -> pd.DataFrame:
    """Our own time in a fit on one thread, as a share of the time inside another library's base."""
    records = {}
    for table in tables:
        records[table.name] = {
            f"{ensemble.__name__.removeprefix('Confidence')}({name})": _overhead(ensemble, base, table)
            for ensemble in (ConfidenceBagging, ConfidenceBoosting)
            for name, base in [
                ("GNB", GaussianNB),
                ("LDA", LinearDiscriminantAnalysis),
                ("tree", DecisionTreeClassifier),
            ]
        }
    results = pd.DataFrame(records).T
    results.loc["mean"] = results.mean()
    return results


def _overhead(ensemble: type, base: type, table: Table) -> float:
    inside = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments)
            inside.append(time.perf_counter() - start)
            return result

        return call

    watched = type("Watched", (base,), {"fit": timed(base.fit), "predict_proba": timed(base.predict_proba)})
    model = ensemble(watched(), n_jobs=1, random_state=0).fit(table.X_train[::50], table.y_train[::50])
    inside.clear()
    return best_time(lambda: model.fit(table.X_train, table.y_train), repeats=1) / sum(inside) - 1
