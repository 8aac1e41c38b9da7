"""Stage 2: grow one classification tree on binned rows, by Gini impurity.

At a node, a feature's codes are spread over 63 buckets between the node's own least and largest code, so
the buckets grow finer as the node shrinks. The winning feature's cut is then sharpened by spreading out
the two buckets beside it. Weights are integers, which add exactly and fast.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from confide.trees.binning import MAX_BINS, MISSING, Binned
from confide.trees.jit import kernel, step

_BUCKETS = 64  # one bit each in an integer; bucket 0 holds the missing cells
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
    left: np.ndarray
    histogram: np.ndarray  # by bucket, then class; all zero between searches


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
    feature, threshold = np.empty(n, np.uint32), np.empty(n, np.float32)
    missing_right, gain = np.empty(n, np.uint8), np.empty(n, np.float64)
    children = np.empty(2 * n + 1, np.int32)  # the last place takes the root, which is nobody's child
    node = _Rows(np.empty(n, np.uint16), np.empty(n, np.uint32), np.empty(n, np.int64))
    window = _Rows(np.empty(n, np.uint16), np.empty(n, np.uint32), np.empty(n, np.int64))
    counts = _Counts(
        np.zeros(n_classes, np.int64),
        np.zeros(n_classes, np.int64),
        np.zeros(n_classes, np.int64),
        np.zeros(_BUCKETS * n_classes, np.int64),
    )
    spare_codes, number_of_class = np.empty(n, np.uint16), np.zeros(n_classes, np.uint32)
    present = np.empty(n_classes, np.uint32)
    stack, mixed = np.empty(5 * (n + 1), np.int64), np.empty(2 * n, np.int64)
    n_nodes = n_mixed = 0
    random = np.uint64(seed)

    top = _push(stack, 0, 0, n, 2 * n, 0, 0)
    while top:
        top -= 5
        start, stop, slot = stack[top], stack[top + 1], stack[top + 2]
        depth, n_constant = stack[top + 3], stack[top + 4]
        here = rows[start:stop]
        size = stop - start
        k, weight = _count_classes(here, labels, weights, node, counts.total, present, number_of_class)
        if k == 1:
            children[slot] = ~np.int64(present[0])
            continue
        score = -1.0
        if depth < limits.max_depth and weight >= 2 * limits.min_leaf_weight:
            split, score, cut, goes_right, n_constant, random = _best_split(
                table,
                here,
                features,
                n_constant,
                node,
                window,
                spare_codes,
                counts,
                k,
                weight,
                limits,
                random,
            )
        if score < 0:
            children[slot] = ~(n_classes + n_mixed)
            mixed[2 * n_mixed], mixed[2 * n_mixed + 1] = start, stop
            n_mixed += 1
            continue
        n_left, below, above, has_missing = _partition(here, spare_codes, cut, goes_right, window.classes)
        children[slot] = n_nodes
        feature[n_nodes] = split
        tops = table.tops[table.top_starts[split] : table.top_starts[split + 1]]
        threshold[n_nodes] = _threshold(tops, below, above)
        # Where training saw no missing cell, one follows the crowd.
        missing_right[n_nodes] = goes_right if has_missing else 2 * n_left < size
        gain[n_nodes] = max(score - _purity(counts.total, k) / weight, 0.0)
        top = _push(stack, top, start + n_left, stop, 2 * n_nodes + 1, depth + 1, n_constant)
        top = _push(stack, top, start, start + n_left, 2 * n_nodes, depth + 1, n_constant)
        n_nodes += 1

    if n_nodes == 0:  # a lone leaf hangs on both sides of a node, so that every tree has a root
        feature[0], threshold[0], missing_right[0], gain[0] = 0, np.inf, 0, 0.0
        children[0] = children[1] = children[2 * n]
        n_nodes = 1
    shares = np.zeros(n_mixed * n_classes, np.float64)
    for leaf in range(n_mixed):
        _class_shares(rows[mixed[2 * leaf] : mixed[2 * leaf + 1]], labels, weights, shares, leaf, n_classes)
    return (
        feature[:n_nodes].copy(),
        threshold[:n_nodes].copy(),
        missing_right[:n_nodes].copy(),
        children[: 2 * n_nodes].copy(),
        shares,
        gain[:n_nodes].copy(),
    )


@step
def _push(stack: np.ndarray, top: int, start: int, stop: int, slot: int, depth: int, n_constant: int) -> int:
    stack[top], stack[top + 1], stack[top + 2] = start, stop, slot
    stack[top + 3], stack[top + 4] = depth, n_constant
    return top + 5


@step
def _count_classes(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    node: _Rows,
    total: np.ndarray,
    present: np.ndarray,
    number_of_class: np.ndarray,
) -> tuple[int, int]:
    """Fill the node's classes and weights. Returns how many classes it holds, and its weight."""
    k = weight = 0
    for i in range(len(rows)):
        label = labels[rows[i]]
        number = number_of_class[label]
        if number >= k or present[number] != label:  # left over from another node
            number = number_of_class[label] = np.uint32(k)
            present[k], total[k] = label, 0
            k += 1
        node.classes[i], node.weights[i] = number, weights[rows[i]]
        total[number] += node.weights[i]
        weight += node.weights[i]
    return k, weight


