"""Stage 3: grow one classification tree on binned rows, splitting nodes depth first."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from confide.trees.binning import MAX_BINS, MISSING, Binned, bin_table
from confide.trees.intrinsics import LANES, count_bits, lanes_within, trailing_zeros
from confide.trees.jit import lean_kernel, step
from confide.trees.splitting import (
    Limits,
    Workspace,
    best_split,
    last_up_to,
    new_workspace,
    purity,
    workspace_buffers,
)

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


class Tree(NamedTuple):
    """A grown tree, in the layout of `Forest`."""

    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    children: np.ndarray
    mixed_leaves: np.ndarray  # class shares of the leaves that hold several classes
    gain: np.ndarray  # each node's fall in weighted impurity


class Classes(NamedTuple):
    """What the grower knows of a table's rows, which stand class by class."""

    labels: np.ndarray
    ends: np.ndarray  # of each class's rows
    weights: np.ndarray  # empty where every row weighs 1


def integer_weights(weights: np.ndarray) -> np.ndarray:
    """Scale weights by a power of two and round them. A positive weight stays positive."""
    relative = np.ldexp(weights, -np.frexp(weights.max())[1])
    return np.ceil(np.ldexp(relative, 52 - len(weights).bit_length())).astype(np.int64)


class Grower:
    """Grows trees on samples of one table, which it bins once.

    It keeps the rows class by class. A node's rows stay in that order, so its classes are counted by
    searching, and a few rows of each are picked, with no pass over them all.
    """

    def __init__(
        self, X: Any, labels: np.ndarray, n_classes: int, weights: np.ndarray | None, threads: int
    ) -> None:
        narrow = labels.astype(np.min_scalar_type(n_classes))  # which NumPy sorts in one pass
        order = np.argsort(narrow, kind="stable").astype(np.uint32)
        self._labels, self._places = labels, np.empty_like(order)
        self._places[order] = np.arange(len(order), dtype=np.uint32)
        self._weights = None if weights is None else integer_weights(weights)
        self._classes = Classes(
            labels[order],
            np.bincount(labels, minlength=n_classes).cumsum(),
            np.empty(0, np.int64) if self._weights is None else self._weights[order],
        )
        self._table = bin_table(X, threads, order)
        self._varying = self._table.varying_features()

    def grow(
        self,
        rows: np.ndarray,
        features: np.ndarray | None,
        limits: Callable[[int, int, int], Limits],
        seed: int,
    ) -> Tree:
        """Grow a tree on `rows` (ascending) and on `features` or all.

        `limits` is given the number of features, and the number and the weight of the rows that have any.
        """
        weight = len(rows)
        if self._weights is not None:
            weights = self._weights[rows]
            rows, weight = rows[weights > 0], int(weights.sum())
        n_features = len(self._table.starts) - 1 if features is None else len(features)
        usable = self._varying if features is None else np.intersect1d(self._varying, features)
        places, next_place = np.empty(len(rows), np.uint32), np.zeros(len(self._classes.ends) + 1, np.uint32)
        _by_class(rows.astype(np.uint32, copy=False), self._labels, self._places, next_place, places)
        return _grow(
            self._table,
            self._classes,
            places,
            usable.astype(np.uint32),
            limits(n_features, len(rows), weight),
            seed,
        )


@lean_kernel
def _by_class(
    rows: np.ndarray, labels: np.ndarray, places: np.ndarray, next_place: np.ndarray, out: np.ndarray
) -> None:
    """The rows' places in the binned table, ascending: a counting sort."""
    for row in rows:
        next_place[labels[row] + 1] += 1
    for label in range(1, len(next_place)):
        next_place[label] += next_place[label - 1]
    for row in rows:
        out[next_place[labels[row]]] = places[row]
        next_place[labels[row]] += 1


