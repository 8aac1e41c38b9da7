import numpy as np
import pytest

from confide.ensembles.sampling import LEAST_ROWS_PER_CLASS, Draws, Sampler


def test_chances_are_those_of_drawing_one_row_at_a_time():
    rng = np.random.default_rng(0)
    weights, labels = np.tile([1.0, 4.0, 30.0, 0.0], 100), rng.integers(0, 2, 400).astype(np.uint32)
    sampler = Draws.of(labels, 2, weights, 0.4).sampler()
    ours = np.concatenate([sampler.draw(seed) for seed in range(400)])
    naive = np.concatenate(
        [rng.choice(400, 120, replace=False, p=weights / weights.sum()) for _ in range(400)]
    )
    ours_by_weight, naive_by_weight = (np.bincount(rows % 4, minlength=4) / 40_000 for rows in (ours, naive))
    np.testing.assert_allclose(ours_by_weight, naive_by_weight, atol=0.01)
    assert ours_by_weight[3] == 0
    np.testing.assert_allclose(np.bincount(ours, minlength=400) / 400, sampler.chances, atol=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_has_its_size_and_every_class_and_no_repeat(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat([0, 1, 2, 3], [900, 90, 9, 1])).astype(np.uint32)
    log_weights, size = rng.normal(size=1000) * rng.choice([0, 1, 500]), rng.integers(20, 1001)
    rows = Sampler(labels, 4, log_weights, size).draw(seed)
    assert len(rows) == size
    assert (np.diff(rows.astype(int)) > 0).all()
    assert (np.bincount(labels[rows]) >= [LEAST_ROWS_PER_CLASS] * 3 + [1]).all()


def test_weights_far_past_the_range_of_floats_keep_their_order():
    rows = Sampler(np.zeros(30, np.uint32), 1, np.repeat([-3000.0, 0, -1500], 10), 20).draw(0)
    assert rows.tolist() == list(range(10, 30))
