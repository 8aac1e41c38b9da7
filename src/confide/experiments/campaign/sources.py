"""Find the tables that a campaign is given, and take from each its rows and its normal class."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confide.experiments.campaign import talent
from confide.experiments.campaign.problems import Source
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.dataset import load_dataset
from confide.tables.labels import find_class, guess_label, normal_among
from confide.tables.names import find_column
from confide.tables.reading import list_paths
from confide.tables.splits import stratified_order

_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".arff", ".jsonl", ".ndjson", ".xlsx", ".data"}
_FEWEST_ROWS = 4  # of a class, for it to reach the training, validation and test rows


def find_tables(data: Any) -> dict[str, Any]:
    """Name each table in `data`: a frame, a path or a folder, a list of those, or a dict that names them."""
    if isinstance(data, Mapping):
        tables = {str(name): table for name, table in data.items()}
    else:
        given = [data] if isinstance(data, str | os.PathLike) or hasattr(data, "columns") else list(data)
        found = [table for item in given for table in _expand(item)]
        short = [
            t.name.partition(".")[0] if isinstance(t, Path) else f"table {n}" for n, t in enumerate(found, 1)
        ]
        tables = {name if short.count(name) == 1 else str(t): t for name, t in zip(short, found, strict=True)}
    if not tables:
        raise ConfideError(
            "There is no table to run on. Name files, or a folder of them or of TALENT data sets."
        )
    return tables


def _expand(item: Any) -> Iterator[Any]:
    if hasattr(item, "columns"):
        yield item
        return
    for path in map(Path, list_paths(item)):
        if talent.is_talent(path) and talent.is_regression(path):
            logger.warning(f"Skipped {path}, which is a regression task.")
        elif talent.is_talent(path) or not path.is_dir():
            yield path
        else:
            for child in sorted(path.iterdir()):
                is_table = child.is_file() and _TABLE_SUFFIXES & set(map(str.lower, child.suffixes))
                if not child.name.startswith(".") and (is_table or talent.is_talent(child)):
                    yield from _expand(child)


def read_source(
    name: str, table: Any, label: Any, normal: Any, rows: int, options: Mapping[str, Any]
) -> Source:
    """Read a table and keep a stratified sample of at most `rows` rows, the same for every seed."""
    try:
        if isinstance(table, str | os.PathLike) and talent.is_talent(Path(table)):
            table, label = talent.read_talent(Path(table)), "label"
        dataset = load_dataset(table, partial(_label_column, _listed(label)), **options)
        assert dataset.y is not None
        kept = np.sort(stratified_order(dataset.y, first=_FEWEST_ROWS)[:rows])
        y, classes = pd.factorize(dataset.y[kept], sort=True)
        sizes = np.bincount(y)
        normal_code = _normal_code(name, list(classes), sizes, _listed(normal))
        if min(sizes[normal_code], np.delete(sizes, normal_code).max(initial=0)) < _FEWEST_ROWS:
            raise ConfideError(f"The normal class and one other need at least {_FEWEST_ROWS} rows each.")
    except ConfideError as error:
        raise ConfideError(f"{name}: {error}") from error
    return Source(dataset.X.iloc[kept].reset_index(drop=True), y, list(map(str, classes)), normal_code)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _first_found(wanted: list[Any], find: Callable[[Any, Any], Any], among: list[Any]) -> Any:
    """Tables name their labels and classes differently, so each takes the first name that it has."""
    for name in wanted[:-1]:
        with suppress(ConfideError):
            return find(name, among)
    return find(wanted[-1], among)


def _label_column(labels: list[str | int], names: list[str]) -> str:
    if label := _first_found(labels, find_column, names) if labels else guess_label(names):
        return label
    raise ConfideError(f"None of {name_some(names)} is named like a label. Name it with --label.")


def _normal_code(name: str, classes: list[Any], sizes: np.ndarray, normals: list[Any]) -> int:
    found = _first_found(normals, find_class, classes) if normals else normal_among(classes)
    if found is not None:
        return classes.index(found)
    largest = int(sizes.argmax())
    logger.warning(
        f"{name}: took the largest class, {str(classes[largest])!r}, as normal. --normal names another."
    )
    return largest