def _grow(
    table: Binned, classes: Classes, rows: np.ndarray, features: np.ndarray, limits: Limits, seed: int
) -> Tree:
    """Both `rows` and `features` are reordered."""
    n_classes = len(classes.ends)
    n = len(rows)
    nodes = np.empty(n, np.uint32), np.empty(n, np.float32), np.empty(n, np.uint8)
    children, gain, buffers = np.empty(2 * n + 1, np.int32), np.empty(n), workspace_buffers(n, n_classes)
    mixed = np.empty(2 * n, np.int64)  # where the rows of each mixed leaf start and stop
    tree = (*nodes, children, gain, mixed)
    n_nodes, n_mixed = _split_nodes(table, classes, rows, features, limits, seed, buffers, tree)
    shares = np.zeros((n_mixed, n_classes))
    if n_mixed:
        _class_shares(rows, classes, mixed, shares)
    feature, threshold, missing_right = (array[:n_nodes].copy() for array in nodes)
    return Tree(
        feature, threshold, missing_right, children[: 2 * n_nodes].copy(), shares, gain[:n_nodes].copy()
    )


@lean_kernel
def _split_nodes(
    table: Binned,
    classes: Classes,
    rows: np.ndarray,
    features: np.ndarray,
    limits: Limits,
    seed: int,
    buffers: tuple[np.ndarray, ...],
    tree: tuple[np.ndarray, ...],
) -> tuple[int, int]:
    """Fill in the tree's nodes, depth first. Returns how many nodes and mixed leaves it has."""
    n_classes = len(classes.ends)
    work = new_workspace(buffers, len(rows), n_classes)
    for i in range(len(rows)):
        work.node.weights[i] = 1
    stack, (split_feature, threshold, missing_right, children, gain, mixed) = work.stack, tree
    root_slot = len(children) - 1  # a spare place, since the root is nobody's child
    n_nodes = n_mixed = 0
    random = np.uint64(seed)
    top = _push(stack, 0, 0, len(rows), root_slot, 0, 0)
    while top:
        top -= 5
        start, stop, slot = stack[top], stack[top + 1], stack[top + 2]
        depth, n_constant = stack[top + 3], stack[top + 4]
        here = rows[start:stop]
        if classes.labels[here[0]] == classes.labels[here[-1]]:
            children[slot] = ~np.int64(classes.labels[here[0]])
            continue
        k, weight = _count_classes(here, classes, work)
        score = -1.0
        if depth < limits.max_depth and weight >= 2 * limits.min_leaf_weight:
            feature, score, cut, goes_right, n_constant, random = best_split(
                table, here, features, n_constant, work, k, weight, limits, random
            )
        if score < 0:
            children[slot] = ~(n_classes + n_mixed)
            mixed[2 * n_mixed], mixed[2 * n_mixed + 1] = start, stop
            n_mixed += 1
            continue
        n_left, below, above, has_missing = _partition(
            here, work.best_codes, cut, goes_right, work.window.classes
        )
        tops = table.tops[table.top_starts[feature] : table.top_starts[feature + 1]]
        children[slot] = n_nodes
        split_feature[n_nodes], threshold[n_nodes] = feature, _threshold(tops, below, above)
        # Where training saw no missing cell, one follows the crowd.
        missing_right[n_nodes] = goes_right if has_missing else 2 * n_left < len(here)
        gain[n_nodes] = max(score - purity(work.counts.total, k) / weight, 0.0)
        top = _push(stack, top, start + n_left, stop, 2 * n_nodes + 1, depth + 1, n_constant)
        top = _push(stack, top, start, start + n_left, 2 * n_nodes, depth + 1, n_constant)
        n_nodes += 1
    if n_nodes == 0:  # a lone leaf hangs on both sides of a node, so that every tree has a root
        split_feature[0], threshold[0], missing_right[0], gain[0] = 0, np.inf, 0, 0.0
        children[0] = children[1] = children[root_slot]
    return max(n_nodes, 1), n_mixed


