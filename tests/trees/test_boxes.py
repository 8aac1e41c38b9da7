import pickle
from dataclasses import replace

import numpy as np
import pytest

from confide import ConfideError
from confide.trees.boxes import BoxForest


def awkward_points(seed, rows=400):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 11)).astype(np.float32)
    points[:, 1], points[:, 2], points[:, 3] = points[:, 1].round(), 7, np.nan
    points[rng.random(points.shape) < 0.05] = np.nan
    return points


def grow(points, leaf_sizes=(1, 10, 60), threads=1):
    samples = [np.arange(len(points))] * len(leaf_sizes)
    return BoxForest.grow(points, samples, leaf_sizes, np.random.default_rng(0), threads)


def box_of(forest, node, point):
    while forest.child[node] >= 0:
        node = forest.child[node] + (point[forest.feature[node]] > forest.threshold[node])
    return ~forest.child[node]


def naive_distance(forest, point):
    logs = []
    for root in forest.roots:
        box = box_of(forest, root, point)
        gaps = np.nan_to_num(np.abs(point - point.clip(forest.low[box], forest.high[box])))
        logs.append(np.log1p(forest.weight[box] * np.sqrt(gaps).sum() ** 2 / 0.01))
    return np.mean(logs)


@pytest.mark.parametrize("seed", range(3))
def test_distances_match_a_naive_walk(seed):
    forest, points = grow(awkward_points(seed)), 1.5 * awkward_points(seed + 10, rows=60)
    expected = [naive_distance(forest, point) for point in points]
    np.testing.assert_allclose(forest.distance(points), expected, atol=2e-3)


def test_each_box_is_the_tightest_around_the_rows_that_reach_it():
    points = awkward_points(0)
    forest = grow(points, [30])
    boxes = np.array([box_of(forest, 0, point) for point in points])
    assert set(boxes) == set(range(len(forest.low)))
    for box in set(boxes):
        rows = points[boxes == box]
        assert len(rows) <= 30
        np.testing.assert_array_equal(forest.low[box], np.nan_to_num(np.fmin.reduce(rows), nan=-np.inf))
        np.testing.assert_array_equal(forest.high[box], np.nan_to_num(np.fmax.reduce(rows), nan=np.inf))


def test_neighbouring_floats_and_identical_rows_stay_inside_their_boxes():
    close = np.resize([np.float32(1), np.nextafter(np.float32(1), np.float32(2))], (50, 1))
    for points in (close, np.ones((50, 3), np.float32)):
        assert not grow(points).distance(points).any()


def test_threads_change_nothing():
    points, new = awkward_points(0), awkward_points(1, rows=3000)
    np.testing.assert_array_equal(grow(points).distance(new), grow(points, threads=3).distance(new))


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: {"roots": f.roots + len(f.child)},
        lambda f: {"feature": f.feature + 11},
        lambda f: {"feature": f.feature - 1},
        lambda f: {"child": np.where(f.child > 0, 0, f.child)},
        lambda f: {"child": np.where(f.child > 0, len(f.child) - 1, f.child)},
        lambda f: {"low": f.low[:-1], "high": f.high[:-1], "weight": f.weight[:-1]},
        lambda f: {"high": f.high[:, :5]},
        lambda f: {"threshold": f.threshold.astype(float)},
    ],
)
def test_damaged_boxes_never_reach_a_kernel(damage):
    forest = grow(awkward_points(0))
    pickle.loads(pickle.dumps(forest))
    with pytest.raises(ConfideError, match="damaged"):
        pickle.loads(pickle.dumps(replace(forest, **damage(forest))))
