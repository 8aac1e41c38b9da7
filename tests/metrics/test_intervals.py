import numpy as np
import pytest

from confide import ConfideError
from confide.metrics import (
    mcc_difference,
    mcc_difference_from_counts,
    mcc_from_confusion,
    mcc_interval,
    mcc_interval_from_confusion,
)

# Cells count (first prediction, second prediction, truth) from 111 down to 000.
BALANCED = np.array([351, 10, 49, 90, 99, 40, 1, 360])[::-1].reshape(2, 2, 2)
SKEWED = np.array([40, 3, 6, 2, 1, 7, 3, 138])[::-1].reshape(2, 2, 2)


@pytest.mark.parametrize(
    ("confusion", "method", "expected"),
    [
        ([[45, 5], [5, 45]], "simple", (0.8, 0.682402, 0.917598)),
        ([[45, 5], [5, 45]], "fisher", (0.8, 0.648063, 0.890694)),
        ([[940, 20], [10, 30]], "auto", (0.655610, 0.525824, 0.755564)),
    ],
)
def test_single_intervals_have_the_known_values(confusion, method, expected):
    assert mcc_interval_from_confusion(confusion, method=method)[:3] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("counts", "method", "expected"),
    [
        (BALANCED, "simple", (-0.2, -0.264172, -0.135828)),
        (BALANCED, "zou", (-0.2, -0.264276, -0.135552)),
        (BALANCED, "mt", (-0.2, -0.263942, -0.135642)),
        (SKEWED, "zou", (0.132462, 0.029564, 0.247441)),
        (SKEWED, "auto", (0.132462, 0.031285, 0.232962)),
    ],
)
def test_paired_intervals_have_the_known_values(counts, method, expected):
    assert mcc_difference_from_counts(counts, method=method)[:3] == pytest.approx(expected, abs=1e-6)


def test_labels_give_what_their_counts_give():
    cells = np.repeat(np.arange(8), SKEWED.ravel())
    first, second, truth = np.array(["attack", "normal"])[np.array(np.unravel_index(cells, (2, 2, 2)))]
    assert mcc_difference(truth, first, second)[:3] == pytest.approx(mcc_difference_from_counts(SKEWED)[:3])
    assert mcc_interval(truth, first)[:3] == pytest.approx(mcc_interval_from_confusion(SKEWED.sum(1).T)[:3])
    assert mcc_difference(truth, first, second).verdict == "better"
    assert mcc_difference(truth, second, first).verdict == "worse"
    assert mcc_difference(truth, first, first)[:3] == (0, 0, 0)
    # The paired interval finds a difference that the overlap of two single ones misses.
    assert mcc_interval(truth, first).overlaps(mcc_interval(truth, second))


def coverage(interval_of, population, true_value, rows, trials):
    shares = np.ravel(population) / np.sum(population)
    samples = np.random.default_rng(0).multinomial(rows, shares, trials).reshape(-1, *np.shape(population))
    return np.mean([found.low <= true_value <= found.high for found in map(interval_of, samples)])


@pytest.mark.parametrize(
    ("population", "trials", "slack"),
    [
        ([[45, 5], [5, 45]], 1000, 0.02),
        ([[940, 20], [10, 30]], 1000, 0.02),
        ([[60, 5, 2], [4, 15, 1], [3, 2, 8]], 200, 0.04),
    ],
)
def test_single_intervals_cover_95_percent(population, trials, slack):
    covered = coverage(mcc_interval_from_confusion, population, mcc_from_confusion(population), 1000, trials)
    assert covered == pytest.approx(0.95, abs=slack)


@pytest.mark.parametrize(
    ("method", "trials", "slack"), [("mt", 1000, 0.02), ("zou", 1000, 0.02), ("bootstrap", 200, 0.04)]
)
def test_paired_intervals_cover_95_percent(method, trials, slack):
    difference = mcc_from_confusion(SKEWED.sum(1)) - mcc_from_confusion(SKEWED.sum(0))
    covered = coverage(
        lambda c: mcc_difference_from_counts(c, method=method), SKEWED, difference, 500, trials
    )
    assert covered == pytest.approx(0.95, abs=slack)


@pytest.mark.parametrize("sizes", [[15, 5], [10, 6, 4]])
def test_a_perfect_score_on_few_rows_is_not_certain(sizes):
    few, many = (mcc_interval_from_confusion(np.diag(sizes) * scale) for scale in (1, 1000))
    assert few.value == few.high == 1
    assert few.low < 0.85 and 0.999 < many.low < 1


def test_degenerate_predictions_never_give_nan():
    truth = [0, 0, 1, 1]
    for first in ([0, 0, 0, 0], [1, 1, 0, 0], truth):
        for method in ("mt", "zou", "simple", "bootstrap"):
            value, low, high, _ = mcc_difference(truth, first, truth, method=method)
            assert -2 <= low <= value <= high <= 2
        value, low, high, _ = mcc_interval(truth, first)
        assert -1 <= low <= value <= high <= 1


def test_bad_settings_are_refused():
    with pytest.raises(ConfideError, match="With 3 classes"):
        mcc_interval([0, 1, 2], [0, 1, 1], method="fisher")
    with pytest.raises(ConfideError, match="level"):
        mcc_interval([0, 1], [0, 1], level=95)
    with pytest.raises(ConfideError, match="shape"):
        mcc_interval_from_confusion([45, 5, 5, 45])
