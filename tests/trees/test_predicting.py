import copy
from dataclasses import replace

import numpy as np
import pytest

from confide import ConfideError, ConfidenceBagging, DecisionTree
from confide.trees.predicting import find_leaves


def naive_leaf(forest, node, row):
    while node >= 0:
        value = row[forest.feature[node]]
        slot = 2 * node + int(
            forest.missing_right[node] if np.isnan(value) else value > forest.threshold[node]
        )
        node = forest.children[slot]
    return slot


def noisy_table(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    X[rng.random(X.shape) < 0.1] = np.nan
    X[rng.random(X.shape) < 0.02] = np.inf
    return X, (X[:, 0] > 0) + rng.integers(0, 2, n_rows)


@pytest.mark.parametrize("n_features", [1, 7, 8, 21, 700])
@pytest.mark.parametrize("n_rows", [1, 31, 64, 513, 1100])
def test_leaves_are_those_of_a_plain_walk(n_features, n_rows):
    forest = ConfidenceBagging(n_base=3, random_state=0).fit(*noisy_table(1500, n_features)).forest_
    X, _ = noisy_table(n_rows, n_features, seed=1)
    expected = [[naive_leaf(forest, root, row) for row in X] for root in forest.roots[:-1]]
    np.testing.assert_array_equal(find_leaves(forest, X), expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_base", [2, 31, 600])
def test_stopping_early_never_changes_the_class(n_base, weighted):
    base = DecisionTree(max_depth=4)
    model = ConfidenceBagging(base, n_base, weighted=weighted, random_state=0).fit(*noisy_table(100, 5))
    X, _ = noisy_table(1300, 5, seed=1)
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_any_memory_layout_gives_the_same_answer():
    X, y = noisy_table(300, 6)
    tree = DecisionTree(max_depth=5).fit(X, y)
    for same in (np.asfortranarray(X), X.astype(np.float64), X.astype(">f4"), np.repeat(X, 2, axis=0)[::2]):
        np.testing.assert_array_equal(tree.predict_proba(same), tree.predict_proba(X))
    assert tree.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("children", lambda children: np.where(children > 0, 0, children)),
        ("children", lambda children: np.where(children > 0, children + 10_000, children)),
        ("children", lambda children: np.where(children < 0, children - 10_000, children)),
        ("children", lambda children: children.astype(np.int64)),
        ("feature", lambda feature: feature + 6),
        ("roots", lambda roots: roots + 1),
        ("threshold", lambda threshold: threshold[1:]),
        ("missing_right", lambda flags: flags + 2),
        ("values", lambda values: values * np.nan),
    ],
)
def test_a_damaged_forest_is_refused_before_any_kernel_sees_it(name, damage):
    forest = ConfidenceBagging(n_base=2).fit(*noisy_table(100, 6)).forest_
    with pytest.raises(ConfideError, match="damaged"):
        copy.copy(replace(forest, **{name: damage(getattr(forest, name))}))
