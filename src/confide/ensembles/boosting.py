"""`ConfidenceBoosting`: later learners see the rows in doubt (section 3.3 of the paper)."""

import math
from numbers import Real
from typing import Any

import numpy as np

from confide.ensembles import detectors
from confide.ensembles.base import ConfidenceEnsemble, Trainer
from confide.ensembles.confidence import Measure, confidence_of
from confide.ensembles.foreign_learners import ForeignLearners
from confide.ensembles.sampling import Draws
from confide.ensembles.tree_learners import TreeLearners
from confide.support import progress
from confide.support.threads import thread_map
from confide.trees import inputs

_RULES = ("auto", "learner", "ensemble", "inliers")


class ConfidenceBoosting(ConfidenceEnsemble):
    """Boosting on confidence. With no arguments, a fast and accurate ensemble of trees."""

    _threshold_outranks_decisors = False

    def __init__(
        self,
        clf: Any = None,
        n_base: int | None = None,
        learning_rate: float = 2.0,
        sampling_ratio: float | None = None,
        conf_thr: float | str | None = "auto",
        perc_decisors: float | None = None,
        n_decisors: int | None = None,
        weighted: bool = False,
        *,
        boost_on: str = "auto",
        confidence: Measure = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.clf = clf
        self.n_base = n_base
        self.learning_rate = learning_rate
        self.sampling_ratio = sampling_ratio
        self.conf_thr = conf_thr
        self.perc_decisors = perc_decisors
        self.n_decisors = n_decisors
        self.weighted = weighted
        self.boost_on = boost_on
        self.confidence = confidence
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        rate, rule = self.learning_rate, self.boost_on
        inputs.require(
            "learning_rate", rate, isinstance(rate, Real) and 1 <= rate <= 1e6, "from 1 to a million"
        )
        inputs.require("boost_on", rule, rule in _RULES, f"one of {_RULES}")
        inputs.require(
            "boost_on", rule, rule != "inliers" or self._detects(), "another rule for a classifier"
        )

    def _default_ratio(self, n_rows: int) -> float:
        return 0.3 if self.clf is None else 0.5

    def _train(self, trainer: Trainer, draws: Draws, threads: int) -> TreeLearners | ForeignLearners:
        fixed = None if isinstance(self.conf_thr, str | None) else self.conf_thr
        rule = self.boost_on
        if rule == "auto":
            rule = "learner" if fixed else "inliers" if self._detects() else "ensemble"
        self.boost_on_ = rule
        n_base = self.n_base or (60 if self.clf is None else 20)
        per_round = 4 if self.clf is None and rule == "ensemble" else 1
        seeds = inputs.draw_seeds(self.random_state, n_base)
        log_weights, learners, total = np.zeros(len(draws.labels)), [], 0.0
        for first in range(0, n_base, per_round):
            sampler = draws.sampler(log_weights)
            jobs = [
                (trainer.prepare(i, seeds[i]), seeds[i]) for i in range(first, min(first + per_round, n_base))
            ]
            newest = thread_map(lambda job: trainer.train(job[0], sampler.draw(job[1]), None), jobs, threads)
            learners += newest
            progress.report("Training", len(learners), n_base)
            if len(learners) == n_base:
                break
            if rule == "learner":
                confidence = trainer.training_confidence(newest[0], self.confidence)
            else:
                total = total + trainer.training_proba(newest) * len(newest)
                confidence = confidence_of(total / len(learners), self.confidence)
            if rule == "inliers":
                gains = detectors.sure_inliers(total[:, 1], detectors.contamination_of(self._bases()))
            else:
                gains = confidence < (fixed or np.quantile(confidence, 0.3))
            log_weights += np.where(gains, 1, -1) * math.log(self.learning_rate)
        return trainer.finish(learners, [None] * n_base)
