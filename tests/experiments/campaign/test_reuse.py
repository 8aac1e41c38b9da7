"""Every variant that is scored from one fit must be what a fit of its own gives."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier

from confide import ConfidenceBagging, ConfidenceBoosting
from confide.ensembles.catalog import make_base
from confide.experiments.campaign import fitting, grid
from confide.experiments.campaign.sources import read_source
from confide.tables.synthetic import network_flows

SIZES = [2, 4]


@pytest.fixture(scope="module")
def source():
    flows = network_flows(600, 0)
    noisy = np.random.default_rng(0).random(len(flows)) < 0.2  # so that variants have rows to differ on
    flows.loc[noisy, "label"] = flows["label"].sample(frac=1, random_state=0).to_numpy()[noisy]
    return read_source("flows", flows, "label", None, 600, {})


def alarms_of(answer, problem):
    return np.unpackbits(answer["alarms"], axis=1, count=len(problem.held_out))


def fitted_alone(model, problem):
    train, held_out = problem.features("scaled")
    return fitting.configured(model, problem).fit(train, problem.y_train).predict(held_out)


@pytest.mark.parametrize("base", ["lda", "tree", "pca"])
@pytest.mark.parametrize(
    ("kind", "ensemble"), [("bagging", ConfidenceBagging), ("boosting", ConfidenceBoosting)]
)
def test_confidence_ensembles(source, base, kind, ensemble):
    training, fusions = grid.trainings(grid.PAPER, kind)[-2], grid.fusions(grid.PAPER, kind)
    problem, base = source.problem(1), make_base(base)
    answer = fitting.fit_confidence_ensemble(source, 1, None, base, "scaled", kind, training, SIZES, fusions)
    reused = alarms_of(answer, problem)
    assert len(np.unique(reused, axis=0)) > 1
    assert len(reused) == len(SIZES) * len(fusions)
    for variant, alarms in zip(answer["variants"], reused, strict=True):
        settings = {name: value for name, value in variant.items() if name in grid.PAPER[kind]}
        assert (alarms == fitted_alone(ensemble(base, **training, **settings), problem)).all(), settings


def test_rivals(source):
    problem, base = source.problem(1), make_base("dt", max_depth=2)
    bagged = alarms_of(fitting.fit_bagging(source, 1, None, base, "scaled", 0.3, 0.5, SIZES), problem)
    boosted = alarms_of(fitting.fit_adaboost(source, 1, None, base, "scaled", SIZES), problem)
    assert (bagged[0] != bagged[1]).any() and (boosted[0] != boosted[1]).any()
    for position, size in enumerate(SIZES):
        bagging = BaggingClassifier(base, size, max_samples=0.3, max_features=0.5)
        assert (bagged[position] == fitted_alone(bagging, problem)).all()
        assert (boosted[position] == fitted_alone(AdaBoostClassifier(base, n_estimators=size), problem)).all()
