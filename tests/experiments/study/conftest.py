import numpy as np
import pandas as pd
import pytest

import confide
from confide.experiments.study import bench, catalog
from confide.report import plots


@pytest.fixture(scope="session")
def make_table():
    def make(rows=300, shares=(0.6, 0.4), gap=1.5, seed=0):
        """Two columns that tell the classes apart by `gap` deviations, and two that do not."""
        rng = np.random.default_rng(seed)
        codes = rng.permutation(
            np.repeat(range(len(shares)), np.round(np.multiply(shares, rows)).astype(int))
        )
        columns = {name: (rng.normal(size=len(codes)) + gap * codes).round(4) for name in ("size", "rate")}
        columns |= {
            "noise": rng.normal(size=len(codes)).round(4),
            "proto": rng.choice(["tcp", "udp"], len(codes)),
        }
        return pd.DataFrame(columns | {"label": np.array(["normal", "dos", "scan", "worm"])[codes]})

    return make


@pytest.fixture
def quick(monkeypatch):
    """A study of one quick model, in this process, with small bags and blank plots."""
    monkeypatch.setattr(catalog.Inducer, "bag_size", 3)
    monkeypatch.setattr(plots, "draw", lambda paint, caption, *_, **__: plots.Plot("", caption))

    def run(data, out=None, **options):
        return confide.study(data, "label", out, **{"models": "naive_bayes", "workers": 0} | options)

    return run


@pytest.fixture
def ran(monkeypatch):
    """Every (trial, outcome, time at which it would be killed) that goes to the runner."""
    record, dispatch = [], bench.dispatch

    def spy(runner, trials, clock, task):
        outcomes = dispatch(runner, trials, clock, task)
        record.extend((trial, outcome, clock.cutoff) for trial, outcome in zip(trials, outcomes, strict=True))
        return outcomes

    monkeypatch.setattr(bench, "dispatch", spy)
    return record
