"""All that a campaign's report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(repr=False)
class Findings:
    results: pd.DataFrame  # a row for each variant of each contender on each problem, as in results.csv
    answers: dict[str, pd.DataFrame]  # the paper's tables and figures, by name
    comparisons: pd.DataFrame  # each base against its best ensemble on each run, with intervals
    failures: pd.DataFrame  # the trials that did not finish, and why
    data: pd.DataFrame  # a row for each table
    grids: Mapping[str, Mapping[str, Mapping[str, list[Any]]]]  # by base, ensemble and parameter
    full: bool
    seeds: list[int]
    trials: int
    cpu_seconds: float
