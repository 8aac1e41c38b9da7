"""Stage 2: grow one classification tree on binned rows, by Gini impurity.

At a node, a feature's codes are spread over 63 buckets between the node's own least and largest code, so
the buckets grow finer as the node shrinks. The winning feature's cut is then sharpened by spreading out
the two buckets beside it. Weights are integers, which add exactly and fast.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from confide.trees.binning import MAX_BINS, MISSING, Binned
from confide.trees.intrinsics import choose
from confide.trees.jit import kernel, step

_BUCKETS = 64  # one bit each in an integer; bucket 0 holds the missing cells
_LANES, _LANES_FROM_ROWS = 4, 100
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


class Limits(NamedTuple):
    """Where a tree stops growing, and how many features a split looks at."""

    max_features: int
    max_depth: int
    min_leaf_weight: int


class Tree(NamedTuple):
    """A grown tree, in the layout of `Forest`."""

    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    children: np.ndarray
    mixed_leaves: np.ndarray  # class shares of the leaves that hold several classes
    gain: np.ndarray  # each node's fall in weighted impurity


class _Rows(NamedTuple):
    """Some rows of a node, side by side: one feature's codes, their classes and their weights."""

    codes: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


class _Counts(NamedTuple):
    """Weight by class. Only the classes that a node holds are counted, numbered from 0."""

    total: np.ndarray
    before: np.ndarray  # of the rows that go left whatever the cut
    passed: np.ndarray  # of the rows left of the range in which the best cut so far may be sharpened
    left: np.ndarray
    histogram: np.ndarray  # by bucket, then class; all zero between searches
    cells: np.ndarray  # where each row falls in the histogram


class _Workspace(NamedTuple):
    node: _Rows
    window: _Rows  # the node's rows near a cut
    best_codes: np.ndarray  # the node's codes of the best feature so far
    counts: _Counts
    present: np.ndarray  # the node's classes
    number_of_class: np.ndarray  # the inverse of `present`
    stack: np.ndarray  # five numbers for each node that waits
    mixed: np.ndarray  # where the rows of each mixed leaf start and stop