@step
def _push(stack: np.ndarray, top: int, start: int, stop: int, slot: int, depth: int, n_constant: int) -> int:
    stack[top], stack[top + 1], stack[top + 2] = start, stop, slot
    stack[top + 3], stack[top + 4] = depth, n_constant
    return top + 5


@step
def _count_classes(rows: np.ndarray, classes: Classes, work: Workspace) -> tuple[int, int]:
    """Fill the node's classes and weights. Returns how many classes it holds, and its weight."""
    node = work.node
    k = weight = start = 0
    while start < len(rows):
        own = rows[start:]
        count = 1 + last_up_to(own, classes.ends[classes.labels[own[0]]] - 1)
        numbers, weights, total = node.classes[start:], node.weights[start:], count
        for i in range(count):
            numbers[i] = k
        if len(classes.weights):
            total = 0
            for i in range(count):
                weights[i] = classes.weights[own[i]]
                total += weights[i]
        start += count
        work.class_ends[k], work.counts.total[k] = start, total
        k, weight = k + 1, weight + total
    return k, weight


@step
def _partition(
    rows: np.ndarray, codes: np.ndarray, cut: int, goes_right: bool, spare: np.ndarray
) -> tuple[int, int, int, bool]:
    """Move the left rows to the front, keeping their order.

    Returns their number, the codes next below and above the cut, and whether a cell was missing.
    """
    n_left = n_right = 0
    for start in range(0, len(rows), LANES):
        left, right = lanes_within(codes, start, len(rows), MISSING + goes_right, cut)
        n_right += _copy_lanes(rows[start:], right, spare[n_right:])
        n_left += (
            count_bits(left)
            if n_left == start and not right
            else _copy_lanes(rows[start:], left, rows[n_left:])
        )
    right_rows = rows[n_left:]
    for i in range(n_right):
        right_rows[i] = spare[i]
    # Differences wrap round, so the least of each is that of the nearest code on its side.
    last_left, first_right = np.uint16(min(cut, MAX_BINS)), np.uint16(min(cut, MAX_BINS) + 1)
    least = under = over = np.uint16(MAX_BINS)
    for i in range(len(rows)):
        least = min(least, codes[i])
        under, over = (
            min(under, np.uint16(last_left - codes[i])),
            min(over, np.uint16(codes[i] - first_right)),
        )
    return n_left, np.int64(last_left) - under, np.int64(last_left) + 1 + over, least == MISSING


@step
def _copy_lanes(source: np.ndarray, bits: np.uint64, out: np.ndarray) -> int:
    """Copy those of the first 64 of `source` whose bit is set, and count them."""
    count = count_bits(bits)
    for i in range(count):
        out[i] = source[np.uint64(trailing_zeros(bits))]
        bits &= bits - np.uint64(1)
    return count


@step
def _threshold(tops: np.ndarray, below: int, above: int) -> float:
    """A value halfway across the gap between two codes."""
    if above > MAX_BINS:  # the split only sets the missing cells apart
        return np.inf
    # Where values share codes, a code's least value is known only to pass the top of the code before it.
    low, high = tops[below], tops[above if len(tops) <= MAX_BINS else above - 1]
    middle = np.float32((max(float(low), -_LARGEST_FLOAT) + min(float(high), _LARGEST_FLOAT)) / 2)
    return middle if low <= middle < high else low


@lean_kernel
def _class_shares(rows: np.ndarray, classes: Classes, mixed: np.ndarray, shares: np.ndarray) -> None:
    for leaf in range(shares.shape[0]):
        weight = 0
        for i in range(mixed[2 * leaf], mixed[2 * leaf + 1]):
            own = classes.weights[rows[i]] if len(classes.weights) else 1
            shares[leaf, classes.labels[rows[i]]] += own
            weight += own
        for c in range(shares.shape[1]):
            shares[leaf, c] /= weight
