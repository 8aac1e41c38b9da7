import numpy as np
import pytest
from scipy import sparse

from confide import DecisionTree
from confide.trees.predicting import find_leaves


def purity(y, weights, goes_left):
    sides = [np.bincount(y[side], weights[side]) for side in (goes_left, ~goes_left)]
    return sum((counts**2).sum() / counts.sum() for counts in sides)


def naive_best_purity(X, y, weights, least_rows=1):
    candidates = (
        (column <= value) | (np.isnan(column) & missing_left)
        for column in X.T
        for value in np.unique(column[~np.isnan(column)])
        for missing_left in (False, True)
    )
    allowed = (left for left in candidates if least_rows <= left.sum() <= len(y) - least_rows)
    return max(purity(y, weights, left) for left in allowed)


def rows_at_nodes(forest, X):
    """For each node, its rows and which of them go left."""
    waiting = [(0, np.arange(len(X)))]
    while waiting:
        node, rows = waiting.pop()
        column = X[rows, forest.feature[node]]
        left = np.where(np.isnan(column), not forest.missing_right[node], column <= forest.threshold[node])
        yield rows, left
        children = forest.children[2 * node : 2 * node + 2]
        waiting += [
            (child, rows[side]) for child, side in zip(children, (left, ~left), strict=True) if child >= 0
        ]


@pytest.mark.parametrize("seed", range(8))
def test_every_split_is_the_best_one(seed):
    rng = np.random.default_rng(seed)
    n_rows = 900 if seed < 2 else 80  # large nodes fill their histograms another way
    X = rng.integers(0, [3, 12, 63, 40], (n_rows, 4)).astype(np.float32)
    X[rng.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    y, weights = rng.integers(0, 2 + seed % 4, n_rows), rng.random(n_rows) + 0.1
    forest = DecisionTree(max_depth=2 if seed < 2 else None).fit(X, y, weights).forest_
    for rows, left in rows_at_nodes(forest, X):
        best = naive_best_purity(X[rows], y[rows], weights[rows])
        assert purity(y[rows], weights[rows], left) == pytest.approx(best)


@pytest.mark.parametrize("cut", [400, 777, 12_345, 19_998])
@pytest.mark.parametrize("missing_class", [0, 1])
def test_a_cut_among_many_values_is_exact(cut, missing_class):
    x = np.append(np.random.default_rng(0).permutation(20_000), [np.nan] * 50)
    y = np.where(np.isnan(x), missing_class, x > cut).astype(int)
    forest = DecisionTree().fit(x[:, None], y).forest_
    assert forest.threshold.tolist() == [cut + 0.5]
    assert forest.missing_right.tolist() == [missing_class]


@pytest.mark.parametrize("weighted", [False, True])
def test_screening_on_a_probe_finds_the_best_split_of_a_rare_class(weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (30_000, 12)).astype(np.float32)
    y = np.where(X[:, 7] + rng.normal(size=len(X)) > 49, 2, 0)
    y[:5] = 1
    weights = rng.random(len(X)) + 0.1 if weighted else np.ones(len(X))
    forest = DecisionTree(max_depth=1).fit(X, y, weights if weighted else None).forest_
    ((_, left),) = rows_at_nodes(forest, X)
    assert purity(y, weights, left) == pytest.approx(naive_best_purity(X, y, weights), rel=1e-12)


def test_a_full_tree_learns_every_distinct_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) * [1, 1e30, 1e-30]
    X[:, :2][rng.random((3000, 2)) < 0.2] = np.nan
    X[:40, 0], X[40:80, 0] = np.inf, -np.inf
    y = rng.integers(0, 70, 3000)
    assert DecisionTree(max_features=1).fit(X, y).score(X, y) == 1


def test_a_split_of_no_gain_is_still_made():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert DecisionTree().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_neighbouring_floats_are_told_apart():
    X = np.array([[1], [np.nextafter(np.float32(1), np.float32(2))]], np.float32)
    assert DecisionTree().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_leaves_hold_the_weighted_shares_of_their_rows():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(500, 3)).astype("f"), rng.integers(0, 3, 500), rng.random(500)
    tree = DecisionTree(max_depth=3).fit(X, y, weights)
    (leaves,), proba = find_leaves(tree.forest_, X), tree.predict_proba(X)
    assert len(set(leaves)) <= 8
    for leaf in set(leaves):
        own = leaves == leaf
        np.testing.assert_allclose(proba[own][0], np.bincount(y[own], weights[own], 3) / weights[own].sum())


def test_leaves_are_no_smaller_than_asked():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 3)).astype("f"), rng.integers(0, 2, 500)
    (leaves,) = find_leaves(DecisionTree(min_samples_leaf=7).fit(X, y).forest_, X)
    assert np.unique(leaves, return_counts=True)[1].min() == 7


def test_an_unseen_missing_cell_follows_the_crowd():
    tree = DecisionTree().fit([[0], [1], [2], [3]], ["few", "many", "many", "many"])
    assert tree.predict([[np.nan]]).tolist() == ["many"]


def test_constant_columns_give_the_class_shares():
    tree = DecisionTree().fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert tree.predict_proba([[5, np.nan]]).tolist() == [[0.25, 0.75]]
    assert tree.feature_importances_.tolist() == [0, 0]


def test_sparse_input_gives_the_dense_tree():
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 9, (600, 30)) * (rng.random((600, 30)) < np.linspace(0.01, 0.8, 30))
    y = rng.integers(0, 3, 600)
    dense, thin = (
        DecisionTree(random_state=0).fit(table[:400], y[:400]) for table in (X, sparse.csc_array(X))
    )
    np.testing.assert_array_equal(dense.predict_proba(X), thin.predict_proba(sparse.csr_matrix(X)))


def test_importance_goes_to_the_column_that_decides():
    X = np.random.default_rng(0).normal(size=(300, 4))
    assert DecisionTree().fit(X, X[:, 2] > 0).feature_importances_.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("rare_share", [0.5, 0.002])
def test_screening_a_large_node_finds_the_best_of_many_features(rare_share):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (6000, 30)).astype(np.float32)
    X[:, :5] = 0
    lead = X[:, 11] + 0.8 * X[:, 20] + rng.normal(size=6000) * 3
    y, weights = (lead > np.quantile(lead, 1 - rare_share)).astype(int), rng.random(6000)
    (_, left), *_ = rows_at_nodes(DecisionTree(max_depth=1, random_state=0).fit(X, y, weights).forest_, X)
    assert purity(y, weights, left) == pytest.approx(naive_best_purity(X, y, weights))


def test_a_feature_that_varies_only_outside_the_probe_is_still_found():
    X, y = np.zeros((9000, 12), np.float32), np.arange(9000) % 2
    X[1, 7] = 1
    assert DecisionTree().fit(X, y).forest_.feature.tolist() == [7]
