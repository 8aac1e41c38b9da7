"""Stage 4: send rows down a forest, and fuse the leaves that they reach.

Many (tree, row) pairs take one step each in turn, and those that reach a leaf drop out of the list. No
step waits for another or branches on the data, so the processor overlaps them: across rows in a batch,
and across trees for a single row.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from confide.support.threads import row_blocks, thread_map
from confide.trees.forest import Forest
from confide.trees.jit import kernel, step

LEAST_WEIGHT = 1e-12  # so that learners who are all at confidence 0 still give an average
FLOOR = 0.002  # of probability, which calibration spreads over the classes so that none is impossible
_BLOCK_ROWS = 256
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
    # Only the columns that the trees read are made dense, a few rows at a time.
    used, renumbered = np.unique(forest.feature, return_inverse=True)
    narrow = replace(forest, n_features=len(used), feature=renumbered.astype(np.uint32))
    X, height = X.tocsr()[:, used], max(1, _DENSE_CELLS // len(used))
    blocks = [slice(top, top + height) for top in range(0, n_rows, height)]
    thread_map(lambda rows: fill(narrow, X[rows].toarray(), rows), blocks, threads)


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
    n_trees = len(roots) - 1
    found = np.empty(n_trees * n_rows, np.uint32)
    rows, slots = np.empty(_BLOCK_ROWS, np.uint32), np.empty(_BLOCK_ROWS, np.uint32)
    walk = np.empty(3 * _BLOCK_ROWS, np.uint32)
    for top in range(0, n_rows, _BLOCK_ROWS):
        height = min(_BLOCK_ROWS, n_rows - top)
        cells = X[top : top + height].reshape(-1)
        has_missing = _any_missing(cells)
        for row in range(height):
            rows[row] = row
        for tree in range(n_trees):
            _descend(
                cells, n_features, has_missing, rows[:height], roots[tree : tree + 1],
                feature, threshold, missing_right, children, walk, slots,
            )  # fmt: skip
            for row in range(height):
                found[tree * n_rows + top + row] = slots[row]
    return found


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
    n_trees = len(roots) - 1
    selects = 0 < n_decisors < n_trees or (n_decisors == 0 and least_confidence > 0)
    # Admission compares all of a row's trees; without it, trees are added up a few at a time.
    block_rows = min(n_rows, _BLOCK_ROWS)
    group = n_trees if selects else min(n_trees, max(1, _BLOCK_ROWS // max(block_rows, 1)))
    rows, slots = np.empty(block_rows, np.uint32), np.empty(group * block_rows, np.uint32)
    walk = np.empty(3 * _BLOCK_ROWS, np.uint32)
    cutoffs, ranked = np.zeros(block_rows, np.float64), np.zeros(n_trees, np.float64)
    for top in range(0, n_rows, _BLOCK_ROWS):
        height = n_open = min(_BLOCK_ROWS, n_rows - top)
        cells, sums = X[top : top + height].reshape(-1), proba[top : top + height]
        has_missing = _any_missing(cells)
        for row in range(height):
            rows[row] = row
        for first in range(0, n_trees, group):
            last = min(first + group, n_trees)
            stride = max(1, _BLOCK_ROWS // n_open)
            for tree in range(first, last, stride):
                _descend(
                    cells, n_features, has_missing, rows[:n_open], roots[tree : min(tree + stride, last)],
                    feature, threshold, missing_right, children, walk, slots[(tree - first) * n_open :],
                )  # fmt: skip
            for pair in range((last - first) * n_open):
                slots[pair] = ~children[slots[pair]]
            if selects:
                _find_cutoffs(slots, n_open, confidence, n_decisors, least_confidence, ranked, cutoffs)
            for tree in range(last - first):
                _add_leaves(
                    slots[tree * n_open :], rows[:n_open], values, confidence, cutoffs, weighted, sums
                )
            if class_only and 2 * last > n_trees and last % 4 == 0:
                n_open = _drop_settled(rows, n_open, sums, n_trees - last)
                if n_open == 0:
                    break
        if not class_only:
            _normalise(sums)
            if sharpness:
                _sharpen(sums, sharpness)


@step
def _any_missing(cells: np.ndarray) -> bool:
    found = False
    for i in range(len(cells)):
        found |= cells[i] != cells[i]
    return found


@step
def _descend(
    cells: np.ndarray,
    n_features: int,
    has_missing: bool,
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    children: np.ndarray,
    walk: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Fill `slots`, tree by tree, with where each of `rows` leaves each of the trees at `roots`."""
    nodes, pairs, offsets = walk[:_BLOCK_ROWS], walk[_BLOCK_ROWS:], walk[2 * _BLOCK_ROWS :]
    n_walking = 0
    for tree in range(len(roots)):
        for row in range(len(rows)):
            at = np.uint64(n_walking + row)
            nodes[at], pairs[at], offsets[at] = roots[tree], at, rows[row] * n_features
        n_walking += len(rows)
    while n_walking:
        kept = np.uint64(0)
        for i in range(n_walking):
            node, pair = nodes[i], pairs[i]
            value = cells[np.uint64(offsets[pair]) + np.uint64(feature[node])]
            right = np.uint64(value > threshold[node])
            if has_missing:
                right |= np.uint64(value != value) & np.uint64(missing_right[node])
            slot = np.uint64(2) * np.uint64(node) + right
            child = children[slot]
            slots[pair], nodes[kept], pairs[kept] = slot, child, pair
            kept += np.uint64(child >= 0)
        n_walking = np.int64(kept)


@step
def _find_cutoffs(
    leaves: np.ndarray,
    n_rows: int,
    confidence: np.ndarray,
    n_decisors: int,
    least_confidence: float,
    ranked: np.ndarray,
    cutoffs: np.ndarray,
) -> None:
    """For each row, the least confidence that admits a tree."""
    places = max(n_decisors, 1)
    for row in range(n_rows):
        for tree in range(len(ranked)):  # insertion keeps the `places` largest, in falling order
            value = confidence[leaves[tree * n_rows + row]]
            at = min(tree, places)
            while at > 0 and ranked[at - 1] < value:
                ranked[at] = ranked[at - 1]
                at -= 1
            ranked[at] = value
        cutoffs[row] = ranked[places - 1] if n_decisors else min(least_confidence, ranked[0])


@step
def _add_leaves(
    leaves: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    confidence: np.ndarray,
    cutoffs: np.ndarray,
    weighted: bool,
    sums: np.ndarray,
) -> None:
    n_classes = values.shape[1]
    for i in range(len(rows)):
        leaf, row = leaves[i], rows[i]
        weight = (max(confidence[leaf], LEAST_WEIGHT) if weighted else 1.0) * (
            confidence[leaf] >= cutoffs[row]
        )
        if leaf < n_classes:
            sums[row, leaf] += weight
        else:
            for c in range(n_classes):
                sums[row, c] += weight * values[leaf, c]


@step
def _drop_settled(rows: np.ndarray, n_open: int, sums: np.ndarray, trees_left: int) -> int:
    """Keep the rows whose leading class the remaining trees, with one vote each at most, could catch."""
    kept = 0
    for i in range(n_open):
        row = rows[i]
        first = second = 0.0
        for c in range(sums.shape[1]):
            second = max(second, min(first, sums[row, c]))
            first = max(first, sums[row, c])
        rows[kept] = row
        kept += first - second <= trees_left + 1e-6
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
