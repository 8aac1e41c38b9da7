"""From raw rows to features and labels: give each column its role, and leave out the leaks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables import leaks
from confide.tables.columns import (
    Column,
    Spelling,
    as_strings,
    has_long_integers,
    read_text,
    read_times,
    whole,
)
from confide.tables.formats.source import ReadOptions
from confide.tables.labels import benign_class, guess_label
from confide.tables.limits import MAX_CLASSES
from confide.tables.names import find_column, find_columns
from confide.tables.precision import EXACT_IN_A_DOUBLE
from confide.tables.reading import Data, read_cells, to_frame, type_table
from confide.tables.schema import DROPPED, Schema
from confide.tables.times import time_format

Columns = Iterable[str | int] | str | int


@dataclass
class Dataset:
    """A table that is ready to learn from. Text features are categoricals."""

    X: pd.DataFrame
    y: np.ndarray | None
    schema: Schema
    typed: pa.Table

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every column, left out or not, for the same rows as `X`."""
        return to_frame(self.typed, text_as_category=False)


def load_dataset(
    data: Data,
    label: str | int | Callable[[list[str]], str] | None = None,
    *,
    keep: Columns = (),
    drop: Columns = (),
    least_classes: int = 2,
    **reading: Any,
) -> Dataset:
    """Read files or a DataFrame, and split it into features and labels.

    Columns that leak are left out, each with a notice; `keep` and `drop` overrule that, by name or by
    position from 1. `label` may be a function that picks from the columns' names. `reading` takes the
    options of `read_table`.
    """
    cells, spelling = read_cells(data, ReadOptions(**reading))
    label = label(cells.column_names) if callable(label) else label
    label = None if label is None else find_column(label, cells.column_names)
    typed, spelling = type_table(cells, spelling, label)
    del cells
    y = blank_class = None
    if label is not None:
        typed, blank_class = name_blank_labels(typed, label)
        typed = _labelled_rows(typed, label)
        y = label_values(typed[label])
        _check_classes(label, typed[label], least_classes)
    schema = assign_roles(typed, spelling, label, keep, drop)
    schema.blank_class = blank_class
    _tell_of_left_out(schema.left_out)
    if not schema.features:
        raise ConfideError("No column is left to learn from. Use --keep to bring one back.")
    times = schema.times
    features = {
        name: read_times(typed[name], spelling, times[name]).values if name in times else typed[name]
        for name in schema.features
    }
    for name in schema.categories:
        features[name] = read_text(features[name], spelling)
    return Dataset(to_frame(pa.table(features), text_as_category=True), y, schema, typed)


def label_values(column: Column) -> np.ndarray:
    """Classes as scikit-learn wants them: text, integers or booleans. 1.0 is the class 1."""
    if pa.types.is_floating(column.type):
        values = column.to_numpy()
        if np.all((values == np.floor(values)) & (np.abs(values) <= EXACT_IN_A_DOUBLE)):
            return values.astype(np.int64)
    elif pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return np.asarray(column.to_numpy())
    text = read_text(column, Spelling())
    return np.array(text.dictionary.to_pylist(), object)[text.indices.to_numpy()]


def name_blank_labels(typed: pa.Table, label: str) -> tuple[pa.Table, str | None]:
    """Fill in the label where another column shows that leaving it empty means benign."""
    column = typed[label]
    if not (pa.types.is_dictionary(column.type) and 0 < column.null_count < len(column)):
        return typed, None
    others = {
        name: other for name, other in zip(typed.column_names, typed.columns, strict=True) if name != label
    }
    if (name := leaks.class_of_blanks(column, others)) is None:
        return typed, None
    logger.warning(
        f"The {column.null_count:,} rows with no {label!r} are benign, so their class is {name!r}."
    )
    filled = as_strings(column).fill_null(name).dictionary_encode()
    return typed.set_column(typed.column_names.index(label), label, filled), name


