"""Time each table command, whole process, on generated tables: long, wide, or rich in classes or text."""

import argparse
import sys
import tempfile
from collections.abc import Callable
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    for name in parser.parse_args().tables:
        with tempfile.TemporaryDirectory() as folder:
            data, model, out = (Path(folder, file) for file in ("data.csv", "model.confide", "out.csv"))
            arrow_csv.write_csv(pa.Table.from_pandas(TABLES[name]()), data)
            commands = {
                "inspect": [data],
                "fit": [data, "--label", "label", "--out", model],
                "evaluate": [model, data],
                "predict": [model, data, "--out", out],
            }
            print(f"{name:8}", end="")
            for command, arguments in commands.items():
                seconds, memory = run(
                    [Path(sys.executable).with_name("confide"), "--quiet", command, *arguments]
                )
                print(f"  {command} {seconds:5.1f} s {memory:5.0f} MB", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
