"""Time and peak memory of each public call and command, on generated tables of several shapes (Linux)."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import confide
from benchmarks.protocol import megabytes_added
from confide.tables.synthetic import network_flows


def _wide() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    cells = rng.random((1_500, 30_000), np.float32) < 0.01
    cells[:, :200] = rng.random((1_500, 200)) < np.repeat([0.1, 0.3], 750)[:, None]
    return (
        pd.DataFrame(cells.astype(np.int8))
        .add_prefix("call_")
        .assign(label=np.repeat(["normal", "bad"], 750))
    )


def _many_classes() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 200, 100_000)
    cells = 2 * rng.normal(size=(200, 10))[classes] + rng.normal(size=(100_000, 10))
    names = np.array(["normal", *(f"family {number}" for number in range(1, 200))])
    return pd.DataFrame(cells.round(3)).add_prefix("x").assign(label=names[classes])


def _many_words() -> pd.DataFrame:
    words = np.random.default_rng(0).permutation(300_000) % 100_000
    return network_flows(300_000, 0).assign(agent=[f"agent {word:x}" for word in words])


SHAPES = {
    "1k": partial(network_flows, 1_000, 0),
    "100k": partial(network_flows, 100_000, 0),
    "2M": partial(network_flows, 2_000_000, 0),
    "wide": _wide,
    "classes": _many_classes,
    "words": _many_words,
}
COMMANDS = [
    "inspect rows.csv",
    "fit rows.csv --label label --out plain",
    "predict plain rows.csv --out answers.csv",
    "evaluate plain rows.csv",
    "export plain --onnx plain.onnx",
    "fit rows.csv --label label --normal normal --out guard",
    "predict guard rows.csv --out answers.csv",
    "fit rows.csv --drop label --out detector",
]


def _calls(folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "read_table", partial(confide.read_table, folder / "rows.csv")
    yield "load_dataset", partial(confide.load_dataset, folder / "rows.csv", "label")
    X = confide.read_table(folder / "rows.csv")
    y = X.pop("label")
    default, guard = confide.ConfidenceBoosting(), confide.OpenSetClassifier(normal_label="normal")
    others = (
        confide.DecisionTree(),
        confide.ConfidenceBagging(),
        confide.LogitBoost(),
        confide.AnomalyDetector(),
    )
    for model in (default, guard, *others):
        yield f"{type(model).__name__}.fit", partial(model.fit, X, y)
        yield f"{type(model).__name__}.predict", partial(model.predict, X)
    yield "ConfidenceBoosting.predict_proba", partial(default.predict_proba, X)
    yield "OpenSetClassifier.explain, 100 rows", partial(guard.explain, X[:100])
    yield "metrics.score", partial(confide.metrics.score, y, default.predict(X))
    yield "save", partial(confide.save, default, folder / "saved")
    yield "load", partial(confide.load, folder / "saved")


def _run_command(command: str, folder: Path) -> float:
    """The process's peak in megabytes, as it reads it itself: its usage record would count ours too."""
    code = "import atexit, confide.cli; atexit.register(lambda: print(open('/proc/self/status').read())); "
    arguments = [sys.executable, "-c", code + "confide.cli.main()", "--quiet", *command.split()]
    output = subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    return int(re.findall(r"VmHWM:\s+(\d+)", output)[-1]) / 1000


def measure(shape: str) -> Iterator[tuple[str, float, float]]:
    """Each job's name, seconds and megabytes: those that a call adds, or a command's whole."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pyarrow.csv.write_csv(pa.Table.from_pandas(SHAPES[shape]()), os.fspath(folder / "rows.csv"))
        for title, call in _calls(folder):
            yield title, *_timed(partial(megabytes_added, call))
        for command in COMMANDS:
            yield f"confide {command}", *_timed(partial(_run_command, command, folder))


def _timed(work: Callable[[], float]) -> tuple[float, float]:
    start = time.perf_counter()
    megabytes = work()
    return time.perf_counter() - start, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    shapes = parser.parse_args().shapes
    list(measure("1k"))  # the warm-up
    results: dict[str, dict[str, str]] = {}
    for shape in shapes:
        for title, seconds, megabytes in measure(shape):
            results.setdefault(title, {})[shape] = figures = f"{seconds:.2f} s, {megabytes:,.0f} MB"
            print(shape, title, figures, file=sys.stderr, flush=True)
    print(pd.DataFrame(results).T.to_string())


if __name__ == "__main__":
    main()
