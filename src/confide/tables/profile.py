"""Describe a table before training on it: roles, missing cells, classes, repeats and conflicts."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confide.tables.dataset import Columns, assign_roles, label_values, name_blank_labels
from confide.tables.formats.source import ReadOptions
from confide.tables.labels import guess_label
from confide.tables.leaks import value_codes
from confide.tables.names import find_column
from confide.tables.reading import Data, read_cells, type_table


def profile_table(
    data: Data, label: str | int | None = None, *, keep: Columns = (), drop: Columns = (), **reading: Any
) -> dict[str, Any]:
    """Plain data about a table. With no `label`, a column that is named like one is taken for it.

    Rows count as repeats or conflicts by their features alone, which is all that a model sees of them.
    """
    cells, spelling = read_cells(data, ReadOptions(**reading))
    names = cells.column_names
    label = guess_label(names) if label is None else find_column(label, names)
    typed, spelling = type_table(cells, spelling, label)
    typed = name_blank_labels(typed, label)[0] if label else typed
    schema = assign_roles(typed, spelling, label, keep, drop)
    columns = []
    rows = np.zeros(typed.num_rows, np.uint64)
    for position, (name, column) in enumerate(zip(names, typed.columns, strict=True), 1):
        codes = value_codes(column)
        role = schema.role(name)
        if role == "feature":
            rows = _mix(rows, codes)
        columns.append(
            {
                "position": position,
                "name": name,
                "type": _type_name(column.type),
                "role": role,
                "reason": schema.left_out.get(name),
                "missing": column.null_count,
                "distinct": int(codes.max()) + 1 - bool(column.null_count),
            }
        )
    profile = {
        "kind": "data",
        "rows": typed.num_rows,
        "label": label,
        "missing_cells": sum(column["missing"] for column in columns),
        "repeated_rows": typed.num_rows - len(pc.unique(rows)),
        "columns": columns,
    }
    return profile | (_classes(typed[label], rows) if label else {})


def _mix(hashes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Fold a column into each row's 64-bit hash, which stands for the row in flat memory."""
    hashes = (hashes + codes.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return hashes ^ (hashes >> np.uint64(29))


def _classes(label: pa.ChunkedArray, rows: np.ndarray) -> dict[str, Any]:
    labelled = pc.invert(pc.is_null(label, nan_is_null=True))
    table = pa.table({"row": rows[labelled.to_numpy()], "class": label_values(label.filter(labelled))})
    counts = sorted(table["class"].value_counts().to_pylist(), key=lambda item: -item["counts"])
    groups = table.group_by("row").aggregate([("class", "count_distinct"), ("class", "count")])
    conflicts = groups.filter(pc.greater(groups["class_count_distinct"], 1)) if len(table) else groups
    return {
        "classes": {str(item["values"]): item["counts"] for item in counts},
        "conflicting_rows": pc.sum(conflicts["class_count"]).as_py() or 0,
    }


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return "text"
    if pa.types.is_temporal(kind):
        return "time"
    return "boolean" if pa.types.is_boolean(kind) else "number"
