"""Export a tree model as an ONNX graph that gives the same labels and probabilities (docs/onnx.md)."""

import json
import os
from typing import Any

import numpy as np

from confide.models.onnx.graph import Graph
from confide.models.onnx.trees import Plan, plan_export
from confide.models.table_model import TableModel
from confide.support.files import atomic_write

__all__ = ["export_onnx"]


def export_onnx(model: Any, path: str | os.PathLike[str]) -> dict[str, list[Any]]:
    """Write `model` to `path`, and give the columns of each of the graph's inputs, in order.

    The inputs are `numbers` (float32, NaN if missing) and `text` (strings), each only if the model has such
    columns. The outputs are `label` and `probabilities`.
    """
    estimator = model.estimator if isinstance(model, TableModel) else model
    plan = plan_export(estimator)
    graph = Graph()
    n_features = estimator.n_features_in_
    numeric, text = [at for at in range(n_features) if at not in plan.categories], sorted(plan.categories)
    proba = plan.add_to(graph, _read_inputs(graph, plan, numeric, text))
    _write_outputs(graph, proba, estimator.classes_)

    names = list(getattr(estimator, "feature_names_in_", range(n_features)))
    inputs = {"numbers": [names[at] for at in numeric], "text": [names[at] for at in text]}
    times = model.schema.times if isinstance(model, TableModel) else []
    facts = {**inputs, "times": times, "classes": estimator.classes_.tolist()}
    serialized = graph.serialize({name: json.dumps(value, default=str) for name, value in facts.items()})
    with atomic_write(path) as file:
        file.write(serialized)
    return {name: columns for name, columns in inputs.items() if columns}


def _read_inputs(graph: Graph, plan: Plan, numeric: list[int], text: list[int]) -> str:
    """The table as the trees read it: in the training order, with text as its place among the categories."""
    columns = [graph.input("numbers", np.float32, len(numeric))] if numeric else []
    if text:
        cells = graph.input("text", np.object_, len(text))
        for place, position in enumerate(text):
            categories = plan.categories[position]
            column = graph.op("Gather", cells, np.array([place]), axis=1)
            codes = np.arange(len(categories), dtype=np.float32)
            columns.append(
                graph.op(
                    "LabelEncoder",
                    column,
                    keys_strings=categories,
                    values_floats=codes.tolist(),
                    default_float=np.nan,
                )
            )
    table = columns[0] if len(columns) == 1 else graph.op("Concat", *columns, axis=1)
    if text:
        table = graph.op("Gather", table, np.argsort(numeric + text), axis=1)
    # Sums have the type of the trees' input, and only doubles break ties between classes as confide does.
    return graph.cast(table, np.float64)


def _write_outputs(graph: Graph, proba: str, classes: np.ndarray) -> None:
    is_number = classes.dtype.kind in "biuf"
    names = classes if is_number else np.array([str(name) for name in classes], object)
    best = graph.op("ArgMax", proba, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", names, best), names.dtype, ())
    graph.output("probabilities", graph.cast(proba, np.float32), np.float32, (len(classes),))
