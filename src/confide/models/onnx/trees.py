"""Which models can be exported, and their trees and fusion as ONNX operators."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from confide.ensembles.base import ConfidenceEnsemble
from confide.ensembles.confidence import Measure, confidence_of
from confide.ensembles.fusion import Rule
from confide.ensembles.logitboost import LogitBoost
from confide.ensembles.open_set.base import AlarmModel
from confide.models.onnx.graph import Graph
from confide.support.errors import ConfideError
from confide.tables.encoding import ColumnEncoder
from confide.trees.classifier import DecisionTree
from confide.trees.forest import Forest
from confide.trees.predicting import FLOOR, LEAST_WEIGHT

_REMEDY = "Export a confidence ensemble of trees, such as `confide fit --label` makes by default."


class Plan(NamedTuple):
    """What the graph needs of a model."""

    encoder: ColumnEncoder
    add_scores: Callable[[Graph, str], str]  # from the table of codes to scores, the largest being the label
    add_proba: Callable[[Graph, str], str]  # from those scores to probabilities


def plan_export(model: Any) -> Plan:
    """Plan the export of an estimator, or refuse it with the reason."""
    name = type(model).__name__
    if isinstance(model, AlarmModel):
        raise _refusal(f"The {name}", "its distances from normal rows have no ONNX form")
    if isinstance(model, Pipeline):
        raise _refusal("A Pipeline", f"its step {type(model[0]).__name__} has no ONNX form here")
    # By exact type for a single model, since a subclass may predict otherwise.
    if type(model) not in (DecisionTree, LogitBoost) and not isinstance(model, ConfidenceEnsemble):
        raise _refusal(f"The {name}", "it is not one of confide's tree models")
    if not hasattr(model, "classes_"):
        raise ConfideError(f"The {name} is not fitted. Fit it, then export it.")
    encoder = getattr(model, "encoder_", ColumnEncoder())
    if isinstance(model, LogitBoost):
        return Plan(encoder, partial(_add_stumps, model.stumps_, encoder), _add_softmax)
    forest = _in_units(model.forest_, encoder) if hasattr(model, "forest_") else _copy_trees(model)
    if isinstance(model, DecisionTree):
        return Plan(encoder, partial(_add_votes, forest, Rule(), None), _normalise)
    add_votes = partial(_add_votes, forest, model.fusion_rule(), model.confidence)
    return Plan(encoder, add_votes, partial(_add_shares, model.sharpness_, forest.n_classes))


def _in_units(forest: Forest, encoder: ColumnEncoder) -> Forest:
    """The forest with its thresholds on a ruler's codes turned into doubles in the column's own units."""
    threshold = forest.threshold.astype(np.float64)
    for column, ruler in encoder.rulers.items():
        cuts = (forest.feature == column) & np.isfinite(threshold)
        # A code is rounded to float32, so it passes a threshold only from halfway to the next float32.
        threshold[cuts] = ruler.values(threshold[cuts] + np.abs(np.spacing(forest.threshold[cuts])) / 2)
    return replace(forest, threshold=threshold)


def _refusal(subject: str, reason: str) -> ConfideError:
    return ConfideError(f"{subject} cannot be exported to ONNX: {reason}. {_REMEDY}")


def _add_votes(forest: Forest, rule: Rule, measure: Measure, graph: Graph, table: str) -> str:
    """`ensembles.fusion.fuse` in ONNX. A leaf's confidence is fixed, so trees give only leaf numbers."""
    owners = np.repeat(np.arange(forest.n_trees), 2 * np.diff(forest.roots))
    is_leaf = forest.children < 0
    numbers = _add_trees(graph, table, forest, owners[is_leaf], ~forest.children[is_leaf], forest.n_trees)
    leaves = graph.op("Transpose", graph.cast(numbers, np.int32))  # [tree, row]

    confidence = confidence_of(forest.values, measure)
    votes = forest.values * np.maximum(confidence, LEAST_WEIGHT)[:, None] if rule.weighted else forest.values
    if 0 < rule.n_decisors < forest.n_trees or (rule.conf_thr and not rule.n_decisors):
        admitted = _add_admission(graph, graph.op("Gather", confidence, leaves), rule)
        leaves = graph.op("Where", admitted, leaves, np.array(len(votes), np.int32))
        votes = np.vstack([votes, np.zeros(forest.n_classes)])

    # A tree at a time, as confide adds them: near ties fall alike, and no [tree, row, class] is held.
    vote_table = graph.constant(votes)
    first, *others = graph.op_with_outputs("Split", forest.n_trees, leaves, num_outputs=forest.n_trees)
    total = graph.op("Gather", vote_table, first)
    for tree in others:
        total = graph.op("Add", total, graph.op("Gather", vote_table, tree))
    return graph.op("Squeeze", total, np.array([0]))


