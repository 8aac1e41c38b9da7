"""Time each command, whole process, on generated tables: long, wide, or rich in classes or text."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from benchmarks.predict_csv import run
from confide.tables.synthetic import network_flows


def wide() -> pd.DataFrame:
    flags = pd.DataFrame((np.random.default_rng(0).random((1000, 30_000)) < 0.05).astype(np.int8)).add_prefix(
        "f"
    )
    return flags.assign(label=np.where(flags.iloc[:, :20].sum(axis=1) > 1, "attack", "normal"))


def many_classes() -> pd.DataFrame:
    flows = network_flows(100_000)
    return flows.assign(label=pd.qcut(flows["bytes_sent"] + flows["duration"], 200, labels=False))


def much_text() -> pd.DataFrame:
    flows = network_flows(200_000)
    return flows.assign(url="/page/" + (flows.index % 100_000).astype(str))


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "1k": partial(network_flows, 1000),
    "100k": partial(network_flows, 100_000),
    "2m": partial(network_flows, 2_000_000),
    "wide": wide,
    "classes": many_classes,
    "text": much_text,
}


COMMANDS = {
    "inspect": "inspect data.csv",
    "fit": "fit data.csv --label label --out model.confide",
    "evaluate": "evaluate model.confide data.csv",
    "predict": "predict model.confide data.csv --out out.csv",
    "export": "export model.confide --onnx model.onnx",
    "detector": "fit data.csv --drop label --out detector.confide",
    "recalibrate": "recalibrate detector.confide site.csv --out site.confide",
    "study": "study data.csv --label label --time-budget 60 --out study",
    "campaign": "campaign data.csv --label label --bases gnb,tree --leave-out 1 --out campaign",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    arguments = parser.parse_args()
    confide = Path(sys.executable).with_name("confide")
    for name in arguments.tables:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            _write(TABLES[name]())
            print(f"{name:8}", end="")
            for command in arguments.commands:
                seconds, memory = run([confide, "--quiet", *COMMANDS[command].split()])
                print(f"  {command} {seconds:.1f} s {memory:.0f} MB", end="", flush=True)
            print()


def _write(table: pd.DataFrame) -> None:
    """The table, and as many other rows: its last feature is moved by one."""
    last = table.drop(columns="label").select_dtypes("number").columns[-1]
    site = table.drop(columns="label").assign(**{last: table[last] + 1})
    for frame, file in ((table, "data.csv"), (site, "site.csv")):
        arrow_csv.write_csv(pa.Table.from_pandas(frame), file)


if __name__ == "__main__":
    main()
