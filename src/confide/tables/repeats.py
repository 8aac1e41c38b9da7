"""Recognise a row that comes again: within a table, or in new rows after training."""

import numpy as np
import pandas as pd


def row_hashes(table: pd.DataFrame) -> np.ndarray:
    """A 64-bit number for each row, equal for equal rows, even where one table has 1 and another 1.0.

    pandas' own hash tells those apart, and takes seconds on 30,000 columns.
    """
    salts = pd.util.hash_array(np.arange(1, table.shape[1] + 1))
    is_number = np.array([dtype.kind in "biuf" for dtype in table.dtypes])
    hashes = np.zeros(len(table), dtype=np.uint64)
    numeric, step = np.flatnonzero(is_number), max(1, 1_000_000 // max(len(table), 1))
    for columns in (numeric[start : start + step] for start in range(0, len(numeric), step)):
        cells = table.iloc[:, columns].to_numpy(np.float64, na_value=np.nan).T
        bits = np.where(np.isnan(cells), np.nan, cells + 0.0).view(np.uint64)  # one NaN, and one zero
        hashes += pd.util.hash_array((bits ^ salts[columns, None]).ravel()).reshape(bits.shape).sum(axis=0)
    for column in np.flatnonzero(~is_number):
        text = pd.util.hash_pandas_object(table.iloc[:, column].astype("category"), index=False)
        hashes += pd.util.hash_array(text.to_numpy() ^ salts[column])
    return hashes


def remember_rows(hashes: np.ndarray) -> np.ndarray:
    """What a model keeps of its training rows' hashes: 32 bits of each distinct one, ascending."""
    short = np.sort(hashes.astype(np.uint32))
    return short[np.append(True, short[1:] != short[:-1])]


def are_remembered(table: pd.DataFrame, remembered: np.ndarray) -> np.ndarray:
    """Which rows were seen. Against a million rows, one new row in 4,000 passes for seen by chance."""
    short = row_hashes(table).astype(np.uint32)
    return remembered.take(np.searchsorted(remembered, short), mode="clip") == short