def _add_shares(sharpness: float | None, n_classes: int, graph: Graph, votes: str) -> str:
    """The votes as probabilities, through `ensembles.calibration.sharpen` where the ensemble has a power."""
    proba = _normalise(graph, votes)
    if sharpness is None:
        return proba
    lifted = graph.op("Add", proba, np.array(FLOOR / n_classes))
    return _normalise(graph, graph.op("Pow", lifted, np.array(sharpness)))


def _normalise(graph: Graph, amounts: str) -> str:
    return graph.op("Div", amounts, graph.op("ReduceSum", amounts, np.array([1])))


def _add_admission(graph: Graph, confidence: str, rule: Rule) -> str:
    """Whether each tree is admitted for each row, from confidence[tree, row]."""
    across_trees = np.array([0])
    if rule.n_decisors:
        surest, _ = graph.op_with_outputs("TopK", 2, confidence, np.array([rule.n_decisors]), axis=0)
        cutoff = graph.op("ReduceMin", surest, across_trees)
    else:
        cutoff = graph.op(
            "Min", graph.op("ReduceMax", confidence, across_trees), np.array(float(rule.conf_thr))
        )
    return graph.op("GreaterOrEqual", confidence, cutoff)


def _add_stumps(stumps: np.ndarray, encoder: ColumnEncoder, graph: Graph, table: str) -> str:
    nodes, n_outputs = stumps.ravel(), stumps.shape[1]
    forest = Forest(
        n_features=0,
        roots=np.arange(len(nodes) + 1),
        feature=nodes["feature"],
        threshold=nodes["threshold"],
        missing_right=nodes["missing_right"],
        children=np.full(2 * len(nodes), -1),
        values=np.empty(0),
    )
    # With two classes there is one output, the second class's, and the first's score stays 0.
    classes = np.repeat(np.arange(len(nodes)) % n_outputs + (n_outputs == 1), 2)
    steps = np.column_stack([nodes["left"], nodes["right"]]).ravel()
    return _add_trees(graph, table, _in_units(forest, encoder), classes, steps, max(n_outputs, 2))


def _add_softmax(graph: Graph, scores: str) -> str:
    return graph.op("Softmax", scores, axis=1)


def _add_trees(
    graph: Graph, table: str, forest: Forest, columns: np.ndarray, amounts: np.ndarray, n_columns: int
) -> str:
    """Walk the trees. The k-th leaf among `forest.children` adds amounts[k] to columns[k] of the result."""
    is_leaf = forest.children < 0
    targets = np.where(is_leaf, np.cumsum(is_leaf) - 1, forest.children)
    return graph.op(
        "TreeEnsemble",
        table,
        n_targets=n_columns,
        tree_roots=forest.roots[:-1].tolist(),
        nodes_featureids=forest.feature.tolist(),
        nodes_modes=np.zeros(len(forest.feature), np.uint8),  # true, which is left, if the cell <= the split
        nodes_splits=forest.threshold.astype(np.float64),
        nodes_missing_value_tracks_true=(forest.missing_right == 0).astype(int).tolist(),
        nodes_truenodeids=targets[::2].tolist(),
        nodes_trueleafs=is_leaf[::2].astype(int).tolist(),
        nodes_falsenodeids=targets[1::2].tolist(),
        nodes_falseleafs=is_leaf[1::2].astype(int).tolist(),
        leaf_targetids=columns.tolist(),
        leaf_weights=amounts.astype(np.float64),
    )


def _copy_trees(ensemble: Any) -> Forest:
    """An ensemble's scikit-learn trees in the layout of confide's own, but with their float64 thresholds."""
    learners, parts, n_nodes, n_leaves = ensemble.learners_, [], 0, 0
    for learner, columns in zip(learners.learners, ensemble.estimators_features_, strict=True):
        if type(learner.estimator) not in (DecisionTreeClassifier, ExtraTreeClassifier):
            raise _refusal(ensemble.classifier_name(), "its base is not a single decision tree")
        if learner.sharpness is not None:
            raise _refusal(ensemble.classifier_name(), "it mixes bases")
        tree = learner.estimator.tree_
        is_leaf = tree.children_left < 0
        place = np.where(is_leaf, ~(np.cumsum(is_leaf) - 1 + n_leaves), np.cumsum(~is_leaf) - 1 + n_nodes)
        # A tree that is one leaf becomes one split, with that leaf (node 0) on both sides.
        splits = np.flatnonzero(~is_leaf) if tree.node_count > 1 else np.array([0])
        children = place[np.column_stack([tree.children_left, tree.children_right])[splits].clip(0)]
        values = np.zeros((np.count_nonzero(is_leaf), learners.n_classes))
        values[:, learners.seen] = tree.value[is_leaf, 0]
        nodes = (
            columns[tree.feature[splits].clip(0)],
            tree.threshold[splits],
            tree.missing_go_to_left[splits] == 0,
        )
        parts.append(([n_nodes], *nodes, children.ravel(), values))
        n_nodes, n_leaves = n_nodes + len(splits), n_leaves + len(values)
    roots, *arrays = map(np.concatenate, zip(*parts, strict=True))
    return Forest(ensemble.n_features_in_, np.append(roots, n_nodes), *arrays)
