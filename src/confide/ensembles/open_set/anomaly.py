"""`AnomalyDetector`: alarms within a budget, from rows that have no labels and may hold outliers."""

from typing import Any, Self

import numpy as np

from confide.ensembles import detectors
from confide.ensembles.foreign_learners import take_rows
from confide.ensembles.open_set import budget
from confide.ensembles.open_set.base import AlarmModel, seeded
from confide.ensembles.open_set.columns import sample_rows
from confide.ensembles.open_set.novelty import Rarity, grow_crowds
from confide.support.threads import thread_count
from confide.trees import inputs


class AnomalyDetector(AlarmModel):
    """An outlier detector that predicts 0 for a normal row and 1 for an outlier.

    Parameters
    ----------
    false_alarm_rate : float
        The share of rows like training's that may raise an alarm. `set_params` changes it with no refit.
    detector : a PyOD detector, a Pipeline or confidence ensemble of one, or None
        What scores the rows. None is confide's own, which needs no extra and takes text and missing cells.
    n_jobs : int or None
        Threads; None is every core. It never changes a result.
    random_state : int, generator or None
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        *,
        detector: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.detector = detector
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train afresh. `y` is ignored."""
        X, codes, rng = self._start_fit(X)
        units = budget.Units.of(codes)
        held = budget.hold_out(units, self.false_alarm_rate, rng)
        trained = np.flatnonzero(~held)
        self._learn_columns(codes, trained, trained[:0], rng)
        sample = sample_rows(trained, 20_000, codes.shape[1], rng)
        self.classes_, self.detector_, self.boxes_ = np.arange(2), None, None
        if self.detector is None:
            self.boxes_ = grow_crowds(self.space_.points(codes[sample]), rng, thread_count(self.n_jobs))
        else:
            # scikit-learn's own detectors score the other way round, so having the method is not enough.
            detects = detectors.detects(self.detector)
            inputs.require(
                "detector", self.detector, detects, "a PyOD detector or a confidence ensemble of one"
            )
            self.detector_ = detectors.fit_detector(
                seeded(self.detector, rng, self.n_jobs), take_rows(X, trained)
            )
        scores = self._raw_score(take_rows(X, sample), codes[sample])
        self.rarity_ = Rarity.of(scores)
        # Outliers must not widen the ranges that explanations call normal.
        self._learn_profiles(codes, sample[scores <= np.quantile(scores, 1 - self.false_alarm_rate)], rng)
        self.calibration_ = self._calibration(X, codes, np.flatnonzero(held), units.among(held))
        return self

    def _raw_score(self, X: Any, codes: np.ndarray) -> np.ndarray:
        if self.detector_ is None:
            return self._distance(self.boxes_, codes)
        scores = np.asarray(self.detector_.decision_function(X) if len(codes) else [], np.float64)
        return np.nan_to_num(scores, nan=1e100).clip(-1e100, 1e100)  # a row that breaks it is no normal row

    def _score(self, X: Any, codes: np.ndarray) -> np.ndarray:
        return self.rarity_(self._raw_score(X, codes))

    def _judge(self, X: Any, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        score = self._score(X, codes)
        return (score > self.threshold_).astype(np.int64), self._sureness(score), score
