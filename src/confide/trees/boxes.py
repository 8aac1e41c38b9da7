"""Random trees whose leaves are bounding boxes, which tell how far a row lies from their training rows.

A leaf of many rows bounds every column, not just those that it was split on. A new row of the same kind
seldom leaves such a box, while a row that is ordinary in each column but odd in their combination does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from confide.support.errors import ConfideError
from confide.support.threads import thread_map
from confide.trees.forest import ready_for_kernels
from confide.trees.intrinsics import next_random
from confide.trees.jit import kernel, step

_MOST_CELLS = 4_000_000  # boxes × columns in a forest: wide tables get fewer, larger boxes
_NEGLIGIBLE_GAP = 0.01  # in the units of `points`


@dataclass(frozen=True, eq=False)
class BoxForest:
    """At node i a row goes to `child[i] + 1` if its `feature[i]` is above `threshold[i]`, else to `child[i]`.

    A negative `child[i]` marks a leaf, whose box is row `~child[i]` of `low`, `high` and `weight`.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray

    @classmethod
    def grow(
        cls,
        points: np.ndarray,
        samples: Sequence[np.ndarray],
        leaf_sizes: Sequence[int],
        rng: np.random.Generator,
        threads: int = 1,
        room: float = 1.0,
    ) -> "BoxForest":
        """Grow a tree on each sample of the rows of `points`: float32, in comparable units, NaN if missing.

        `room` is the share of the usual limit on memory that this forest may take.
        """
        most_leaves = max(1, int(room * _MOST_CELLS) // (points.shape[1] * len(samples)))
        plans = zip(samples, leaf_sizes, rng.integers(2**62, size=len(samples)).tolist(), strict=True)
        trees = thread_map(lambda plan: _grow_tree(points, *plan, most_leaves), plans, threads)
        roots = np.cumsum([0, *(len(tree[0]) for tree in trees[:-1])])
        first_boxes = np.cumsum([0, *(len(tree[-1]) for tree in trees[:-1])])
        for (_, _, child, *_), root, first_box in zip(trees, roots, first_boxes, strict=True):
            child += np.where(child < 0, -first_box, root)
        return cls(roots, *map(np.concatenate, zip(*trees, strict=True)))

    def distance(self, points: np.ndarray) -> np.ndarray:
        """How far each row lies outside its boxes: 0 if inside them all, then growing as a logarithm."""
        if points.dtype != np.float32 or points.shape[1:] != self.low.shape[1:]:
            raise ConfideError("The rows do not have the columns that the model's boxes were fitted on.")
        points, out = np.ascontiguousarray(points), np.empty(len(points))
        arrays = (self.roots, self.feature, self.threshold, self.child, self.low, self.high, self.weight)
        _distances(points, *arrays, out)
        return out

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Kernels check no bounds, so boxes that come from outside are checked whole.
        arrays = dict(state)
        typed = set(arrays) == set(_LAYOUT) and not ready_for_kernels(arrays, _LAYOUT)
        if typed:
            self.__dict__.update(arrays)
        if not (typed and self._is_sound()):
            raise ConfideError("The model's boxes are damaged. Use an intact copy, or fit again.")

    def _is_sound(self) -> bool:
        n_nodes, (n_boxes, n_columns) = len(self.child), self.low.shape
        leads_on = (self.child > np.arange(n_nodes)) & (self.child < n_nodes - 1)
        return bool(
            len(self.roots) > 0
            and len(self.feature) == len(self.threshold) == n_nodes
            and self.high.shape == self.low.shape
            and len(self.weight) == n_boxes
            and ((self.roots >= 0) & (self.roots < n_nodes)).all()
            and ((self.feature >= 0) & (self.feature < n_columns)).all()
            and np.where(self.child < 0, ~self.child < n_boxes, leads_on).all()
        )


_LAYOUT = {
    "roots": (np.int64, 1),
    "feature": (np.int32, 1),
    "threshold": (np.float32, 1),
    "child": (np.int64, 1),
    "low": (np.float32, 2),
    "high": (np.float32, 2),
    "weight": (np.float64, 1),
}


def _grow_tree(
    points: np.ndarray, sample: np.ndarray, leaf_size: int, seed: int, most_leaves: int
) -> tuple[np.ndarray, ...]:
    rows = sample.astype(np.int64)
    # Random cuts peel off stragglers, so a tree needs several times the leaves of a balanced one.
    room = 2 * min(most_leaves, 1 + 16 * len(rows) // leaf_size) - 1
    feature, threshold = np.zeros(room, np.int32), np.zeros(room, np.float32)
    child, spans = np.empty(room, np.int64), np.empty((room, 2), np.int64)
    n_nodes = _split_nodes(
        points, rows, leaf_size, np.array([seed], np.uint64), feature, threshold, child, spans
    )
    leaves = spans[:n_nodes][child[:n_nodes] < 0]
    low = np.full((len(leaves), points.shape[1]), np.inf, np.float32)
    high = -low
    _bound_leaves(points, rows, leaves, low, high)
    never_present = low > high
    low[never_present], high[never_present] = -np.inf, np.inf
    # Leaving the box of many rows is a greater surprise than leaving the box of a few.
    weight = np.sqrt((leaves[:, 1] - leaves[:, 0]) / leaf_size)
    return feature[:n_nodes], threshold[:n_nodes], child[:n_nodes], low, high, weight


@step
def _uniform(state: np.ndarray) -> float:
    state[0] = next_random(state[0])
    return (state[0] >> np.uint64(11)) / 2.0**53


@step
def _spread_column(points: np.ndarray, rows: np.ndarray, start: int, stop: int, state: np.ndarray) -> int:
    """A random column, favouring those on which a few random rows differ most; -1 if they are all alike."""
    a = rows[start + int(_uniform(state) * (stop - start))]
    b = rows[start + int(_uniform(state) * (stop - start))]
    c = rows[start + int(_uniform(state) * (stop - start))]
    d = rows[start + int(_uniform(state) * (stop - start))]
    best, widest = -1, 0.0
    for column in range(points.shape[1]):
        spread = abs(points[a, column] - points[b, column]) + abs(points[c, column] - points[d, column])
        if spread > widest:
            discounted = spread * _uniform(state)
            if discounted > widest:
                best, widest = column, discounted
    return best


@kernel
def _split_nodes(
    points: np.ndarray,
    rows: np.ndarray,
    leaf_size: int,
    state: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    spans: np.ndarray,
) -> int:
    """Cut nodes at random, level by level, sorting `rows` into `spans`. Returns the number of nodes."""
    spans[0, 0], spans[0, 1] = 0, len(rows)
    node, n_nodes, n_leaves = 0, 1, 0
    while node < n_nodes:
        start, stop = spans[node, 0], spans[node, 1]
        column, tries, middle = -1, 0, stop
        while column < 0 and tries < 8 and stop - start > leaf_size and n_nodes < len(child):
            column = _spread_column(points, rows, start, stop, state)
            tries += 1
        if column >= 0:
            least, most = np.inf, -np.inf
            for at in range(start, stop):
                value = points[rows[at], column]
                least = value if value < least else least
                most = value if value > most else most
            cut = np.float32(least + _uniform(state) * (most - least))
            below, above, middle = least, most, start
            for at in range(start, stop):
                row = rows[at]
                value = points[row, column]
                right = value > cut
                above = value if right and value < above else above
                below = value if value > below and not right else below
                rows[at] = rows[middle]
                rows[middle] = row
                middle += not right
            # Halfway across the gap, so that a new row goes to the nearer side.
            halfway = np.float32((below + above) / 2)
            feature[node], threshold[node] = column, halfway if halfway < above else below
        if middle < stop:
            child[node] = n_nodes
            spans[n_nodes, 0], spans[n_nodes, 1] = start, middle
            spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = middle, stop
            n_nodes += 2
        else:
            child[node] = ~n_leaves
            n_leaves += 1
        node += 1
    return n_nodes


@kernel
def _bound_leaves(
    points: np.ndarray, rows: np.ndarray, leaves: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    for leaf in range(len(leaves)):
        for at in range(leaves[leaf, 0], leaves[leaf, 1]):
            row = rows[at]
            for column in range(points.shape[1]):
                value, least, most = points[row, column], low[leaf, column], high[leaf, column]
                low[leaf, column] = value if value < least else least
                high[leaf, column] = value if value > most else most


@kernel
def _distances(
    points: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    weight: np.ndarray,
    out: np.ndarray,
) -> None:
    n_columns = points.shape[1]
    for row in range(len(points)):
        total = 0.0
        for node in roots:
            while child[node] >= 0:
                node = child[node] + (points[row, feature[node]] > threshold[node])
            box = ~child[node]
            # Square roots, so that small gaps in many columns count for more than a large gap in one.
            # Summed as integers, which the compiler may vectorise without changing the result.
            ticks = 0
            for column in range(n_columns):
                value = points[row, column]
                under, over = low[box, column] - value, value - high[box, column]
                gap = under if under > over else over
                gap = gap if gap > 0 else np.float32(0)  # a missing cell is no gap
                gap = gap if gap < 1e9 else np.float32(1e9)
                ticks += np.int32(np.sqrt(gap) * np.float32(2**14))
            if ticks:
                # A mean of logarithms: one tree that cut unluckily close to the row counts for little.
                total += np.log1p(weight[box] * (ticks / 2**14) ** 2 / _NEGLIGIBLE_GAP)
        out[row] = total / len(roots)
