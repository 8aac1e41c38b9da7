"""Stage 6: the leaves that rows reach in a forest, and the class probabilities fused from them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from confide.support.threads import row_blocks, thread_map
from confide.trees.descending import BLOCK_ROWS, Nodes, Walk, descend, keep_open, new_walk, open_block
from confide.trees.forest import Forest
from confide.trees.jit import kernel, step

LEAST_WEIGHT = 1e-12  # so that learners who are all at confidence 0 still give an average
FLOOR = 0.002  # of probability, which calibration spreads over the classes so that none is impossible
_PAIRS_PER_THREAD = 20_000  # with fewer, waking a thread costs more than it saves
_DENSE_CELLS = 4_000_000  # of a sparse table, made dense at a time


class Voting(NamedTuple):
    """How a row's leaves are fused; `ensembles.fusion.fuse` states the rule."""

    confidence: np.ndarray  # of each row of the forest's values
    n_decisors: int  # 0 to admit by `least_confidence` instead
    least_confidence: float
    weighted: bool
    sharpness: float = 0.0  # the power of `ensembles.calibration.sharpen`, or 0 for none


def find_leaves(forest: Forest, X: Any, threads: int = 1) -> np.ndarray:
    """The slot of `forest.children` by which each row leaves each tree, as [tree, row]."""
    slots = np.empty((forest.n_trees, X.shape[0]), np.uint32)

    def fill(forest: Forest, dense: np.ndarray, rows: slice) -> None:
        slots[:, rows] = _find_leaves(dense, forest.roots, *_nodes(forest)).reshape(forest.n_trees, -1)

    _for_each_block(fill, forest, X, threads)
    return slots


def fuse_leaves(
    forest: Forest, X: Any, voting: Voting, threads: int = 1, class_only: bool = False
) -> np.ndarray:
    """Each row's fused class probabilities.

    With `class_only`, only each row's largest entry means anything: a row stops once the remaining trees
    cannot change which that is.
    """
    proba = np.zeros((X.shape[0], forest.values.shape[1]))

    def fill(forest: Forest, dense: np.ndarray, rows: slice) -> None:
        _fuse(dense, forest.roots, *_nodes(forest), forest.values, *voting, class_only, proba[rows])

    _for_each_block(fill, forest, X, threads)
    return proba


def _nodes(forest: Forest) -> tuple[np.ndarray, ...]:
    return forest.feature, forest.threshold, forest.missing_right, forest.children


def _for_each_block(
    fill: Callable[[Forest, np.ndarray, slice], None], forest: Forest, X: Any, threads: int
) -> None:
    n_rows, n_features = X.shape
    if n_features != forest.n_features:
        raise ValueError(f"X has {n_features} features, but the trees were grown on {forest.n_features}.")
    least = _PAIRS_PER_THREAD // (len(forest.roots) - 1)
    if isinstance(X, np.ndarray):
        if n_rows <= least:
            fill(forest, X, slice(None))
        else:
            thread_map(lambda rows: fill(forest, X[rows], rows), row_blocks(n_rows, threads, least), threads)
        return
    feature, X, blocks = used_columns(X, forest.feature)
    narrow = replace(forest, n_features=X.shape[1], feature=feature)
    thread_map(lambda rows: fill(narrow, X[rows].toarray(), rows), blocks, threads)


