"""Export a tree model as an ONNX graph that gives the same labels and probabilities (docs/onnx.md)."""

import json
import os
from typing import Any

import numpy as np

from confide.models.onnx.graph import Graph
from confide.models.onnx.trees import plan_export
from confide.models.table_model import TableModel
from confide.support.errors import ConfideError, name_some
from confide.support.files import atomic_write
from confide.tables.precision import Ruler

__all__ = ["export_onnx"]


def export_onnx(model: Any, path: str | os.PathLike[str]) -> dict[str, list[Any]]:
    """Write `model` to `path`, and give the columns of each of the graph's inputs, in order.

    The inputs are `numbers` (NaN if missing) and `text` (strings), each only if the model has such
    columns. The outputs are `label` and `probabilities`.
    """
    estimator = model.estimator if isinstance(model, TableModel) else model
    plan = plan_export(estimator)
    graph = Graph()
    n_features = estimator.n_features_in_
    categories = plan.encoder.categories
    numeric, text = [at for at in range(n_features) if at not in categories], sorted(categories)
    names = list(getattr(estimator, "feature_names_in_", range(n_features)))
    inputs = {"numbers": [names[at] for at in numeric], "text": [names[at] for at in text]}
    times = list(model.schema.times) if isinstance(model, TableModel) else []
    columns = [_read_numbers(graph, numeric, plan.encoder.rulers, names)] if numeric else []
    columns += _read_text(graph, [categories[at] for at in text]) if text else []
    table = (
        graph.op("Gather", graph.op("Concat", *columns, axis=1), np.argsort(numeric + text), axis=1)
        if text
        else columns[0]
    )
    scores = plan.add_scores(graph, table)
    _write_outputs(graph, scores, plan.add_proba(graph, scores), estimator.classes_)

    facts = {**inputs, "times": times, "classes": estimator.classes_.tolist()}
    serialized = graph.serialize({name: json.dumps(value, default=str) for name, value in facts.items()})
    with atomic_write(path) as file:
        file.write(serialized)
    return {name: columns for name, columns in inputs.items() if columns}


def _read_numbers(graph: Graph, positions: list[int], rulers: dict[int, Ruler], names: list[Any]) -> str:
    """The numeric columns as doubles: sums have the trees' type, and only doubles break ties as we do."""
    if not rulers:
        return graph.cast(graph.input("numbers", np.float32, len(positions)), np.float64)
    if long := [names[at] for at, ruler in rulers.items() if ruler.origin]:
        raise ConfideError(
            f"The model cannot be exported to ONNX: {name_some(long)} have more digits than a double. "
            "Fit again without those columns."
        )
    numbers = graph.input("numbers", np.float64, len(positions))
    rounded = graph.cast(graph.cast(numbers, np.float32), np.float64)
    return graph.op("Where", np.isin(positions, list(rulers)), numbers, rounded)


def _read_text(graph: Graph, categories: list[list[str]]) -> list[str]:
    """Each text column as its cells' places among its categories, and NaN for any other string."""
    cells, columns = graph.input("text", np.object_, len(categories)), []
    for place, known in enumerate(categories):
        column = graph.op("Gather", cells, np.array([place]), axis=1)
        places = np.arange(len(known), dtype=float).tolist()
        codes = graph.op(
            "LabelEncoder", column, keys_strings=known, values_floats=places, default_float=np.nan
        )
        columns.append(graph.cast(codes, np.float64))
    return columns


def _write_outputs(graph: Graph, scores: str, proba: str, classes: np.ndarray) -> None:
    is_number = classes.dtype.kind in "biuf"
    names = classes if is_number else np.array([str(name) for name in classes], object)
    best = graph.op("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", names, best), names.dtype, ())
    graph.output("probabilities", graph.cast(proba, np.float32), np.float32, (len(classes),))