def _labelled_rows(typed: pa.Table, label: str) -> pa.Table:
    unlabelled = pc.is_null(typed[label], nan_is_null=True)
    count = pc.sum(unlabelled).as_py() or 0
    if count == typed.num_rows:
        raise ConfideError(
            f"The label column {label!r} is empty. Choose another, or none to train a detector."
        )
    if count == 0:
        return typed
    logger.warning(f"Left out {count:,} of {typed.num_rows:,} rows, which have no value in {label!r}.")
    return typed.filter(pc.invert(unlabelled))


def _check_classes(label: str, column: Column, least: int) -> None:
    classes = column.unique()
    if len(classes) < least:
        raise ConfideError(
            f"The label column {label!r} has only one class, {name_some(classes.to_pylist())}. "
            "Add rows of another class, or name this one with --normal to learn what is normal."
        )
    if len(classes) > MAX_CLASSES or (len(classes) > 50 and 2 * len(classes) > len(column)):
        raise ConfideError(
            f"The label column {label!r} has {len(classes):,} different values in {len(column):,} rows, "
            f"so it does not hold classes (the limit is {MAX_CLASSES:,}). Choose another column."
        )


def assign_roles(
    typed: pa.Table, spelling: Spelling, label: str | None, keep: Columns, drop: Columns
) -> Schema:
    """Decide what each column of a typed table is for."""
    names = typed.column_names
    kept, dropped = set(find_columns(keep, names)), set(find_columns(drop, names))
    if both := sorted(kept & dropped):
        raise ConfideError(f"{name_some(both)} cannot be both kept and dropped. Choose one.")
    if label in dropped:
        raise ConfideError(f"{label!r} is the label, so it cannot be dropped.")
    columns = {name: whole(column) for name, column in zip(names, typed.columns, strict=True)}
    # With no label chosen, one that is there all the same must not teach a detector the answers.
    answer = label or guess_label(names)
    if answer and not label and not leaks.label_by_name(answer, columns[answer]):
        answer = None
    readings = _readings_of(answer, columns[answer]) if answer else []
    schema = Schema(
        names, label, [], decimal=spelling.decimal, missing=list(spelling.missing), units=dict(spelling.units)
    )
    for name, column in columns.items():
        if name == label:
            schema.answers.append(name)
            continue
        restates = None if label else leaks.label_by_name(name, column)
        for classes in readings:
            restates = restates or leaks.second_label(name, column, classes)
        reason = restates or leaks.leak_by_values(name, column)
        if name in dropped or (reason and name not in kept):
            schema.left_out[name] = DROPPED if name in dropped else str(reason)
            schema.answers += [name] if restates else []
            continue
        schema.features.append(name)
        schema.gappy += [name] if column.null_count else []
        is_text = pa.types.is_dictionary(column.type) or pa.types.is_temporal(column.type)
        if is_text and reason == leaks.TIMESTAMP:
            schema.times[name] = _time_format(name, column, spelling)
        elif is_text:
            schema.categories[name] = read_text(column, spelling).dictionary.to_pylist()
        elif has_long_integers(column):
            schema.long_integers.append(name)
    return schema


def _time_format(name: str, column: pa.Array, spelling: Spelling) -> str:
    try:
        return time_format(read_text(column, spelling).dictionary.to_pylist())
    except ConfideError as error:
        raise ConfideError(f"Column {name!r} cannot be kept. {error}") from None


def _readings_of(name: str, column: pa.Array) -> list[leaks.Classes]:
    """The label's classes, once for each class that may be the benign one."""
    codes = leaks.value_codes(column)
    values = column.take(np.unique(codes, return_index=True)[1]).to_pylist()
    if len(values) < 2:
        return []
    if (named := benign_class(value for value in values if value is not None)) is not None:
        return [leaks.Classes(name, codes, values.index(named))]
    likely = {int(np.bincount(codes).argmax()), *(code for code, value in enumerate(values) if value == 0)}
    return [leaks.Classes(name, codes, benign) for benign in ((0, 1) if len(values) == 2 else sorted(likely))]


def _tell_of_left_out(left_out: dict[str, str]) -> None:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        if reason != DROPPED:
            by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        logger.warning(f"Left out {name_some(names, 20)}: {reason}.")
