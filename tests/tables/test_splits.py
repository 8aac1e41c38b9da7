import numpy as np
import pandas as pd
import pytest

from confide import ConfideError
from confide.tables.repeats import row_hashes
from confide.tables.splits import folds, holdout, stratified_order
from confide.tables.times import time_order

Y = np.repeat(["a", "b", "c", "d"], [900, 97, 2, 1])


def test_holdout_takes_its_share_of_each_class_and_leaves_each_in_training():
    split = holdout(Y, 0.2)
    assert sorted([*split.train, *split.test]) == list(range(len(Y)))
    assert [int((Y[split.test] == name).sum()) for name in "abcd"] == [180, 19, 1, 0]
    assert not np.array_equal(split.test, holdout(Y, 0.2, seed=1).test)


def test_folds_test_every_row_once_and_spread_each_class():
    parts = folds(Y, 3)
    assert sorted(np.concatenate([part.test for part in parts])) == list(range(len(Y)))
    for name in "abcd":
        assert np.ptp([(Y[part.test] == name).sum() for part in parts]) <= 1


@pytest.mark.parametrize("seed", range(20))
def test_no_group_is_on_both_sides_and_no_side_is_empty(seed):
    rng = np.random.default_rng(seed)
    groups = np.append(rng.zipf(1.2 + seed / 10, len(Y) - 3), [-1, -2, -3])
    for split in [holdout(Y, 0.2, seed, groups=groups), *folds(Y, 4, seed, groups=groups)]:
        assert len(split.train) and len(split.test)
        assert not set(groups[split.train]) & set(groups[split.test])


def test_small_groups_are_stratified():
    test = holdout(Y, 0.2, groups=np.arange(len(Y)) // 4).test
    assert len(test) == 200 and 14 <= (Y[test] == "b").sum() <= 24


@pytest.mark.parametrize("moments", [4, 5, 50, 10_000])
def test_training_rows_come_strictly_before_test_rows(moments):
    times = np.random.default_rng(0).integers(moments, size=len(Y))
    for split in [holdout(Y, 0.2, times=times), *folds(Y, 3, times=times)]:
        assert times[split.train].max() < times[split.test].min()


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "11"],
        ["2024-02-01", "2024-01-31 23:00", "2024-02-01T00:00:01Z"],
        ["01/02/2024 10:00", "31/01/2024 10:00", "02/02/2024 10:00"],
        ["2/1/2024", "1/31/2024", "10/1/2024"],
        ["10:00:00", "9:00:00", "11:00:00"],
    ],
)
def test_times_as_text_are_ordered_as_times(times):
    assert time_order(times).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month"),
        (["soon", "later"], "not all"),
        ([1, None], "Row 2"),
    ],
)
def test_times_with_no_one_order_are_refused(times, cause):
    with pytest.raises(ConfideError, match=cause):
        time_order(times)


def test_every_prefix_of_the_order_is_stratified():
    head = Y[stratified_order(Y)[:200]]
    assert set(head[:9]) == set("abcd") and (head == "b").sum() in (19, 20)


def test_rows_hash_alike_whatever_their_types_and_unlike_when_cells_swap():
    train = pd.DataFrame({"a": [1, 2, 0], "b": [2, 1, None], "c": pd.Categorical(["x", "x", None])})
    test = pd.DataFrame({"a": [-0.0, 2.0, 2.0], "b": [np.nan, 1, 1], "c": [None, "x", "y"]})
    ours, theirs = row_hashes(train).tolist(), row_hashes(test).tolist()
    assert len(set(ours)) == 3 and theirs[:2] == [ours[2], ours[1]] and theirs[2] not in ours
