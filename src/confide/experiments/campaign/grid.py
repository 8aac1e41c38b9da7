"""The settings that a campaign tries for both ensembles, and how a user changes them."""

import os
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

from confide.support.errors import ConfideError, name_some
from confide.support.files import read_toml

Grid = Mapping[str, Mapping[str, list[Any]]]
"""The values of each parameter, under "bagging" and "boosting"."""

Settings = dict[str, Any]

_SHARED: dict[str, list[Any]] = {
    "n_base": [5, 10, 20],
    "weighted": [False, True],
    "sampling_ratio": [0.2, 0.3, 0.5],
}
PAPER: Grid = {
    "bagging": _SHARED
    | {"max_features": [0.3, 0.5, 0.7], "perc_decisors": [0.3, 0.5], "conf_thr": [0.5, 0.7]},
    "boosting": _SHARED | {"learning_rate": [2], "conf_thr": [0.5, 0.8, 0.9]},
}

# The quick design keeps all that costs no training, and few of the settings that do.
QUICK: Grid = {
    "bagging": {"sampling_ratio": [0.5], "max_features": [0.5, 0.7]},
    "boosting": {"sampling_ratio": [0.5], "conf_thr": [0.8, 0.9]},
}
QUICK_FOR_SLOW_BASES: Grid = {
    "bagging": {"n_base": [5], "sampling_ratio": [0.5], "max_features": [0.7]},
    "boosting": {"n_base": [5], "sampling_ratio": [0.5], "conf_thr": [0.8]},
}

_SHARE = ("numbers above 0 and at most 1", lambda value: type(value) in (int, float) and 0 < value <= 1)
_VALID: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "n_base": ("whole numbers from 2", lambda value: type(value) is int and value >= 2),
    "weighted": ("true or false", lambda value: type(value) is bool),
    "learning_rate": ("numbers above 1", lambda value: type(value) in (int, float) and value > 1),
}
_ADMISSIONS = ("perc_decisors", "conf_thr")


def overlay(*grids: Grid) -> Grid:
    """The paper's grid, with each of `grids` in turn replacing the parameters that it names."""
    return {kind: {k: v for grid in (PAPER, *grids) for k, v in grid.get(kind, {}).items()} for kind in PAPER}


def read_grid(grid: Mapping[str, Any] | str | os.PathLike[str]) -> Grid:
    """Check a user's changes, given as a dict or a TOML file."""
    if not isinstance(grid, Mapping):
        grid = read_toml(grid)
    for kind, parameters in grid.items():
        if kind not in PAPER or not isinstance(parameters, Mapping):
            raise ConfideError(f"A grid has the tables [bagging] and [boosting], but this one has {kind!r}.")
    return {kind: {k: _checked(kind, k, v) for k, v in given.items()} for kind, given in grid.items()}


def _checked(kind: str, name: str, given: Any) -> list[Any]:
    if name not in PAPER[kind]:
        raise ConfideError(f"The grid for {kind} has no {name!r}. It has {name_some(PAPER[kind])}.")
    values = list(given) if isinstance(given, list | tuple | range) else [given]
    wanted, is_valid = _VALID.get(name, _SHARE)
    may_be_empty = kind == "bagging" and name in _ADMISSIONS
    if not all(map(is_valid, values)) or not (values or may_be_empty):
        raise ConfideError(f"The grid's {name} for {kind} takes {wanted}, not {given!r}.")
    # To the estimators a whole number of columns or rows is a count, but 1 here means all of them.
    return sorted({value if name in _VALID else float(value) for value in values})


def trainings(grid: Grid, kind: str) -> list[Settings]:
    """The settings that need a fit of their own."""
    names = ["sampling_ratio", *(["max_features"] if kind == "bagging" else ["learning_rate", "conf_thr"])]
    return [dict(zip(names, values, strict=True)) for values in product(*(grid[kind][n] for n in names))]


def fusions(grid: Grid, kind: str) -> list[Settings]:
    """The settings that only change how a fitted ensemble's learners are combined."""
    admissions = (
        [{name: value} for name in _ADMISSIONS for value in grid[kind][name]] if kind == "bagging" else []
    )
    return [
        {"weighted": weighted} | rule for weighted in grid[kind]["weighted"] for rule in admissions or [{}]
    ]
