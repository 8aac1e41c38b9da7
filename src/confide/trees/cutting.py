"""Find the best cut of one feature in a node, by Gini impurity.

The feature's codes are spread over 63 buckets between the node's own least and largest code, so the buckets
grow finer as the node shrinks. Weights are integers, which add exactly and fast.
"""

from typing import NamedTuple

import numpy as np

from confide.trees.binning import MAX_BINS, MISSING
from confide.trees.intrinsics import choose, leading_zeros, trailing_zeros
from confide.trees.jit import step

_BUCKETS = 64  # one bit each in an integer; bucket 0 holds the missing cells
_COPIES, _COPIES_FROM_ROWS = 4, 50
HISTOGRAM_CELLS = _COPIES * _BUCKETS  # for each class


class Rows(NamedTuple):
    """Some rows of a node, side by side: one feature's codes, their classes and their weights."""

    codes: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


class Counts(NamedTuple):
    """Weight by class. Only the classes that a node holds are counted, numbered from 0."""

    total: np.ndarray
    before: np.ndarray  # of the rows that go left whatever the cut
    passed: np.ndarray  # of the rows left of the range in which the best cut so far may be sharpened
    left: np.ndarray
    histogram: np.ndarray  # by bucket, then class; all zero between searches
    cells: np.ndarray  # where each row falls in the histogram


@step
def code_range(codes: np.ndarray, size: int) -> tuple[int, int, bool]:
    """The least and largest code that is not missing, and whether any is missing."""
    least, under_low, high = np.uint16(MAX_BINS), np.uint16(MAX_BINS), np.uint16(0)
    for i in range(size):
        least, high = min(least, codes[i]), max(high, codes[i])
        under_low = min(under_low, np.uint16(codes[i] - 1))  # the missing code wraps round to the top
    return np.int64(under_low) + 1, np.int64(high), least == MISSING


@step
def best_cut_of(
    rows: Rows,
    size: int,
    low: int,
    high: int,
    counts: Counts,
    k: int,
    weight: int,
    min_weight: int,
    to_beat: float,
) -> tuple[float, int, bool, int, int]:
    """Find the best cut between buckets; its score is negative if none is allowed.

    Returns the score, the largest code that goes left, whether missing cells go right, and the range of
    codes in which a finer cut may lie (empty if the buckets were single codes).
    """
    shift = max(0, 58 - leading_zeros(high - low))
    shift += (high - low) >> shift == _BUCKETS - 1
    origin = low - (1 << shift)
    if k == 2:  # most nodes; with a constant, the compiler unrolls the loops over classes
        filled = _fill_histogram(rows, size, origin, shift, counts, 2)
        best_score, best = _sweep(filled, counts, 2, weight, min_weight)
    else:
        filled = _fill_histogram(rows, size, origin, shift, counts, k)
        best_score, best = _sweep(filled, counts, k, weight, min_weight)
    best_bucket, best_goes_right = best >> 1, best & 1 == 1
    if shift and best_score > to_beat:
        for c in range(k):
            counts.passed[c] = counts.before[c]
        rest = filled & ((1 << best_bucket) - 1) & ~(best & 1)
        while rest:
            for c in range(k):
                counts.passed[c] += counts.histogram[np.uint64(trailing_zeros(rest) * k + c)]
            rest &= rest - 1
    for cell in range((_BUCKETS - leading_zeros(filled)) * k):
        counts.histogram[cell] = 0
    near_from = origin + (best_bucket << shift)
    cut = near_from + (1 << shift) - 1
    later = filled & (-2 << best_bucket)
    near_to = origin + ((trailing_zeros(later) + 1) << shift) - 1 if later else cut
    return best_score, cut, best_goes_right, near_from, near_to if shift else near_from


@step
def _fill_histogram(rows: Rows, size: int, origin: int, shift: int, counts: Counts, k: int) -> int:
    """Add the rows' weights to their buckets. Returns a bit for each bucket that got any."""
    # Most rows of a security table share a value, and adding to a cell waits for the last addition to it.
    # So the rows of a large node take turns at several histograms.
    copies, copy_size = _COPIES if size >= _COPIES_FROM_ROWS * k else 1, _BUCKETS * k
    histogram, cells, filled = counts.histogram, counts.cells, 0
    for i in range(size):  # apart from the additions, this loop is vectorised
        above_origin = np.uint32(np.uint32(rows.codes[i] - origin) >> np.uint32(shift & 15))
        bucket = np.uint32(0) if rows.codes[i] == MISSING else above_origin
        filled |= 1 << bucket
        cells[i] = (i & (copies - 1)) * copy_size + bucket * k + rows.classes[i]
    for i in range(size):
        histogram[cells[i]] += rows.weights[i]
    for copy in range(1, copies):
        other = histogram[copy * copy_size :]
        for cell in range(copy_size):
            histogram[cell] += other[cell]
            other[cell] = 0
    return filled


@step
def _sweep(filled: int, counts: Counts, k: int, weight: int, min_weight: int) -> tuple[float, int]:
    """Score the cut after each filled bucket, with missing cells on either side.

    Returns the best score, and twice its bucket plus 1 if missing cells go right.
    """
    histogram, left, total = counts.histogram, counts.left, counts.total
    best_score, best = -1.0, 0
    for goes_right in range(filled & 1, -1, -1):
        left_weight = 0
        for c in range(k):
            left[c] = counts.before[c] + histogram[c] * (1 - goes_right)
            left_weight += left[c]
        rest = filled & ~1
        while rest:
            bucket = trailing_zeros(rest)
            rest &= rest - 1
            left_purity = right_purity = 0.0
            for c in range(k):
                added = histogram[np.uint64(bucket * k + c)]
                on_left = left[c] + added
                on_right = total[c] - on_left
                left[c] = on_left
                left_weight += added
                left_purity += float(on_left) * float(on_left)
                right_purity += float(on_right) * float(on_right)
            near, far = float(left_weight), float(weight - left_weight)
            score = (left_purity * far + right_purity * near) / (near * far)
            score = choose(min(left_weight, weight - left_weight) >= min_weight, score, -1.0)
            best = choose(score > best_score, 2 * bucket + goes_right, best)
            best_score = choose(score > best_score, score, best_score)
    return best_score, best