def used_columns(X: Any, feature: np.ndarray) -> tuple[np.ndarray, Any, list[slice]]:
    """Keep a sparse table's columns that nodes read: their new numbers, the table, and its blocks."""
    used, renumbered = np.unique(feature, return_inverse=True)
    height = max(1, _DENSE_CELLS // len(used))
    blocks = [slice(top, top + height) for top in range(0, X.shape[0], height)]
    return renumbered.astype(np.uint32), X.tocsr()[:, used], blocks


@kernel
def _find_leaves(
    X: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    children: np.ndarray,
) -> np.ndarray:
    n_rows, n_features = X.shape
    n_trees, nodes = len(roots) - 1, Nodes(feature, threshold, missing_right, children)
    slots, walk = np.empty(n_trees * n_rows, np.uint32), new_walk(n_rows, n_features)
    for top in range(0, n_rows, BLOCK_ROWS):
        height = min(BLOCK_ROWS, n_rows - top)
        _leave_block(X[top : top + height].reshape(-1), height, roots, nodes, walk, slots[top:], n_rows)
    return slots


@step
def _leave_block(
    cells: np.ndarray,
    height: int,
    roots: np.ndarray,
    nodes: Nodes,
    walk: Walk,
    slots: np.ndarray,
    stride: int,
) -> None:
    open_block(walk, height)
    for tree in range(len(roots) - 1):
        descend(cells, height, height, roots[tree : tree + 1], nodes, walk, slots[tree * stride :])


@kernel
def _fuse(
    X: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    confidence: np.ndarray,
    n_decisors: int,
    least_confidence: float,
    weighted: bool,
    sharpness: float,
    class_only: bool,
    proba: np.ndarray,
) -> None:
    n_rows, n_features = X.shape
    nodes, walk = Nodes(feature, threshold, missing_right, children), new_walk(n_rows, n_features)
    voting, n_trees = Voting(confidence, n_decisors, least_confidence, weighted, sharpness), len(roots) - 1
    # Admission compares all of a row's trees; without it, trees are added up a few at a time.
    selects = 0 < n_decisors < n_trees or (n_decisors == 0 and least_confidence > 0)
    slots = np.empty(n_trees * min(n_rows, BLOCK_ROWS) if selects else BLOCK_ROWS, np.uint32)
    cutoffs = np.zeros(min(n_rows, BLOCK_ROWS) + n_trees if selects else 0, np.float64)
    for top in range(0, n_rows, BLOCK_ROWS):
        block = slice(top, min(top + BLOCK_ROWS, n_rows))
        _fuse_block(
            X[block].reshape(-1), roots, nodes, values, voting, class_only, walk, slots, cutoffs, proba[block]
        )


@step
def _fuse_block(
    cells: np.ndarray,
    roots: np.ndarray,
    nodes: Nodes,
    values: np.ndarray,
    voting: Voting,
    class_only: bool,
    walk: Walk,
    slots: np.ndarray,
    cutoffs: np.ndarray,
    sums: np.ndarray,
) -> None:
    n_trees, height = len(roots) - 1, len(sums)
    open_block(walk, height)
    n_open, first, next_check = height, 0, n_trees // 2 + 1
    while first < n_trees and n_open:
        together = BLOCK_ROWS // n_open
        last = n_trees if len(cutoffs) else min(first + together, n_trees)
        for tree in range(first, last, together):
            some = roots[tree : min(tree + together, last)]
            descend(cells, height, n_open, some, nodes, walk, slots[(tree - first) * n_open :])
        if len(cutoffs):
            _find_cutoffs(slots, nodes.children, n_open, n_trees, voting, cutoffs)
        rows = walk.rows[:n_open]
        for tree in range(last - first):
            own = slots[tree * n_open :]
            if values.shape[1] == 2:  # with a constant, the compiler unrolls the loop over classes
                _add_leaves(own, rows, nodes.children, values, 2, voting, cutoffs, sums)
            else:
                _add_leaves(own, rows, nodes.children, values, values.shape[1], voting, cutoffs, sums)
        first = last
        if class_only and next_check <= last < n_trees:
            n_open, next_check = _drop_settled(walk, n_open, sums, n_trees - last), last + 4
    if not class_only:
        _normalise(sums)
        if voting.sharpness:
            _sharpen(sums, voting.sharpness)


@step
def _find_cutoffs(
    slots: np.ndarray, children: np.ndarray, n_rows: int, n_trees: int, voting: Voting, cutoffs: np.ndarray
) -> None:
    """For each row, the least confidence that admits a tree. The end of `cutoffs` is scratch space."""
    places, ranked = max(voting.n_decisors, 1), cutoffs[n_rows:]
    for row in range(n_rows):
        for tree in range(n_trees):  # insertion keeps the `places` largest, in falling order
            value = voting.confidence[~children[slots[tree * n_rows + row]]]
            at = min(tree, places)
            while at > 0 and ranked[at - 1] < value:
                ranked[at] = ranked[at - 1]
                at -= 1
            ranked[at] = value
        cutoffs[row] = ranked[places - 1] if voting.n_decisors else min(voting.least_confidence, ranked[0])


@step
def _add_leaves(
    slots: np.ndarray,
    rows: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    n_classes: int,
    voting: Voting,
    cutoffs: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in range(len(rows)):
        leaf, row, weight = np.uint32(~children[slots[i]]), rows[i], 1.0
        if voting.weighted:
            weight = max(voting.confidence[leaf], LEAST_WEIGHT)
        if len(cutoffs):
            weight *= voting.confidence[leaf] >= cutoffs[row]
        if n_classes > 2 and leaf < n_classes:
            sums[row, leaf] += weight
        else:
            for c in range(n_classes):
                sums[row, c] += weight * values[leaf, c]


@step
def _drop_settled(walk: Walk, n_open: int, sums: np.ndarray, trees_left: int) -> int:
    """Keep open the rows whose leading class the remaining trees, with one vote each at most, could catch."""
    kept = 0
    for i in range(n_open):
        row = walk.rows[i]
        first = second = 0.0
        for c in range(sums.shape[1]):
            second = max(second, min(first, sums[row, c]))
            first = max(first, sums[row, c])
        walk.rows[kept] = row
        kept += first - second <= trees_left + 1e-6
    keep_open(walk, kept)
    return kept


@step
def _sharpen(proba: np.ndarray, sharpness: float) -> None:
    floor = FLOOR / proba.shape[1]
    of_none, of_all = floor**sharpness, (1 + floor) ** sharpness  # powers are slow, and these two are most
    for row in range(proba.shape[0]):
        for c in range(proba.shape[1]):
            share = proba[row, c]
            proba[row, c] = of_none if share == 0 else of_all if share == 1 else (share + floor) ** sharpness
    _normalise(proba)


@step
def _normalise(sums: np.ndarray) -> None:
    for row in range(sums.shape[0]):
        total = 0.0
        for c in range(sums.shape[1]):
            total += sums[row, c]
        for c in range(sums.shape[1]):
            sums[row, c] /= total
