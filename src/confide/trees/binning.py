"""Stage 1: replace each value by its rank among its column's distinct values.

Ranks keep every cut that the data allow. The grower groups them into a few buckets anew at each node.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from confide.support.threads import row_blocks, thread_map
from confide.trees.intrinsics import TILE, copy_columns
from confide.trees.jit import kernel, lean_kernel

MISSING = 0
MAX_BINS = 65_535
_AS_THEY_ARE = np.empty(0, np.uint32)


class Binned(NamedTuple):
    """A table of bin codes, column by column. Code 0 is a missing cell; the others rise with the value."""

    codes: np.ndarray  # column f is codes[starts[f]:starts[f + 1]]
    starts: np.ndarray
    stored_rows: np.ndarray  # of a sparse table, the row of each code; of a dense one, empty
    zero_codes: np.ndarray  # of a sparse table, each column's code for the rows that it does not store
    tops: np.ndarray  # the largest value with code c in column f is tops[top_starts[f] + c]
    top_starts: np.ndarray

    def varying_features(self) -> np.ndarray:
        """The columns that may hold more than one code."""
        has_missing = self.tops[self.top_starts[:-1]] != 0
        return np.flatnonzero(np.diff(self.top_starts) - 1 + has_missing > 1).astype(np.uint32)


def bin_table(X: Any, threads: int = 1, order: np.ndarray = _AS_THEY_ARE) -> Binned:
    """Bin a C-ordered float32 array or a sparse matrix. Given an `order`, row i is `X[order[i]]`."""
    n_rows, n_features = X.shape
    if is_sparse := sparse.issparse(X):
        X, order = (X.tocsr()[order] if len(order) else X).tocsc(), _AS_THEY_ARE
        X.sum_duplicates()
        starts, stored_rows = X.indptr.astype(np.int64), X.indices.astype(np.uint32)
    else:
        starts, stored_rows = np.arange(n_features + 1) * n_rows, np.empty(0, np.uint32)
    codes = np.empty(starts[-1], np.uint16)
    zero_codes = np.zeros(n_features if is_sparse else 0, np.uint16)
    # Many short columns go in one pass, so that a wide table pays little for Python.
    width = TILE * max(1, 6_000 * n_features // max(len(codes), 1))

    def bin_columns(block: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        passes, values = (
            [],
            np.empty(0 if is_sparse else (min(width, n_features) + TILE) * n_rows, np.float32),
        )
        for first in range(block.start, block.stop, width):
            last = min(first + width, block.stop)
            cells = slice(starts[first], starts[last])
            if is_sparse:
                values = X.data[cells]
            else:
                _copy_columns(X.reshape(-1), n_rows, first, last - first, values)
            bounds = starts[first : last + 1] - starts[first]
            passes.append(
                _bin_pass(values[: bounds[-1]], bounds, order, codes[cells], zero_codes[first:last])
            )
        return passes

    blocks = row_blocks(
        n_features, threads if len(codes) > 20_000 else 1, least=min(TILE, n_features // threads)
    )
    passes = [one for block in thread_map(bin_columns, blocks, threads) for one in block]
    tops, sizes = (np.concatenate(parts) for parts in zip(*passes, strict=True))
    return Binned(codes, starts, stored_rows, zero_codes, tops, np.concatenate(([0], np.cumsum(sizes))))


def _bin_pass(
    values: np.ndarray, bounds: np.ndarray, order: np.ndarray, codes: np.ndarray, zero_codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Only distinct values are sorted, and by NumPy, whose sort is several times faster than Numba's."""
    ids, keys, key_bounds = _find_distinct(values.view(np.uint32), bounds, len(zero_codes) > 0)
    for first, last in zip(key_bounds[:-1].tolist(), key_bounds[1:].tolist(), strict=True):
        keys[first:last].sort()
    tops, sizes = _rank(ids, bounds, order, keys, key_bounds, codes, zero_codes)
    return tops.view(np.float32), sizes


