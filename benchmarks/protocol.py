"""What all benchmarks share: the tables, their split, and how a time and a ratio are taken."""

import argparse
import ctypes
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

THREADS = 2
MAX_ROWS = 200_000
LARGE_FROM_ROWS = 23_500

GROUPS = {
    "large": "nslkdd_train unsw_nb15 cicids17 rt_iot2022 skab shuttle toniot_gps adult_train",
    "small": "mech_failure backblaze_st4000 phishing_websites letter adbench_mammography "
    "adbench_satellite adbench_spambase",
    "attacks": "nslkdd_train unsw_nb15 cicids17 rt_iot2022 skab shuttle",
    "outliers": "nslkdd_train cicids17_binary_28k shuttle backblaze_st4000 mech_failure "
    "adbench_mammography adbench_satellite adbench_cover",
}


@dataclass
class Table:
    """Half of a table to train on and half to test on. Labels are positions in `classes`."""

    name: str
    classes: list[str]
    X_train: np.ndarray
    X_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray

    @property
    def is_large(self) -> bool:
        return len(self.y_train) + len(self.y_test) >= LARGE_FROM_ROWS

    @property
    def normal(self) -> int:
        """The benign class: the one called "normal", or else the largest."""
        if "normal" in self.classes:
            return self.classes.index("normal")
        return int(np.bincount(self.y_train).argmax())

    def binary(self) -> "Table":
        """The same rows, with 0 for the benign class and 1 for all others."""
        y_train, y_test = ((y != self.normal).astype(np.int64) for y in (self.y_train, self.y_test))
        return Table(self.name, ["normal", "attack"], self.X_train, self.X_test, y_train, y_test)


def load_table(path: Path, seed: int = 0) -> Table:
    """Give every contender the same float32 array: text as integer codes, missing cells as -1."""
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    if len(frame) > MAX_ROWS:
        frame = frame.sample(MAX_ROWS, random_state=seed)
    y, classes = pd.factorize(frame.pop("label").astype(str), sort=True)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = pd.factorize(frame[name], sort=True)[0]
    X = np.ascontiguousarray(frame.to_numpy(dtype=np.float32, na_value=np.nan))
    X = np.nan_to_num(X, nan=-1, posinf=-1, neginf=-1)
    halves = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    return Table(_table_name(path), list(classes), *halves)


def load_tables(folder: Path, names: Iterable[str]) -> Iterator[Table]:
    """Load the named tables or groups. A folder that has none of a group's tables is used whole."""
    paths = {_table_name(p): p for p in sorted(folder.iterdir()) if {".parquet", ".csv"} & set(p.suffixes)}
    wanted: list[str] = []
    for name in names:
        wanted += ([n for n in GROUPS[name].split() if n in paths] or paths) if name in GROUPS else [name]
    for name in dict.fromkeys(wanted):
        yield load_table(paths[name])


def table_parser(description: str | None, *default_groups: str) -> argparse.ArgumentParser:
    """The arguments `folder` and `--tables`, for `load_tables`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="Parquet or CSV tables with their class in 'label'")
    parser.add_argument("--tables", nargs="+", default=default_groups, help=f"names, or {', '.join(GROUPS)}")
    return parser


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of `repeats` runs, in seconds. The caller warms up first."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes_added(work: Callable[[], object]) -> float:
    """By how much `work` raises the process's peak memory (Linux)."""

    def kilobytes(field: str) -> int:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused, and go uncounted
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    work()
    return (kilobytes("VmHWM") - before) / 1000


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))


def _table_name(path: Path) -> str:
    return path.name.partition(".")[0]
