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
    numeric, text = [at for at in range(n_features) if at not in plan.categories], sorted(plan.categories)
    names = list(getattr(estimator, "feature_names_in_", range(n_features)))
    inputs = {"numbers": [names[at] for at in numeric], "text": [names[at] for at in text]}
    times, origins = (model.schema.times, model.schema.origins) if isinstance(model, TableModel) else ([], {})

    columns = [_read_numbers(graph, inputs["numbers"], origins)] if numeric else []
    columns += _read_text(graph, [plan.categories[at] for at in text]) if text else []
    table = (
        graph.op("Gather", graph.op("Concat", *columns, axis=1), np.argsort(numeric + text), axis=1)
        if text
        else columns[0]
    )
    # Sums have the type of the trees' input, and only doubles break ties between classes as confide does.
    scores = plan.add_scores(graph, graph.cast(table, np.float64))
    _write_outputs(graph, scores, plan.add_proba(graph, scores), estimator.classes_)

    facts = {**inputs, "times": times, "classes": estimator.classes_.tolist()}
    serialized = graph.serialize({name: json.dumps(value, default=str) for name, value in facts.items()})
    with atomic_write(path) as file:
        file.write(serialized)
    return {name: columns for name, columns in inputs.items() if columns}


def _read_numbers(graph: Graph, names: list[Any], origins: dict[str, int]) -> str:
    if not origins:
        return graph.input("numbers", np.float32, len(names))
    if huge := [name for name, origin in origins.items() if abs(origin) >= 2**53]:
        raise ConfideError(
            f"The model cannot be exported to ONNX: {name_some(huge)} have more digits than a double. "
            "Fit again with --drop for those columns."
        )
    # These columns vary only in digits that float32 lacks, so they come as doubles and are shifted.
    shifts = np.array([origins.get(name, 0) for name in names], np.float64)
    return graph.cast(graph.op("Sub", graph.input("numbers", np.float64, len(names)), shifts), np.float32)


def _read_text(graph: Graph, categories: list[list[str]]) -> list[str]:
    """Each text column as its cells' places among its categories, and NaN for any other string."""
    cells, columns = graph.input("text", np.object_, len(categories)), []
    for place, known in enumerate(categories):
        column, codes = (
            graph.op("Gather", cells, np.array([place]), axis=1),
            np.arange(len(known), dtype=float),
        )
        columns.append(
            graph.op(
                "LabelEncoder", column, keys_strings=known, values_floats=codes.tolist(), default_float=np.nan
            )
        )
    return columns


def _write_outputs(graph: Graph, scores: str, proba: str, classes: np.ndarray) -> None:
    is_number = classes.dtype.kind in "biuf"
    names = classes if is_number else np.array([str(name) for name in classes], object)
    best = graph.op("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", names, best), names.dtype, ())
    graph.output("probabilities", graph.cast(proba, np.float32), np.float32, (len(classes),))
