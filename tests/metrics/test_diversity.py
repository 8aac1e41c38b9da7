from itertools import combinations

import numpy as np
import pytest

from confide import ConfideError
from confide.metrics import diversity


def naive_diversity(correct):
    learners = len(correct)
    pairs = []
    for one, other in combinations(correct, 2):
        a, b, c, d = (np.mean((one == i) & (other == j)) for i, j in [(1, 1), (1, 0), (0, 1), (0, 0)])
        pairs.append([(a * d - b * c) / (a * d + b * c), np.corrcoef(one, other)[0, 1], b + c, d])
    q, correlation, disagreement, double_fault = np.mean(pairs, axis=0)
    votes, p = correct.sum(axis=0), correct.mean()
    return {
        "q_statistic": q,
        "correlation": correlation,
        "disagreement": disagreement,
        "double_fault": double_fault,
        "entropy": np.mean([min(v, learners - v) / (learners - np.ceil(learners / 2)) for v in votes]),
        # Kuncheva and Whitaker prove that these two follow from the mean disagreement.
        "kohavi_wolpert": (learners - 1) / (2 * learners) * disagreement,
        "kappa": 1 - disagreement / (2 * p * (1 - p)),
    }


@pytest.mark.parametrize(("learners", "rows"), [(2, 50), (5, 20_000)])
def test_measures_follow_their_definitions(learners, rows):
    rng = np.random.default_rng(0)
    correct = rng.random((learners, rows)) < rng.random(rows)
    assert diversity(correct) == pytest.approx(naive_diversity(correct))


def test_learners_that_never_err_are_alike():
    found = diversity(np.ones((3, 10), bool))
    assert (found["q_statistic"], found["correlation"], found["kappa"], found["disagreement"]) == (1, 1, 1, 0)


def test_measures_are_chosen_by_name():
    assert diversity(np.eye(2), "disagreement") == {"disagreement": 1}
    with pytest.raises(ConfideError, match="'q'"):
        diversity(np.eye(2), ["q"])
    with pytest.raises(ConfideError, match="two or more learners"):
        diversity(np.ones((1, 5)))
