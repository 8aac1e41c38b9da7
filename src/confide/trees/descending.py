"""Stage 5: send a block of rows down some trees.

Near the root, many rows of a block meet at a node, which tests them 64 at a time and hands each child a
bit mask of its rows. Where few rows are left, (tree, row) pairs take one step each in turn until they
reach a leaf. No step waits for another or branches on the data, so the processor overlaps them: across
rows in a batch, and across trees for a single row.
"""

from typing import NamedTuple

import numpy as np

from confide.trees.intrinsics import LANES, TILE, copy_columns, count_bits, lanes_above, paint_lanes
from confide.trees.jit import kernel, step

_WORDS = 8
BLOCK_ROWS = _WORDS * LANES
_MOST_GROUPS = 256  # of rows that share a path; a group's number is one byte
_LEAST_GROUP = 12  # rows that pay for testing a whole block
_LEAST_GROUP_TO_COPY = 32  # and for first copying the column
_MOST_COLUMNS = 256
_COLUMN_STRIDE = BLOCK_ROWS + 16  # not a power of two, or the columns would evict each other from the cache


class Nodes(NamedTuple):
    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    children: np.ndarray


class Walk(NamedTuple):
    """Scratch space for one block of rows."""

    rows: np.ndarray  # the rows that are still open
    nodes: np.ndarray  # where each walking pair is
    pairs: np.ndarray  # and its number
    offsets: np.ndarray  # by pair, where its row's cells start
    masks: np.ndarray  # by group, a bit for each of its rows; group 0 is the open rows
    sizes: np.ndarray  # by group
    exits: np.ndarray  # by group, the slot that leads to it
    group_of_row: np.ndarray
    columns: np.ndarray  # copies of the block's columns, column f at place f % _MOST_COLUMNS
    tile_at: np.ndarray  # which columns each tile of places holds


@kernel
def new_walk(n_rows: int, n_features: int) -> Walk:
    n_tiles = -(-min(n_features, _MOST_COLUMNS) // TILE) if n_rows >= _LEAST_GROUP_TO_COPY else 0
    words = np.empty(4 * BLOCK_ROWS + 3 * _MOST_GROUPS, np.uint32)
    by_group = words[4 * BLOCK_ROWS :]
    return Walk(
        words,
        words[BLOCK_ROWS:],
        words[2 * BLOCK_ROWS :],
        words[3 * BLOCK_ROWS :],
        np.empty(_MOST_GROUPS * _WORDS, np.uint64),
        by_group,
        by_group[_MOST_GROUPS:],
        np.empty(BLOCK_ROWS, np.uint8),
        np.empty(n_tiles * TILE * _COLUMN_STRIDE, np.float32),
        np.empty(n_tiles, np.int64),
    )


@step
def open_block(walk: Walk, height: int) -> None:
    for row in range(height):
        walk.rows[row] = row
    for word in range(_WORDS):
        n_bits = min(max(height - word * LANES, 0), LANES)
        walk.masks[word] = (1 << n_bits) - 1 if n_bits < LANES else -1
    for place in range(len(walk.tile_at)):
        walk.tile_at[place] = -1


@step
def keep_open(walk: Walk, n_open: int) -> None:
    """Go on with the first `n_open` of `walk.rows` only."""
    for word in range(_WORDS):
        walk.masks[word] = 0
    for i in range(n_open):
        walk.masks[walk.rows[i] // LANES] |= np.uint64(1) << np.uint64(walk.rows[i] % LANES)


@step
def descend(
    cells: np.ndarray,
    height: int,
    n_open: int,
    roots: np.ndarray,
    nodes: Nodes,
    walk: Walk,
    slots: np.ndarray,
) -> None:
    """Fill `slots`, tree by tree, with where each open row leaves each of the trees at `roots`."""
    n_features, kept = len(cells) // height, np.uint64(0)
    feature, threshold, missing_right, children = nodes
    for tree in range(len(roots)):
        in_groups = n_open >= _LEAST_GROUP_TO_COPY
        if in_groups:
            _descend_in_groups(cells, height, n_open, roots[tree], nodes, walk)
        for i in range(n_open):
            pair, row, child = np.uint64(tree * n_open + i), walk.rows[i], np.int32(roots[tree])
            if in_groups:
                slot = slots[pair] = walk.exits[walk.group_of_row[row]]
                child = children[slot]
            walk.nodes[kept], walk.pairs[kept], walk.offsets[pair] = child, pair, row * n_features
            kept += np.uint64(child >= 0)
    while kept:
        n_walking, kept = np.int64(kept), np.uint64(0)
        for i in range(n_walking):
            node, at = walk.nodes[i], walk.pairs[i]
            value = cells[np.uint64(walk.offsets[at]) + np.uint64(feature[node])]
            right = np.uint64(value > threshold[node])
            if value != value:
                right = np.uint64(missing_right[node])
            way = np.uint64(2) * np.uint64(node) + right
            child = children[way]
            slots[at], walk.nodes[kept], walk.pairs[kept] = way, child, at
            kept += np.uint64(child >= 0)


@step
def _descend_in_groups(
    cells: np.ndarray, height: int, n_open: int, root: int, nodes: Nodes, walk: Walk
) -> None:
    """Split the open rows, breadth first, until each group has reached a leaf or is small."""
    masks = walk.masks
    group, n_groups, walk.sizes[0] = 0, 1, n_open
    while group < n_groups:
        node, size = nodes.children[walk.exits[group]] if group else root, np.int64(walk.sizes[group])
        own, splits = (
            masks[group * _WORDS :],
            node >= 0 and size >= _LEAST_GROUP and n_groups + 2 <= _MOST_GROUPS,
        )
        if splits:
            feature = np.int64(nodes.feature[node])
            place = feature & (_MOST_COLUMNS - 1)
            column = walk.columns[place * _COLUMN_STRIDE :]
            if walk.tile_at[place // TILE] != feature // TILE and size >= _LEAST_GROUP_TO_COPY:
                walk.tile_at[place // TILE] = feature // TILE
                tile = walk.columns[(place & -TILE) * _COLUMN_STRIDE :]
                copy_columns(cells, height, feature & -TILE, tile, _COLUMN_STRIDE)
            splits = walk.tile_at[place // TILE] == feature // TILE
        if splits:
            threshold, n_right = nodes.threshold[node], 0
            right, left = masks[n_groups * _WORDS :], masks[(n_groups + 1) * _WORDS :]
            for word in range(_WORDS):
                if nodes.missing_right[node]:
                    above = lanes_above(column, word * LANES, threshold, True)
                else:
                    above = lanes_above(column, word * LANES, threshold, False)
                bits = own[word]
                right[word], left[word] = bits & above, bits & ~above
                n_right += count_bits(bits & above)
            walk.exits[n_groups], walk.sizes[n_groups] = 2 * node + 1, n_right
            walk.exits[n_groups + 1], walk.sizes[n_groups + 1] = 2 * node, size - n_right
            n_groups += 2
        else:
            for word in range(_WORDS):
                paint_lanes(walk.group_of_row, word * LANES, own[word], group)
        group += 1
