"""Stage 2: find a node's best split, by Gini impurity.

A feature's codes are spread over 63 buckets between the node's own least and largest code, so the buckets
grow finer as the node shrinks. The winning feature's cut is then sharpened by spreading out the two
buckets beside it. Weights are integers, which add exactly and fast.
"""

from typing import NamedTuple

import numpy as np

from confide.trees.binning import MAX_BINS, MISSING, Binned
from confide.trees.intrinsics import choose, leading_zeros, next_random, trailing_zeros
from confide.trees.jit import step

_BUCKETS = 64  # one bit each in an integer; bucket 0 holds the missing cells
_PROBE_ROWS_PER_CLASS, _FINALISTS = 512, 4
_LANES, _LANES_FROM_ROWS = 4, 100


class Limits(NamedTuple):
    """Where a tree stops growing, and how many features a split looks at."""

    max_features: int
    max_depth: int
    min_leaf_weight: int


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


class Workspace(NamedTuple):
    """Scratch space for growing one tree."""

    node: Rows
    window: Rows  # some of the node's rows: a probe, or those near a cut
    best_codes: np.ndarray  # the node's codes of the best feature so far
    counts: Counts
    class_ends: np.ndarray  # where each class's rows end in the node
    probe_rows: np.ndarray
    finalist_scores: np.ndarray
    stack: np.ndarray  # five numbers for each node that waits


def workspace_buffers(n_rows: int, n_classes: int) -> tuple[np.ndarray, ...]:
    """The memory that `new_workspace` divides. Kernels that allocate nothing compile much faster."""
    longs = np.empty(7 * n_rows + 5 + (4 + _LANES * _BUCKETS) * n_classes, np.int64)
    longs[7 * n_rows :] = 0
    return (
        np.empty(3 * n_rows, np.uint16),
        np.empty(4 * n_rows + n_classes, np.uint32),
        longs,
        np.empty(_FINALISTS + 1),
    )


@step
def new_workspace(buffers: tuple[np.ndarray, ...], n: int, k: int) -> Workspace:
    """Divide the buffers for `n` rows and `k` classes. A part runs on to the buffer's end."""
    shorts, words, longs, scores = buffers
    by_class = longs[7 * n + 5 :]
    return Workspace(
        Rows(shorts, words, longs),
        Rows(shorts[n:], words[n:], longs[n:]),
        shorts[2 * n :],
        Counts(
            by_class, by_class[k:], by_class[2 * k :], by_class[3 * k :], by_class[4 * k :], words[2 * n :]
        ),
        words[3 * n :],
        words[3 * n + k :],
        scores,
        longs[2 * n :],
    )


@step
def best_split(
    table: Binned,
    rows: np.ndarray,
    features: np.ndarray,
    n_constant: int,
    work: Workspace,
    k: int,
    weight: int,
    limits: Limits,
    random: np.uint64,
) -> tuple[int, float, int, bool, int, np.uint64]:
    """Try random features until `max_features` of them have varied. The winner's codes go to `best_codes`.

    A feature found constant joins the first `n_constant` of `features`, which the node's subtree skips.
    A large node with many features screens them on a probe of its rows, and tries the finalists on all.
    """
    size, node, window, best_codes, counts = len(rows), work.node, work.window, work.best_codes, work.counts
    best_feature, best_score, best_cut, best_goes_right, best_from, best_to = 0, -1.0, 0, False, 0, 0
    for c in range(k):
        counts.before[c] = 0
    wanted = min(limits.max_features, len(features) - n_constant)
    screens = wanted > 2 * _FINALISTS and size >= 2 * _PROBE_ROWS_PER_CLASS * k
    seen, seen_rows = (window, work.probe_rows[: _thin(rows, work, k)]) if screens else (node, rows)
    drawn, n_varied, n_finalists = n_constant, 0, 0
    while True:
        if drawn == len(features) or (n_varied >= wanted and (screens or best_score >= 0)):
            if not screens:
                break
            n_finalists = min(n_varied, _FINALISTS)
            wanted = n_finalists or wanted
            screens, seen, seen_rows, drawn, n_varied = False, node, rows, n_constant, 0
        pick = drawn
        if n_varied >= n_finalists:
            random = next_random(random)
            pick += np.int64(((random >> np.uint64(32)) * np.uint64(len(features) - drawn)) >> np.uint64(32))
        feature = features[pick]
        features[pick], features[drawn] = features[drawn], feature
        drawn += 1
        _gather(table, feature, seen_rows, seen.codes)
        low, high, has_missing = _code_range(seen.codes, len(seen_rows))
        if low > high or (low == high and not has_missing):
            if not screens:
                features[drawn - 1], features[n_constant] = features[n_constant], feature
                n_constant += 1
            continue
        score, cut, goes_right, near_from, near_to = _best_cut(
            seen, len(seen_rows), low, high, counts, k, weight, limits.min_leaf_weight, best_score
        )
        n_varied += 1
        if screens:
            _shortlist(features[n_constant:drawn], score, work.finalist_scores, n_varied - 1)
            continue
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
def _thin(rows: np.ndarray, work: Workspace, k: int) -> int:
    """Put some rows of each class in the window, with the weight of those passed over. Counts them."""
    node, probe, n_kept, start = work.node, work.window, 0, 0
    for c in range(k):
        stop, total = int(np.int64(work.class_ends[c])), int(work.counts.total[c])
        due, left, i = max(total // _PROBE_ROWS_PER_CLASS, 1), total, start
        while i < stop:
            if total == stop - start:  # every row weighs 1
                carried, i = due, i + due
            else:
                carried = 0
                while carried < due and i < stop:
                    carried, i = carried + node.weights[i], i + 1
            work.probe_rows[n_kept], probe.classes[n_kept] = rows[min(i, stop) - 1], c
            probe.weights[n_kept] = min(carried, left)
            n_kept, left = n_kept + 1, left - carried
        start = stop
    return n_kept


@step
def _shortlist(drawn: np.ndarray, score: float, scores: np.ndarray, n_scored: int) -> None:
    """Keep the best features at the front of `drawn`, best first. Its last one has just got `score`."""
    at, place = len(drawn) - 1, min(n_scored, _FINALISTS)
    drawn[at], drawn[place] = drawn[place], drawn[at]
    while place > 0 and scores[place - 1] < score:
        drawn[place], drawn[place - 1], scores[place] = drawn[place - 1], drawn[place], scores[place - 1]
        place -= 1
    scores[place] = score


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
        at = last_up_to(longer, shorter[i])
        if longer[at] == shorter[i]:
            out[at if few_stored else i] = codes[i if few_stored else at]


@step
def last_up_to(ascending: np.ndarray, bound: int) -> int:
    """The position of the last value that does not pass `bound`, or 0 if all do."""
    at, width = 0, len(ascending)
    while width > 1:
        half = width >> 1
        at += choose(ascending[np.uint64(at + half)] <= bound, half, 0)
        width -= half
    return at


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


@step
def _narrow(codes: np.ndarray, node: Rows, size: int, near_from: int, near_to: int, window: Rows) -> int:
    """Copy the rows with codes in a range to `window`, and count them."""
    n_near = 0
    for i in range(size):
        window.classes[np.uint64(n_near)] = i
        n_near += np.uint64(codes[i] - near_from) <= np.uint64(near_to - near_from)
    for at in range(n_near):
        i = window.classes[at]
        window.codes[at], window.classes[at], window.weights[at] = codes[i], node.classes[i], node.weights[i]
    return n_near
