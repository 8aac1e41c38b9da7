"""Stage 2: find a node's best split: which features to try, on which rows, and the winner's exact cut."""

from typing import NamedTuple

import numpy as np

from confide.trees.binning import MAX_BINS, Binned
from confide.trees.cutting import HISTOGRAM_CELLS, Counts, Rows, best_cut_of, code_range
from confide.trees.intrinsics import LANES, choose, lanes_within, next_random, trailing_zeros
from confide.trees.jit import step

_PROBE_ROWS_PER_CLASS, _FINALISTS = 256, 4
# In a smaller node, screening saves little time, and costs accuracy on a rare class among noise.
_SCREEN_FROM_ROWS, _SCREEN_FROM_CELLS = 1024, 32_768
_CLOSE = 0.8  # a finalist gains at least this share of what the best does on the probe


class Limits(NamedTuple):
    """Where a tree stops growing, and how many features a split looks at."""

    max_features: int
    max_depth: int
    min_leaf_weight: int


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
    longs = np.empty(7 * n_rows + 5 + (4 + HISTOGRAM_CELLS) * n_classes, np.int64)
    longs[7 * n_rows :] = 0
    return (
        np.empty(3 * n_rows + LANES, np.uint16),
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
    A large node screens them on a probe of its rows, and tries the finalists on all.
    """
    size, node, window, best_codes, counts = len(rows), work.node, work.window, work.best_codes, work.counts
    best_feature, best_score, best_cut, best_goes_right, best_from, best_to = 0, -1.0, 0, False, 0, 0
    for c in range(k):
        counts.before[c] = 0
    wanted = min(limits.max_features, len(features) - n_constant)
    is_large = wanted > 2 and size >= _SCREEN_FROM_ROWS and wanted * size >= _SCREEN_FROM_CELLS
    n_probed = _thin(rows, work, k) if is_large else size
    # Screening pays if probing every feature and trying two costs less than trying them all.
    screens = wanted * n_probed + 2 * size < wanted * size
    seen, seen_rows = (window, work.probe_rows[:n_probed]) if screens else (node, rows)
    drawn, n_varied, n_finalists = n_constant, 0, 0
    while True:
        if drawn == len(features) or (n_varied >= wanted and (screens or best_score >= 0)):
            if not screens:
                break
            n_finalists = _count_close(
                work.finalist_scores, min(n_varied, _FINALISTS), purity(counts.total, k) / weight
            )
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
        low, high, has_missing = code_range(seen.codes, len(seen_rows))
        if low > high or (low == high and not has_missing):
            if not screens:
                features[drawn - 1], features[n_constant] = features[n_constant], feature
                n_constant += 1
            continue
        score, cut, goes_right, near_from, near_to = best_cut_of(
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

    # The cut is sharpened by spreading out the two buckets beside it, again and again.
    span = MAX_BINS + 1
    while 0 < best_to - best_from < span // 2:
        span = best_to - best_from
        for c in range(k):
            counts.before[c] = counts.passed[c]
        n_near = _narrow(best_codes, node, size, best_from, best_to, window)
        if n_near <= 2:
            break
        low, high, _ = code_range(window.codes, n_near)
        score, cut, _, best_from, best_to = best_cut_of(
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
def _count_close(scores: np.ndarray, count: int, unsplit: float) -> int:
    """How many of the first `count` scores, which fall, gain nearly as much as the best."""
    while count > 1 and scores[count - 1] - unsplit < _CLOSE * (scores[0] - unsplit):
        count -= 1
    return count


@step
def purity(total: np.ndarray, k: int) -> float:
    squares = 0.0
    for c in range(k):
        squares += float(total[c]) * float(total[c])
    return squares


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
def _narrow(codes: np.ndarray, node: Rows, size: int, near_from: int, near_to: int, window: Rows) -> int:
    """Copy the rows with codes in a range to `window`, and count them."""
    n_near = 0
    for start in range(0, size, LANES):
        near, _ = lanes_within(codes, start, size, near_from, near_to)
        while near:
            i, at = np.uint64(start + trailing_zeros(near)), np.uint64(n_near)
            window.codes[at], window.classes[at], window.weights[at] = (
                codes[i],
                node.classes[i],
                node.weights[i],
            )
            near, n_near = near & (near - np.uint64(1)), n_near + 1
    return n_near
