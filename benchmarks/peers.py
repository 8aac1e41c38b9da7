"""`ConfidenceBoosting()` beside XGBoost, LightGBM and the random forests of scikit-learn and Intel."""

import pickle
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import confide
from benchmarks.contenders import OURS, PEERS, make_contender
from benchmarks.protocol import Table, best_time, geometric_mean, megabytes_added


def measure(tables: Iterable[Table]) -> pd.DataFrame:
    records = []
    for table in tables:
        for name in [OURS, *PEERS]:
            record = {
                "table": table.name,
                "large": table.is_large,
                "contender": name,
                **_measure(name, table),
            }
            if table.is_large and name in (OURS, "XGBoost"):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    record["memory_mb"] = fresh.submit(_memory_added, name, table).result()
            records.append(record)
    return pd.DataFrame(records)


def _measure(name: str, table: Table) -> dict[str, float]:
    model = _warmed_up(name, table)
    fit = best_time(lambda: model.fit(table.X_train, table.y_train))
    proba, rows = model.predict_proba(table.X_test), [row[None] for row in table.X_test[:30]]
    return {
        "mcc": confide.metrics.mcc(table.y_test, model.predict(table.X_test)),
        "log_loss": -np.log(np.maximum(proba[np.arange(len(proba)), table.y_test], 1e-15)).mean(),
        "calibration_error": _calibration_error(proba, table.y_test),
        "fit_s": fit,
        "predict_s": best_time(lambda: model.predict(table.X_test)),
        "one_row_s": best_time(lambda: [model.predict_proba(row) for row in rows]) / len(rows),
        "size_mb": _saved_bytes(name, model) / 1e6,
    }


def _warmed_up(name: str, table: Table) -> Any:
    """A contender that has run once, on a few rows of every class."""
    few = np.concatenate([np.flatnonzero(table.y_train == c)[:20] for c in range(len(table.classes))])
    model = make_contender(name).fit(table.X_train[few], table.y_train[few])
    model.predict(table.X_train[few])
    return model


def _calibration_error(proba: np.ndarray, truth: np.ndarray, bins: int = 15) -> float:
    """The gap between confidence and accuracy, averaged over bins of confidence."""
    confidence = proba.max(axis=1)
    gaps = confidence - (proba.argmax(axis=1) == truth)
    return np.abs(np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), gaps)).sum() / len(truth)


def _saved_bytes(name: str, model: Any) -> int:
    if name != OURS:
        return len(pickle.dumps(model))
    with tempfile.TemporaryDirectory() as folder:
        confide.save(model, path := Path(folder, "model.confide"))
        return path.stat().st_size


def _memory_added(name: str, table: Table) -> float:
    model = _warmed_up(name, table)
    return megabytes_added(lambda: model.fit(table.X_train, table.y_train))


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    def by_table(column: str) -> pd.DataFrame:
        return results.pivot_table(column, ["large", "table"], "contender", sort=False)

    ratios = pd.DataFrame(
        {
            title: by_table(column)[PEERS].min(axis=1) / by_table(column)[OURS]
            for title, column in [("fit", "fit_s"), ("predict", "predict_s"), ("one row", "one_row_s")]
        }
    )
    ratios["XGBoost's memory"] = (
        by_table("memory_mb").eval("XGBoost / confide") if results.large.any() else np.nan
    )
    ratios["forest's size"] = by_table("size_mb")["scikit-learn"] / by_table("size_mb")[OURS]
    means = ratios.groupby("large").agg(geometric_mean).rename({True: "large tables", False: "small tables"})
    quality = results.groupby("contender", sort=False)[["mcc", "log_loss", "calibration_error"]].mean()
    return {
        "Mean quality": quality,
        "MCC": by_table("mcc").droplevel("large"),
        "Fit, in ms": 1000 * by_table("fit_s").droplevel("large"),
        "The fastest peer's time, or the named peer's figure, over confide's": pd.concat(
            [ratios.droplevel("large"), means]
        ),
    }


def draw(results: pd.DataFrame, path: Path) -> None:
    """Mean MCC against the typical time to fit, and to predict, a large table."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    timed = results[results.large] if results.large.any() else results
    mcc = results.groupby("contender").mcc.mean()
    panels = zip(figure.subplots(1, 2, sharey=True), ["fit", "predict"], strict=True)
    for axes, stage in panels:
        for name, seconds in timed.groupby("contender")[f"{stage}_s"].agg(geometric_mean).items():
            axes.scatter(seconds, mcc[name], s=70, color="#c2410c" if name == OURS else "#475569")
            axes.annotate(name, (seconds, mcc[name]), (0, 8), textcoords="offset points", ha="center")
        axes.set(xscale="log", xlabel=f"Seconds to {stage} (geometric mean)")
        axes.margins(0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Mean MCC")
    figure.savefig(path, dpi=110)
