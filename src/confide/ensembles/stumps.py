"""Regression stumps for LogitBoost, by weighted least squares on histograms of a table binned once."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from confide.trees.binning import Binned
from confide.trees.jit import kernel, step
from confide.trees.predicting import used_columns

# A row takes `right` if its feature is above the threshold, or is missing and missing_right is set.
STUMP = np.dtype(
    [
        ("left", "f8"),
        ("right", "f8"),
        ("gain", "f8"),
        ("feature", "u4"),
        ("threshold", "f4"),
        ("missing_right", "?"),
    ],
    align=True,
)

_CUTS = 256  # a column of up to so many values keeps every cut; any other keeps between this many and twice
_LEAST_WEIGHT = 2 * np.finfo(np.float64).eps


class Buckets(NamedTuple):
    """A table's cells as slots of one histogram, row by row. Each column's first slot is for missing cells.

    The cells in a column's fullest slot are left out, since its sum follows from the others'. In security
    data those are most cells.
    """

    slots: np.ndarray  # row r has slots[row_starts[r]:row_starts[r + 1]]
    row_starts: np.ndarray
    slot_starts: np.ndarray  # column f has the slots from slot_starts[f] up to slot_starts[f + 1]
    fullest: np.ndarray  # each column's fullest slot
    top_codes: np.ndarray  # the largest bin code in each slot


def bucket_table(table: Binned, n_rows: int) -> Buckets:
    return Buckets(
        *_bucket(table.codes, table.starts, table.stored_rows, table.zero_codes, table.top_starts, n_rows)
    )


def add_stumps(stumps: np.ndarray, X: Any, scores: np.ndarray) -> None:
    """Add each of stumps[round, output] to scores[output, row], for a float32 array or sparse matrix."""
    if (
        stumps.dtype != STUMP
        or stumps["feature"].max() >= X.shape[1]
        or scores.shape != (stumps.shape[1], X.shape[0])
    ):
        raise ValueError("The stumps do not fit the table.")
    if not sparse.issparse(X):
        _add(stumps, X, scores, 0)
        return
    narrow = stumps.copy()
    narrow["feature"], X, blocks = used_columns(X, stumps["feature"])
    for rows in blocks:
        _add(narrow, X[rows].toarray(), scores, rows.start)


@kernel
def _add(stumps: np.ndarray, X: np.ndarray, scores: np.ndarray, first_row: int) -> None:
    sums = np.empty(128)
    for top in range(0, len(X), 128):  # so many rows stay in the cache for every stump
        height = min(128, len(X) - top)
        for output in range(stumps.shape[1]):
            sums[:] = 0.0
            for stump in stumps[:, output]:
                feature, threshold = stump["feature"], stump["threshold"]
                left, right = stump["left"], stump["right"]
                if stump["missing_right"]:  # every comparison with NaN is false
                    for row in range(np.uint64(height)):
                        sums[row] += left if X[np.uint64(top) + row, feature] <= threshold else right
                else:
                    for row in range(np.uint64(height)):
                        sums[row] += right if X[np.uint64(top) + row, feature] > threshold else left
            for place in range(height):
                scores[output, first_row + top + place] += sums[place]


@kernel
def _bucket(
    codes: np.ndarray,
    starts: np.ndarray,
    stored_rows: np.ndarray,
    zero_codes: np.ndarray,
    code_starts: np.ndarray,
    n_rows: int,
) -> tuple[np.ndarray, ...]:
    n_features, is_sparse = len(starts) - 1, len(zero_codes) > 0
    counts = np.zeros(code_starts[-1], np.int64)
    slot_of_code, top_codes = np.empty(len(counts), np.uint32), np.zeros(len(counts), np.int64)
    slot_sizes = np.zeros(len(counts), np.int64)
    slot_starts, fullest = np.zeros(n_features + 1, np.int64), np.empty(n_features, np.int64)
    row_starts = np.zeros(n_rows + 2, np.int64)
    for feature in range(n_features):
        first, n_codes = code_starts[feature], code_starts[feature + 1] - code_starts[feature]
        for cell in range(starts[feature], starts[feature + 1]):
            counts[first + codes[cell]] += 1
        if is_sparse:
            counts[first + zero_codes[feature]] += n_rows - (starts[feature + 1] - starts[feature])
        slot = best = slot_starts[feature]
        share = 0.0
        for code in range(n_codes):
            # Half by rows and half by distinct values, so that a thin tail of rare attacks gets cuts too.
            own = (counts[first + code] / n_rows + 1 / max(n_codes - 1, 1)) / 2
            if code == 1 or (code > 1 and share + own > 1 / _CUTS):
                slot, share = slot + 1, 0.0
            share += own
            slot_of_code[first + code], top_codes[slot] = slot, code
            slot_sizes[slot] += counts[first + code]
            if slot_sizes[slot] > slot_sizes[best]:
                best = slot
        slot_starts[feature + 1] = slot + 1
        fullest[feature] = slot_of_code[first + zero_codes[feature]] if is_sparse else best

    # A counting sort by row: the first pass counts each row's cells, and the second places them.
    slots = np.empty(0, np.uint32)
    for placing in (False, True):
        for feature in range(n_features):
            for cell in range(starts[feature], starts[feature + 1]):
                own_slot = slot_of_code[code_starts[feature] + codes[cell]]
                if own_slot != fullest[feature]:
                    row = np.int64(stored_rows[cell]) if is_sparse else cell - starts[feature]
                    if placing:
                        slots[row_starts[row + 1]] = own_slot
                    row_starts[row + 2 - placing] += 1
        if not placing:
            for row in range(n_rows):
                row_starts[row + 2] += row_starts[row + 1]
            slots = np.empty(row_starts[-1], np.uint32)
    return slots, row_starts[:-1], slot_starts, fullest, top_codes[: slot_starts[-1]]


@kernel
def boost_round(
    table: Binned,
    buckets: Buckets,
    classes: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    proba: np.ndarray,
    max_response: float,
    trim: float,
    rate: float,
    stumps: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Given proba[class, row], fit a stump for each of `classes` and add it to scores[class, row]."""
    n_rows = len(labels)
    # A weight and its weighted response always move together, so they are the two halves of a complex number.
    pairs, histogram = np.empty(n_rows, np.complex128), np.empty(buckets.slot_starts[-1], np.complex128)
    goes_right = np.empty(n_rows, np.bool_)
    for output in range(len(classes)):
        target = classes[output]
        mean_weight = _respond(proba[target], labels, target, row_weights, max_response, pairs)
        total = _fill(buckets, pairs, row_weights, trim * mean_weight, histogram)
        feature, slot, missing_right = _best_cut(buckets, histogram, total)
        code = buckets.top_codes[slot]
        _route(table, feature, code, missing_right, goes_right)
        left, right = _side_sums(pairs, goes_right)

        stump = stumps[output]
        has_missing = table.tops[table.top_starts[feature]] != 0
        stump["missing_right"] = missing_right if has_missing else right.real > left.real
        stump["feature"], stump["threshold"] = feature, _threshold(table, feature, code)
        mean = (left.imag + right.imag) / (left.real + right.real)
        left_mean = left.imag / left.real if left.real > 0 else mean
        right_mean = right.imag / right.real if right.real > 0 else mean
        stump["gain"] = left.real * (left_mean - mean) ** 2 + right.real * (right_mean - mean) ** 2
        stump["left"], stump["right"] = values = rate * left_mean, rate * right_mean
        for row in range(n_rows):
            scores[target, row] += values[1] if goes_right[row] else values[0]


