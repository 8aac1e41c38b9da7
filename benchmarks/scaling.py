"""Time each public Python call, and the memory that it adds, on the tables of `commands.py` (Linux)."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

import confide
from benchmarks.commands import TABLES
from benchmarks.protocol import best_time, megabytes_added


def _calls(data: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "read_table", partial(confide.read_table, data)
    yield "load_dataset", partial(confide.load_dataset, data, "label")
    X = confide.read_table(data)
    y = X.pop("label")
    default, guard = confide.ConfidenceBoosting(), confide.OpenSetClassifier(normal_label=y.mode()[0])
    others = confide.ConfidenceBagging, confide.DecisionTree, confide.LogitBoost, confide.AnomalyDetector
    for model in (default, guard, *(make() for make in others)):
        yield f"{type(model).__name__}.fit", partial(model.fit, X, y)
        yield f"{type(model).__name__}.predict", partial(model.predict, X)
    yield "OpenSetClassifier.explain (100 rows)", partial(guard.explain, X[:100])
    yield "metrics.score", partial(confide.metrics.score, y, default.predict(X))
    yield "save", partial(confide.save, default, data.with_suffix(".confide"))
    yield "load", partial(confide.load, data.with_suffix(".confide"))
    yield "export_onnx", partial(confide.export_onnx, default, data.with_suffix(".onnx"))


def measure(table: str) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        arrow_csv.write_csv(pa.Table.from_pandas(TABLES[table]()), data := Path(folder, "data.csv"))
        for title, call in _calls(data):
            yield title, _cost(call)


def _cost(call: Callable[[], object]) -> str:
    megabytes = megabytes_added(call)
    return f"{best_time(call):.3f} s, {megabytes:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    tables = parser.parse_args().tables
    list(measure("1k"))  # the warm-up
    results: dict[str, dict[str, str]] = {}
    for table in tables:
        for title, cost in measure(table):
            results.setdefault(title, {})[table] = cost
            print(table, title, cost, file=sys.stderr, flush=True)
    print(pd.DataFrame(results).T.to_string())


if __name__ == "__main__":
    main()