def integer_weights(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Scale weights by a power of two and round them. A positive weight stays positive."""
    if weights is None:
        return np.ones(n_rows, np.int64)
    relative = np.ldexp(weights, -np.frexp(weights.max())[1])
    return np.ceil(np.ldexp(relative, 52 - n_rows.bit_length())).astype(np.int64)


def grow_tree(
    table: Binned,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    rows: np.ndarray,
    features: np.ndarray,
    limits: Limits,
    seed: int,
) -> Tree:
    """Grow a tree on `rows` (ascending, of positive weight), splitting on `features` only."""
    rows, features = rows.astype(np.uint32), features.astype(np.uint32)  # copies, which the kernel reorders
    return Tree(*_grow(table, labels, weights, n_classes, rows, features, limits, seed))


@kernel
def _grow(
    table: Binned,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    rows: np.ndarray,
    features: np.ndarray,
    limits: Limits,
    seed: int,
) -> tuple[np.ndarray, ...]:
    n = len(rows)
    by_class = np.zeros((4 + _LANES * _BUCKETS) * n_classes, np.int64)
    work = _Workspace(
        _Rows(np.empty(n, np.uint16), np.empty(n, np.uint32), np.empty(n, np.int64)),
        _Rows(np.empty(n, np.uint16), np.empty(n, np.uint32), np.empty(n, np.int64)),
        np.empty(n, np.uint16),
        _Counts(
            by_class,
            by_class[n_classes:],
            by_class[2 * n_classes :],
            by_class[3 * n_classes :],
            by_class[4 * n_classes :],
            np.empty(n, np.uint32),
        ),
        np.empty(n_classes, np.uint32),
        np.empty(n_classes, np.uint32),
        np.empty(5 * (n + 1), np.int64),
        np.empty(2 * n, np.int64),
    )
    feature, threshold, missing_right = np.empty(n, np.uint32), np.empty(n, np.float32), np.empty(n, np.uint8)
    children, gain = np.empty(2 * n + 1, np.int32), np.empty(n, np.float64)
    tree = Tree(feature, threshold, missing_right, children, gain, gain)
    n_nodes, n_mixed = _split_nodes(table, labels, weights, rows, features, limits, seed, work, tree)
    shares = np.empty(n_mixed * n_classes, np.float64)
    _class_shares(rows, labels, weights, work.mixed, n_mixed, n_classes, shares)
    return (
        feature[:n_nodes].copy(),
        threshold[:n_nodes].copy(),
        missing_right[:n_nodes].copy(),
        children[: 2 * n_nodes].copy(),
        shares,
        gain[:n_nodes].copy(),
    )


@step
def _split_nodes(
    table: Binned,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    limits: Limits,
    seed: int,
    work: _Workspace,
    tree: Tree,
) -> tuple[int, int]:
    """Fill in the tree's nodes, depth first. Returns how many nodes and mixed leaves it has."""
    stack, n_classes = work.stack, len(work.present)
    root_slot = len(tree.children) - 1  # a spare place, since the root is nobody's child
    n_nodes = n_mixed = 0
    random = np.uint64(seed)
    top = _push(stack, 0, 0, len(rows), root_slot, 0, 0)
    while top:
        top -= 5
        start, stop, slot = stack[top], stack[top + 1], stack[top + 2]
        depth, n_constant = stack[top + 3], stack[top + 4]
        here = rows[start:stop]
        k, weight = _count_classes(here, labels, weights, work)
        if k == 1:
            tree.children[slot] = ~np.int64(work.present[0])
            continue
        score = -1.0
        if depth < limits.max_depth and weight >= 2 * limits.min_leaf_weight:
            feature, score, cut, goes_right, n_constant, random = _best_split(
                table, here, features, n_constant, work, k, weight, limits, random
            )
        if score < 0:
            tree.children[slot] = ~(n_classes + n_mixed)
            work.mixed[2 * n_mixed], work.mixed[2 * n_mixed + 1] = start, stop
            n_mixed += 1
            continue
        n_left, below, above, has_missing = _partition(
            here, work.best_codes, cut, goes_right, work.window.classes
        )
        tops = table.tops[table.top_starts[feature] : table.top_starts[feature + 1]]
        tree.children[slot] = n_nodes
        tree.feature[n_nodes], tree.threshold[n_nodes] = feature, _threshold(tops, below, above)
        # Where training saw no missing cell, one follows the crowd.
        tree.missing_right[n_nodes] = goes_right if has_missing else 2 * n_left < len(here)
        tree.gain[n_nodes] = max(score - _purity(work.counts.total, k) / weight, 0.0)
        top = _push(stack, top, start + n_left, stop, 2 * n_nodes + 1, depth + 1, n_constant)
        top = _push(stack, top, start, start + n_left, 2 * n_nodes, depth + 1, n_constant)
        n_nodes += 1
    if n_nodes == 0:  # a lone leaf hangs on both sides of a node, so that every tree has a root
        tree.feature[0], tree.threshold[0], tree.missing_right[0], tree.gain[0] = 0, np.inf, 0, 0.0
        tree.children[0] = tree.children[1] = tree.children[root_slot]
    return max(n_nodes, 1), n_mixed


@step
def _push(stack: np.ndarray, top: int, start: int, stop: int, slot: int, depth: int, n_constant: int) -> int:
    stack[top], stack[top + 1], stack[top + 2] = start, stop, slot
    stack[top + 3], stack[top + 4] = depth, n_constant
    return top + 5


@step
def _count_classes(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, work: _Workspace
) -> tuple[int, int]:
    """Fill the node's classes and weights. Returns how many classes it holds, and its weight."""
    node, total, present, number_of_class = work.node, work.counts.total, work.present, work.number_of_class
    k = weight = 0
    for i in range(len(rows)):
        label, row_weight = labels[rows[i]], weights[rows[i]]
        number = number_of_class[label]
        if number >= k or present[number] != label:  # left over from another node
            number = number_of_class[label] = np.uint32(k)
            present[k], total[k] = label, 0
            k += 1
        node.classes[i], node.weights[i] = number, row_weight
        total[number] += row_weight
        weight += row_weight
    return k, weight


@step
def _best_split(
    table: Binned,
    rows: np.ndarray,
    features: np.ndarray,
    n_constant: int,
    work: _Workspace,
    k: int,
    weight: int,
    limits: Limits,
    random: np.uint64,
) -> tuple[int, float, int, bool, int, np.uint64]:
    """Try random features until `max_features` of them have varied. The winner's codes go to `best_codes`.

    A feature found constant joins the first `n_constant` of `features`, which the node's subtree skips.
    """
    size, node, window, best_codes, counts = len(rows), work.node, work.window, work.best_codes, work.counts
    best_feature, best_score, best_cut, best_goes_right, best_from, best_to = 0, -1.0, 0, False, 0, 0
    for c in range(k):
        counts.before[c] = 0
    drawn = n_constant
    while drawn < len(features) and (drawn - n_constant < limits.max_features or best_score < 0):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pick = drawn + np.int64(
            ((random >> np.uint64(32)) * np.uint64(len(features) - drawn)) >> np.uint64(32)
        )
        feature = features[pick]
        features[pick], features[drawn] = features[drawn], feature
        drawn += 1
        _gather(table, feature, rows, node.codes)
        low, high, has_missing = _code_range(node.codes, size)
        if low > high or (low == high and not has_missing):
            features[drawn - 1], features[n_constant] = features[n_constant], feature
            n_constant += 1
            continue
        score, cut, goes_right, near_from, near_to = _best_cut(
            node, size, low, high, counts, k, weight, limits.min_leaf_weight, best_score
        )
        if score > best_score:
            best_feature, best_score, best_cut, best_goes_right = feature, score, cut, goes_right
            best_from, best_to = near_from, near_to
            for i in range(size):
                best_codes[i] = node.codes[i]
            if score >= weight:  # both sides are pure
                best_to = best_from
                break

    span = MAX_BINS + 1
    while 0 < best_to - best_from < span // 2:
        span = best_to - best_from
        for c in range(k):
            counts.before[c] = counts.passed[c]
        n_near = _narrow(best_codes, node, size, best_from, best_to, window)
        if n_near <= 2:
            break
        low, high, _ = _code_range(window.codes, n_near)
        score, cut, _, best_from, best_to = _best_cut(
            window, n_near, low, high, counts, k, weight, limits.min_leaf_weight, -1.0
        )
        if score < best_score:
            break
        best_score, best_cut = score, cut
    return best_feature, best_score, best_cut, best_goes_right, n_constant, random


@step
def _gather(table: Binned, feature: int, rows: np.ndarray, out: np.ndarray) -> None:
    start, stop = table.starts[feature], table.starts[feature + 1]
    codes = table.codes[start:stop]
    if len(table.zero_codes) == 0:
        for i in range(len(rows)):
            out[i] = codes[rows[i]]
        return
    for i in range(len(rows)):
        out[i] = table.zero_codes[feature]
    # Both lists of rows ascend: look the shorter one up in the longer.
    stored = table.stored_rows[start:stop]
    few_stored = len(stored) < len(rows)
    shorter, longer = (stored, rows) if few_stored else (rows, stored)
    for i in range(len(shorter)):
        at, width = 0, len(longer)
        while width > 1:
            half = width >> 1
            at += choose(longer[at + half] <= shorter[i], half, 0)
            width -= half
        if longer[at] == shorter[i]:
            out[at if few_stored else i] = codes[i if few_stored else at]


@step
def _code_range(codes: np.ndarray, size: int) -> tuple[int, int, bool]:
    """The least and largest code that is not missing, and whether any is missing."""
    least, under_low, high = np.uint16(MAX_BINS), np.uint16(MAX_BINS), np.uint16(0)
    for i in range(size):
        least, high = min(least, codes[i]), max(high, codes[i])
        under_low = min(under_low, np.uint16(codes[i] - 1))  # the missing code wraps round to the top
    return np.int64(under_low) + 1, np.int64(high), least == MISSING


@step
def _best_cut(
    rows: _Rows,
    size: int,
    low: int,
    high: int,
    counts: _Counts,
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
def _fill_histogram(rows: _Rows, size: int, origin: int, shift: int, counts: _Counts, k: int) -> int:
    """Add the rows' weights to their buckets. Returns a bit for each bucket that got any."""
    # Most rows of a security table share a value, and adding to a cell waits for the last addition to it.
    # So the rows of a large node take turns at several histograms.
    lanes, lane_size = _LANES if size >= _LANES_FROM_ROWS * k else 1, _BUCKETS * k
    histogram, cells, filled = counts.histogram, counts.cells, 0
    for i in range(size):  # apart from the additions, this loop is vectorised
        above_origin = np.uint32(np.uint32(rows.codes[i] - origin) >> np.uint32(shift & 15))
        bucket = np.uint32(0) if rows.codes[i] == MISSING else above_origin
        filled |= 1 << bucket
        cells[i] = (i & (lanes - 1)) * lane_size + bucket * k + rows.classes[i]
    for i in range(size):
        histogram[cells[i]] += rows.weights[i]
    for lane in range(1, lanes):
        other = histogram[lane * lane_size :]
        for cell in range(lane_size):
            histogram[cell] += other[cell]
            other[cell] = 0
    return filled


@step
def _sweep(filled: int, counts: _Counts, k: int, weight: int, min_weight: int) -> tuple[float, int]:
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


@step
def _narrow(codes: np.ndarray, node: _Rows, size: int, near_from: int, near_to: int, window: _Rows) -> int:
    """Copy the rows with codes in a range to `window`, and count them."""
    n_near = 0
    for i in range(size):
        window.classes[np.uint64(n_near)] = i
        n_near += np.uint64(codes[i] - near_from) <= np.uint64(near_to - near_from)
    for at in range(n_near):
        i = window.classes[at]
        window.codes[at], window.classes[at], window.weights[at] = codes[i], node.classes[i], node.weights[i]
    return n_near


@step
def _partition(
    rows: np.ndarray, codes: np.ndarray, cut: int, goes_right: bool, spare: np.ndarray
) -> tuple[int, int, int, bool]:
    """Move the left rows to the front, keeping their order.

    Returns their number, the codes next below and above the cut, and whether a cell was missing.
    """
    n_left = n_right = below = 0
    above, has_missing = MAX_BINS + 1, False
    for i in range(len(rows)):
        row, code = rows[i], np.int64(codes[i])
        is_right = (code > cut) | ((code == MISSING) & goes_right)
        rows[np.uint64(n_left)] = spare[np.uint64(n_right)] = row
        n_left += not is_right
        n_right += is_right
    for i in range(len(rows)):
        code = np.int64(codes[i])
        below = max(below, code * (code <= cut))
        above = min(above, code + (MAX_BINS + 1) * (code <= cut))
        has_missing |= code == MISSING
    for i in range(n_right):
        rows[np.uint64(n_left + i)] = spare[i]
    return n_left, below, above, has_missing


@step
def _threshold(tops: np.ndarray, below: int, above: int) -> float:
    """A value halfway across the gap between two codes."""
    if above > MAX_BINS:  # the split only sets the missing cells apart
        return np.inf
    # Where values share codes, a code's least value is known only to pass the top of the code before it.
    low, high = tops[below], tops[above if len(tops) <= MAX_BINS else above - 1]
    middle = np.float32((max(float(low), -_LARGEST_FLOAT) + min(float(high), _LARGEST_FLOAT)) / 2)
    return middle if low <= middle < high else low


@step
def _purity(total: np.ndarray, k: int) -> float:
    purity = 0.0
    for c in range(k):
        purity += float(total[c]) * float(total[c])
    return purity


@step
def _class_shares(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    mixed: np.ndarray,
    n_mixed: int,
    n_classes: int,
    shares: np.ndarray,
) -> None:
    for leaf in range(n_mixed):
        own, weight = shares[leaf * n_classes :], 0
        for c in range(n_classes):
            own[c] = 0
        for i in range(mixed[2 * leaf], mixed[2 * leaf + 1]):
            own[labels[rows[i]]] += weights[rows[i]]
            weight += weights[rows[i]]
        for c in range(n_classes):
            own[c] /= weight