@lean_kernel
def _copy_columns(cells: np.ndarray, n_rows: int, first: int, width: int, columns: np.ndarray) -> None:
    for done in range(0, width, TILE):
        copy_columns(cells, n_rows, first + done, columns[done * n_rows :], n_rows)


_SIGN = 0x8000_0000
_INFINITY = 0x7F80_0000
_LOW_HALF = 0xFFFF_FFFF


@kernel
def _find_distinct(bits: np.ndarray, bounds: np.ndarray, add_zero: bool) -> tuple[np.ndarray, ...]:
    """Number each column's distinct values as they come, through a hash table.

    Returns each cell's number, and for each distinct value a key that sorts as the value does, with NaN
    first, and has the number in its low half. With `add_zero`, number 0 is the value zero.
    """
    n_columns = len(bounds) - 1
    ids = np.empty(len(bits), np.uint32)
    keys = np.empty(len(bits) + n_columns, np.uint64)
    key_bounds = np.empty(n_columns + 1, np.int64)
    longest = 1
    for column in range(n_columns):
        longest = max(longest, bounds[column + 1] - bounds[column] + 1)
    size_bits = 2
    while 1 << size_bits < 3 * longest:
        size_bits += 1
    table = np.zeros(1 << size_bits, np.uint32)  # a position in `keys`, plus 1; earlier columns' are stale
    count = 0
    for column in range(n_columns):
        first = key_bounds[column] = count
        for cell in range(bounds[column] - add_zero, bounds[column + 1]):
            raw = np.int64(bits[np.uint64(cell)]) if cell >= bounds[column] else 0
            size = raw & (_SIGN - 1)
            order = 0 if size > _INFINITY else (_SIGN - size if raw & _SIGN else _SIGN + size)
            slot = (np.uint64(order) * np.uint64(0x9E37_79B9_7F4A_7C15)) >> np.uint64(64 - size_bits)
            while True:
                position = np.int64(table[slot]) - 1
                if position < first:
                    position = count
                    keys[count] = (order << 32) | (count - first)
                    count += 1
                    table[slot] = count
                    break
                if keys[np.uint64(position)] >> np.uint64(32) == np.uint64(order):
                    break
                slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
            if cell >= bounds[column]:
                ids[np.uint64(cell)] = position - first
    key_bounds[n_columns] = count
    return ids, keys, key_bounds


@kernel
def _rank(
    ids: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    key_bounds: np.ndarray,
    codes: np.ndarray,
    zero_codes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `codes` from the sorted keys. Returns the bits of each column's tops, and how many it has.

    The top of code 0 has no use as a value, and is non-zero where the column has a missing cell.
    """
    n_columns = len(bounds) - 1
    tops = np.empty(key_bounds[n_columns] + n_columns, np.uint32)
    sizes = np.empty(n_columns, np.int64)
    code_of_id = np.empty(key_bounds[n_columns], np.uint16)
    filled = 0
    for column in range(n_columns):
        first, last = key_bounds[column], key_bounds[column + 1]
        tops[filled] = 0
        if keys[first] >> np.uint64(32) == 0:
            code_of_id[keys[first] & np.uint64(_LOW_HALF)] = MISSING
            tops[filled] = _INFINITY
            first += 1
        n_values = last - first
        for rank in range(n_values):
            code = 1 + (rank if n_values <= MAX_BINS else rank * MAX_BINS // n_values)
            code_of_id[keys[first + rank] & np.uint64(_LOW_HALF)] = code
            signed = np.int64(keys[first + rank] >> np.uint64(32)) - _SIGN
            tops[filled + code] = signed if signed >= 0 else _SIGN - signed
        sizes[column] = 1 + min(n_values, MAX_BINS)
        filled += sizes[column]
        own_ids, own_codes = ids[bounds[column] : bounds[column + 1]], codes[bounds[column] :]
        for row in range(len(own_ids)):
            own_codes[row] = code_of_id[own_ids[order[row] if len(order) else np.uint32(row)]]
        if len(zero_codes):
            zero_codes[column] = code_of_id[0]
    return tops[:filled].copy(), sizes
