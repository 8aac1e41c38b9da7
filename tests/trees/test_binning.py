import numpy as np
import pytest
from scipy import sparse

from confide.trees.binning import MAX_BINS, bin_table

ODD = np.array([np.nan, -np.inf, np.inf, 0.0, -0.0, 1e-45, -3e38, 1.5, -1.5], np.float32)


def naive_codes(column):
    values = np.unique(column[~np.isnan(column)])
    return np.where(np.isnan(column), 0, np.searchsorted(values, column) + 1), values


@pytest.mark.parametrize(("shape", "threads"), [((1, 1), 1), ((700, 19), 1), ((9000, 19), 3), ((6, 9000), 2)])
def test_codes_are_ranks(shape, threads):
    rng = np.random.default_rng(0)
    X = np.where(rng.random(shape) < 0.3, rng.choice(ODD, shape), rng.normal(size=shape).round(2)).astype("f")
    table = bin_table(X, threads)
    for f in range(0, shape[1], 1 + shape[1] // 50):
        codes, values = naive_codes(X[:, f])
        np.testing.assert_array_equal(table.codes[table.starts[f] : table.starts[f + 1]], codes)
        np.testing.assert_array_equal(table.tops[table.top_starts[f] + 1 : table.top_starts[f + 1]], values)


def test_sparse_codes_rank_the_unstored_zeros_too():
    X = np.array([[0, 3, 0], [-2, 4, 0], [5, 1, 0], [0, np.nan, 0]], np.float32)
    table = bin_table(sparse.csr_array(X))
    assert table.zero_codes.tolist() == [2, 1, 1]
    assert table.codes.tolist() == [1, 3, 3, 4, 2, 0]
    assert table.varying_features().tolist() == [0, 1]


def test_a_column_with_too_many_values_shares_codes_in_order():
    values = np.random.default_rng(0).permutation(150_000).astype(np.float32)
    table = bin_table(values[:, None])
    assert (table.codes.min(), table.codes.max()) == (1, MAX_BINS)
    assert (values <= table.tops[table.codes]).all()
    assert (values > table.tops[table.codes - 1])[table.codes > 1].all()


def test_only_columns_that_can_split_vary():
    X = np.array([[1, 1, np.nan, 1], [1, 2, np.nan, np.nan]], np.float32)
    assert bin_table(X).varying_features().tolist() == [1, 3]
