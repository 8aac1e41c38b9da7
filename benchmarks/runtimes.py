"""Probabilities from the same trees, on one thread: confide, ONNX Runtime, and C compiled by tl2cgen."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import tl2cgen
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from benchmarks.protocol import THREADS, Table, best_time, geometric_mean
from confide import ConfidenceBoosting, DecisionTree, export_onnx
from confide.trees.forest import Forest

Predictor = Callable[[np.ndarray], np.ndarray]
TREES = 20  # compiling more takes tl2cgen many minutes


def measure(tables: Iterable[Table]) -> pd.DataFrame:
    """Nanoseconds a row."""
    records = {}
    for table in tables:
        model = ConfidenceBoosting(DecisionTree(max_features="sqrt"), TREES, n_jobs=1, random_state=0)
        expected = model.fit(table.X_train, table.y_train).predict_proba(table.X_test)
        with tempfile.TemporaryDirectory() as folder:
            predictors = {
                "confide": model.predict_proba,
                "ONNX Runtime": _onnx_runtime(model, Path(folder)),
                "tl2cgen": _compiled(model.forest_, Path(folder)),
            }
            records[table.name] = {
                name: _nanoseconds_a_row(predict, table.X_test, expected)
                for name, predict in predictors.items()
            }
    results = pd.DataFrame(records).T
    results["speed-up"] = results[["ONNX Runtime", "tl2cgen"]].min(axis=1) / results["confide"]
    results.loc["mean"] = results.agg(geometric_mean)
    return results


def _nanoseconds_a_row(predict: Predictor, X: np.ndarray, expected: np.ndarray) -> float:
    np.testing.assert_allclose(predict(X).reshape(expected.shape), expected, atol=1e-5)
    return 1e9 * best_time(lambda: predict(X)) / len(X)


def _onnx_runtime(model: ConfidenceBoosting, folder: Path) -> Predictor:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    export_onnx(model, folder / "whole.onnx")
    # Without the labels, which the others are not asked for.
    onnx.utils.extract_model(folder / "whole.onnx", folder / "proba.onnx", ["numbers"], ["probabilities"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "proba.onnx", options, providers=["CPUExecutionProvider"])
    return lambda X: session.run(None, {"numbers": X})[0]


def _compiled(forest: Forest, folder: Path) -> Predictor:
    n_trees, n_classes = forest.n_trees, forest.n_classes
    builder = ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=Metadata(forest.n_features, "kMultiClf", True, 1, [n_classes], (1, n_classes)),
        tree_annotation=TreeAnnotation(n_trees, [0] * n_trees, [-1] * n_trees),
        postprocessor=PostProcessorFunc("identity_multiclass"),
        base_scores=[0.0] * n_classes,
    )
    for tree in map(forest.tree, range(n_trees)):
        n_nodes = len(tree.feature)
        keys = np.where(tree.children < 0, n_nodes + np.arange(2 * n_nodes), tree.children).tolist()
        builder.start_tree()
        for node in range(n_nodes):
            builder.start_node(node)
            builder.numerical_test(
                int(tree.feature[node]),
                float(tree.threshold[node]),
                default_left=not tree.missing_right[node],
                opname="<=",
                left_child_key=keys[2 * node],
                right_child_key=keys[2 * node + 1],
            )
            builder.end_node()
        for slot in np.flatnonzero(tree.children < 0):
            builder.start_node(keys[slot])
            builder.leaf(tree.values[~tree.children[slot]].tolist())
            builder.end_node()
        builder.end_tree()
    library = folder / "trees.so"
    tl2cgen.export_lib(builder.commit(), "gcc", library, {"parallel_comp": n_trees}, nthread=THREADS)
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda X: predictor.predict(tl2cgen.DMatrix(X))