@step
def _best_split(
    table: Binned,
    rows: np.ndarray,
    features: np.ndarray,
    n_constant: int,
    node: _Rows,
    window: _Rows,
    best_codes: np.ndarray,
    counts: _Counts,
    k: int,
    weight: int,
    limits: Limits,
    random: np.uint64,
) -> tuple[int, float, int, bool, int, np.uint64]:
    """Try random features until `max_features` of them have varied. The winner's codes go to `best_codes`.

    A feature found constant joins the first `n_constant` of `features`, which the node's subtree skips.
    """
    size = len(rows)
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
            node, size, low, high, counts, k, weight, limits.min_leaf_weight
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
        n_near = _narrow(
            best_codes, node, size, best_from, best_to, best_goes_right, window, counts.before, k
        )
        if n_near <= 2:
            break
        low, high, _ = _code_range(window.codes, n_near)
        score, cut, _, best_from, best_to = _best_cut(
            window, n_near, low, high, counts, k, weight, limits.min_leaf_weight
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
            at += half if longer[at + half] <= shorter[i] else 0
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
    rows: _Rows, size: int, low: int, high: int, counts: _Counts, k: int, weight: int, min_weight: int
) -> tuple[float, int, bool, int, int]:
    """Find the best cut between buckets; its score is negative if none is allowed.

    Returns the score, the largest code that goes left, whether missing cells go right, and the range of
    codes in which a finer cut may lie (empty if the buckets were single codes).
    """
    shift = max(0, 58 - leading_zeros(high - low))
    shift += (high - low) >> shift == _BUCKETS - 1
    origin = low - (1 << shift)
    histogram, left, total = counts.histogram, counts.left, counts.total
    filled = 0
    for i in range(size):
        bucket = (rows.codes[i] - origin) >> shift if rows.codes[i] != MISSING else 0
        filled |= 1 << bucket
        histogram[np.uint64(bucket * k + rows.classes[i])] += rows.weights[i]

    best_score, best_bucket, best_goes_right = -1.0, 0, False
    for goes_right in range(filled & 1, -1, -1):
        left_weight = 0
        for c in range(k):
            left[c] = counts.before[c] + (0 if goes_right else histogram[c])
            left_weight += left[c]
        rest = filled & ~1
        while rest:
            bucket = trailing_zeros(rest)
            rest &= rest - 1
            left_purity = right_purity = 0.0
            for c in range(k):
                cell = np.uint64(bucket * k + c)
                left[c] += histogram[cell]
                left_weight += histogram[cell]
                histogram[cell] *= goes_right  # the last sweep clears up
                left_purity += float(left[c]) * float(left[c])
                right_purity += float(total[c] - left[c]) * float(total[c] - left[c])
            right_weight = weight - left_weight
            score = left_purity / left_weight + right_purity / right_weight
            if (min(left_weight, right_weight) >= min_weight) & (score > best_score):
                best_score, best_bucket, best_goes_right = score, bucket, goes_right == 1
    for c in range(k):
        histogram[c] = 0

    near_from = origin + (best_bucket << shift)
    cut = near_from + (1 << shift) - 1
    later = filled & (-2 << best_bucket)
    near_to = origin + ((trailing_zeros(later) + 1) << shift) - 1 if later else cut
    return best_score, cut, best_goes_right, near_from, near_to if shift else near_from


@step
def _narrow(
    codes: np.ndarray,
    node: _Rows,
    size: int,
    near_from: int,
    near_to: int,
    goes_right: bool,
    window: _Rows,
    before: np.ndarray,
    k: int,
) -> int:
    """Copy the rows with codes in a range to `window`, and count those left of it in `before`."""
    for c in range(k):
        before[c] = 0
    n_near = 0
    for i in range(size):
        code = codes[i]
        is_left = (code < near_from) & ((code != MISSING) | (not goes_right))
        before[node.classes[i]] += node.weights[i] * is_left
        at = np.uint64(n_near)
        window.codes[at], window.classes[at], window.weights[at] = code, node.classes[i], node.weights[i]
        n_near += (code >= near_from) & (code <= near_to)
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
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, shares: np.ndarray, leaf: int, n_classes: int
) -> None:
    weight = 0
    for i in range(len(rows)):
        shares[leaf * n_classes + labels[rows[i]]] += weights[rows[i]]
        weight += weights[rows[i]]
    for c in range(n_classes):
        shares[leaf * n_classes + c] /= weight
