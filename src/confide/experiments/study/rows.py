"""Read a study's data, and settle which rows train, which validate and which are kept for the test."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confide.experiments.study.settings import Settings
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables import splits
from confide.tables.conforming import Conformer
from confide.tables.dataset import load_dataset
from confide.tables.formats.source import ReadOptions
from confide.tables.labels import class_key
from confide.tables.names import find_column
from confide.tables.preprocessing import Preprocessor
from confide.tables.reading import is_in_memory, list_paths, to_frame
from confide.tables.repeats import row_hashes
from confide.tables.schema import Schema
from confide.tables.times import time_order

MOST_CLASSES = 500
LEAST_ROWS = 10
_HELD_ROWS = 10_000  # validation rows a fold: more would cost time and hardly change a ranking


@dataclass(frozen=True)
class Fold:
    """Positions among the training rows, ordered so that every prefix is a stratified sample."""

    learn: np.ndarray
    held: np.ndarray


@dataclass(frozen=True)
class Rows:
    """Labels are codes: positions in `names`, which has the training `classes` and then any others."""

    name: str
    schema: Schema
    split: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    classes: np.ndarray
    names: list[Any]
    learn: np.ndarray  # the training rows that the winner is refitted on
    folds: list[Fold]
    identity: np.ndarray  # equal for training rows with equal features
    seen: np.ndarray  # whether each test row's features also occur in training


def input_paths(data: Any) -> list[Any]:
    return [] if data is None or is_in_memory(data) else list_paths(data)


def split_rows(data: Any, settings: Settings) -> Rows:
    if settings.label is None:
        raise ConfideError("A study needs labels. Name their column with --label.")
    schema, X, labels, ordering = _read(data, settings)
    if settings.test is None:
        split = splits.holdout(labels, settings.test_share, settings.seed, **ordering)
        X, X_test = X.take(split.train), X.take(split.test)
        labels, test_labels = labels[split.train], labels[split.test]
        ordering = {kind: values[split.train] for kind, values in ordering.items()}
    else:
        X_test, test_labels = _read_test(schema, settings)
    y, classes = pd.factorize(labels, sort=True)
    _check_training(classes, len(y))
    y_test, names = _test_codes(test_labels, classes.tolist())
    usable = Preprocessor(settings.impute).rows_to_learn(X)
    if lost := set(range(len(classes))) - set(np.unique(y[usable])):
        raise ConfideError(
            f"Every training row of {name_some(classes[sorted(lost)])} has a missing cell, so dropping such "
            "rows would lose the class. Use --impute median."
        )

    def ordered(rows: np.ndarray) -> np.ndarray:
        return rows[splits.stratified_order(y[rows], settings.seed)]

    parts = splits.folds(y, settings.folds, settings.seed, **ordering)
    folds = [Fold(ordered(part.train[usable[part.train]]), ordered(part.test)[:_HELD_ROWS]) for part in parts]
    identity = row_hashes(X)
    return Rows(
        name=_name(data),
        schema=schema,
        split=_describe_split(schema, settings),
        X=X,
        y=y,
        X_test=X_test,
        y_test=y_test,
        classes=classes,
        names=names,
        learn=ordered(np.flatnonzero(usable)),
        folds=folds,
        identity=identity,
        seen=pd.Series(row_hashes(X_test)).isin(identity).to_numpy(),
    )


def _read(data: Any, settings: Settings) -> tuple[Schema, pd.DataFrame, np.ndarray, dict[str, np.ndarray]]:
    options = dict(settings.table_options)
    kind, column = ("groups", settings.group) if settings.time is None else ("times", settings.time)
    if column is not None:
        # Held-out rows have groups and times that training lacks, so these are no use as features.
        drop = options.get("drop") or ()
        options["drop"] = [*([drop] if isinstance(drop, str | int) else drop), column]
    dataset = load_dataset(data, settings.label, **options)
    assert dataset.y is not None
    if column is None:
        return dataset.schema, dataset.X, dataset.y, {}
    name = find_column(column, dataset.schema.columns)
    values = to_frame(dataset.typed.select([name]), text_as_category=False)[name]
    order = time_order(values) if kind == "times" else pd.factorize(values, use_na_sentinel=False)[0]
    return dataset.schema, dataset.X, dataset.y, {kind: order}


def _read_test(schema: Schema, settings: Settings) -> tuple[pd.DataFrame, np.ndarray]:
    """Read the test file as `predict` would, so that nothing in it shapes the features."""
    reading = {name: value for name, value in settings.table_options.items() if name not in ("keep", "drop")}
    conform, label = Conformer(schema), str(schema.label)
    parts = conform.each_batch(
        lambda X, batch: (X, conform.labels(batch, label)), settings.test, ReadOptions(**reading), (label,)
    )
    frames, labels = [], []
    try:
        for X, own in parts:
            frames.append(X)
            labels += own
    except ConfideError as error:
        raise ConfideError(f"The test table: {error}") from None
    known = pd.notna(np.array(labels, dtype=object))
    if not known.any():
        raise ConfideError(f"No test row has a value in {schema.label!r}. Give labelled rows.")
    if not known.all():
        logger.warning(f"Left out {(~known).sum():,} of {len(known):,} test rows, which have no label.")
    return pd.concat(frames, ignore_index=True)[known], np.array(labels, dtype=object)[known]


def _check_training(classes: np.ndarray, rows: int) -> None:
    if rows < LEAST_ROWS:
        raise ConfideError(f"A study needs {LEAST_ROWS} training rows or more, and this one has {rows}.")
    if len(classes) < 2:
        raise ConfideError(
            f"The split leaves only the class {name_some(classes)} for training. Split another way, "
            "or hold out fewer rows with --test-share."
        )
    if len(classes) > MOST_CLASSES:
        raise ConfideError(
            f"A study takes {MOST_CLASSES} classes at most, and this one has {len(classes):,}."
        )


def _test_codes(labels: np.ndarray, classes: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Match the test labels to the training classes, however another file spells them."""
    codes, found = pd.factorize(labels, sort=True)
    names, by_key = list(classes), {class_key(name): name for name in classes}
    matched = [name if name in classes else by_key.get(class_key(name), name) for name in found.tolist()]
    if set(matched).isdisjoint(classes):
        raise ConfideError(
            f"The test rows' classes, {name_some(matched)}, are none of the training classes, "
            f"{name_some(classes)}. Label both alike, or split another way."
        )
    names += [name for name in matched if name not in classes]
    return np.array([names.index(name) for name in matched])[codes], names


def _name(data: Any) -> str:
    names = [Path(os.fspath(path)).name for path in input_paths(data)] or ["a table"]
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def _describe_split(schema: Schema, settings: Settings) -> str:
    by = "stratified by class"
    if settings.group is not None:
        by = f"grouped by {find_column(settings.group, schema.columns)}"
    elif settings.time is not None:
        by = f"in order of {find_column(settings.time, schema.columns)}"
    return by if settings.test is None else f"a separate test table, with folds {by}"
