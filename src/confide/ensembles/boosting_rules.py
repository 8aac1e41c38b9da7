"""The rules of boosting: after each round, which rows gain weight, and what the next round looks like."""

import math
from collections import deque
from itertools import islice
from typing import Any

import numpy as np

from confide.ensembles import detectors
from confide.ensembles.confidence import Measure, confidence_of
from confide.ensembles.sampling import Draws, draw_features
from confide.support.threads import thread_map

UNSURE_SHARE = 0.4  # with no threshold given, this share of the rows counts as unsure
TREES_SURE_FROM = 0.9  # trees mostly agree, so a share of the rows would say nothing
# Later detectors confirm whichever rows the first took for inliers, so one detector's word is not enough.
_DETECTORS_BEFORE_BOOSTING = 5


class LearnerRule:
    """Eq. 9 of the paper: rows on which the newest learner is unsure gain weight, and the others lose it."""

    per_round = 1

    def __init__(
        self, trainer: Any, draws: Draws, learning_rate: float, threshold: float | None, measure: Measure
    ) -> None:
        self.trainer, self.draws, self.threshold, self.measure = trainer, draws, threshold, measure
        self.step = math.log(learning_rate)
        self.boost = np.zeros(len(draws.labels))  # logarithms, since plain weights underflow

    def train_round(self, unfitted: list[Any], seeds: list[int], threads: int) -> list[Any]:
        (learner,), (seed,) = unfitted, seeds
        return [self.trainer.train(learner, self.draws.sampler(self.boost).draw(seed), self.features(seed))]

    def features(self, seed: int) -> np.ndarray | None:
        """The columns of the learner with this seed, or None for all."""
        return None

    def reweigh(self, newest: list[Any]) -> None:
        self.boost += (2 * self.step) * self._gaining(newest)  # the same ratio as one step up and one down

    def _gaining(self, newest: list[Any]) -> np.ndarray:
        return self._unsure(self.trainer.training_confidence(newest[0], self.measure))

    def _unsure(self, confidence: np.ndarray) -> np.ndarray:
        place = int(UNSURE_SHARE * len(confidence))
        return confidence < (self.threshold or np.partition(confidence, place)[place])


class LookaheadRule(LearnerRule):
    """Eq. 9 over confide's trees, with the same result, on several cores where that is possible.

    A fully grown tree is often sure of every row, and so leaves the weights as they were. While that
    lasts, the next trees are grown at once, and thrown away if an earlier one turns out to move a weight.
    """

    def __init__(self, *settings: Any, seeds: list[int]) -> None:
        super().__init__(*settings)
        self.seeds_left, self.grown_ahead, self.is_steady = deque(seeds), deque[Any](), True

    def train_round(self, unfitted: list[Any], seeds: list[int], threads: int) -> list[Any]:
        if not self.grown_ahead:
            sampler, train = self.draws.sampler(self.boost), self.trainer.train
            coming = islice(self.seeds_left, threads if self.is_steady else 1)
            self.grown_ahead += thread_map(
                lambda seed: train(seed, sampler.draw(seed), None), coming, threads
            )
        self.seeds_left.popleft()
        return [self.grown_ahead.popleft()]

    def _gaining(self, newest: list[Any]) -> np.ndarray:
        gaining = super()._gaining(newest)
        self.is_steady = not gaining.any()
        if not self.is_steady:
            self.grown_ahead.clear()
        return gaining


class EnsembleRule(LearnerRule):
    """Rows on which the ensemble so far is unsure gain weight."""

    _total: Any = 0.0
    _count = 0

    def _gaining(self, newest: list[Any]) -> np.ndarray:
        return self._unsure(confidence_of(self._mean_proba(newest), self.measure))

    def _mean_proba(self, newest: list[Any]) -> np.ndarray:
        for learner in newest:
            self._total = self._total + self.trainer.training_proba(learner)
        self._count += len(newest)
        return np.asarray(self._total / self._count)


class InlierRule(EnsembleRule):
    """Rows that the detectors so far are sure are normal gain weight, so later ones see cleaner data."""

    def features(self, seed: int) -> np.ndarray | None:
        shape = self.trainer.X.shape
        return draw_features(shape[1], detectors.inlier_column_share(self.trainer.bases, shape), seed)

    def _gaining(self, newest: list[Any]) -> np.ndarray:
        scores = self._mean_proba(newest)[:, 1]
        if self._count < _DETECTORS_BEFORE_BOOSTING:
            return np.zeros(len(scores), bool)
        return detectors.sure_inliers(scores, detectors.contamination_of(self.trainer.bases))