@step
def _respond(
    proba: np.ndarray,
    labels: np.ndarray,
    target: int,
    row_weights: np.ndarray,
    max_response: float,
    pairs: np.ndarray,
) -> float:
    """Set each row's Newton weight p(1 - p) and response (y - p) / (p(1 - p)), and give the mean weight."""
    total = mass = 0.0
    for row in range(len(labels)):
        p, is_target = proba[row], labels[row] == target
        response = min(1 / (p if is_target else 1 - p), max_response)
        weight = max(p * (1 - p), _LEAST_WEIGHT) * row_weights[row]
        pairs[row] = complex(weight, weight * (response if is_target else -response))
        total, mass = total + weight, mass + row_weights[row]
    return total / mass


@step
def _fill(
    buckets: Buckets, pairs: np.ndarray, row_weights: np.ndarray, least_weight: float, histogram: np.ndarray
) -> complex:
    slots, row_starts = buckets.slots, buckets.row_starts
    for slot in range(len(histogram)):
        histogram[slot] = 0
    total = 0j
    for row in range(len(pairs)):
        pair = pairs[row]
        if pair.real >= least_weight * row_weights[row]:
            total += pair
            for cell in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
                histogram[slots[cell]] += pair
    return total


@step
def _best_cut(buckets: Buckets, histogram: np.ndarray, total: complex) -> tuple[int, int, bool]:
    """The feature, the last slot on the left, and the side of missing cells, with the least squared error."""
    best, best_gain = (0, 0, False), 0.0
    least = 1e-10 * total.real  # a lighter side is only the rounding left by a subtraction
    for feature in range(len(buckets.fullest)):
        first, last = buckets.slot_starts[feature], buckets.slot_starts[feature + 1]
        rest = total
        for slot in range(np.uint64(first), np.uint64(last)):
            rest -= histogram[slot]
        histogram[buckets.fullest[feature]] = rest
        for missing_right in range(1 + (histogram[first].real > least)):
            left = 0j if missing_right else histogram[first]
            for slot in range(np.uint64(first + 1), np.uint64(last)):
                left += histogram[slot]
                # The fall in error is excess^2 / (left weight * right weight), up to a constant factor.
                excess, right_weight = left.imag * total.real - total.imag * left.real, total.real - left.real
                if (
                    excess * excess > best_gain * left.real * right_weight
                    and min(left.real, right_weight) > least
                ):
                    # The margin gives a tie to the first cut, whatever the rounding.
                    best_gain = excess * excess / (left.real * right_weight) * (1 + 1e-9)
                    best = feature, int(np.int64(slot)), missing_right == 1
    return best


@step
def _route(table: Binned, feature: int, top_code: int, missing_right: bool, goes_right: np.ndarray) -> None:
    first, last, is_sparse = table.starts[feature], table.starts[feature + 1], len(table.zero_codes) > 0
    codes = table.codes[first:last]
    if is_sparse:
        for row in range(len(goes_right)):
            goes_right[row] = table.zero_codes[feature] > top_code
    for cell in range(len(codes)):
        place = np.uint64(table.stored_rows[first + cell] if is_sparse else cell)
        goes_right[place] = (codes[cell] > top_code) | (missing_right & (codes[cell] == 0))


@step
def _side_sums(pairs: np.ndarray, goes_right: np.ndarray) -> tuple[complex, complex]:
    left = right = 0j
    for row in range(len(pairs)):
        share, pair = np.float64(goes_right[row]), pairs[row]
        left += complex(pair.real * (1 - share), pair.imag * (1 - share))
        right += complex(pair.real * share, pair.imag * share)
    return left, right


@step
def _threshold(table: Binned, feature: int, top_code: int) -> float:
    """Midway between the last value on the left and the first on the right, if float32 can say that."""
    place = table.top_starts[feature] + top_code
    if top_code == 0 or place + 1 == table.top_starts[feature + 1]:
        return np.inf
    low, high = table.tops[place], table.tops[place + 1]
    middle = np.float32(np.float64(low) / 2 + np.float64(high) / 2)
    return float(middle if low <= middle < high else low)
