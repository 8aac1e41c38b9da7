"""`ConfidenceBoosting`: later learners see the rows in doubt (section 3.3 of the paper)."""

import sys
from numbers import Real
from typing import Any

from confide.ensembles import detectors
from confide.ensembles.base import ConfidenceEnsemble, Trainer
from confide.ensembles.boosting_rules import (
    TREES_SURE_FROM,
    EnsembleRule,
    InlierRule,
    LearnerRule,
    LookaheadRule,
)
from confide.ensembles.confidence import Measure
from confide.ensembles.foreign_learners import ForeignLearners
from confide.ensembles.sampling import Draws
from confide.ensembles.tree_boosting import TreeRule
from confide.ensembles.tree_learners import TreeLearners, TreeTrainer
from confide.support import progress
from confide.support.errors import name_some
from confide.trees import inputs
from confide.trees.classifier import DecisionTree

_RULES = {"learner": LearnerRule, "ensemble": EnsembleRule, "inliers": InlierRule}


class ConfidenceBoosting(ConfidenceEnsemble):
    """Boosting on confidence. With no arguments, a fast and accurate ensemble of trees.

    Parameters
    ----------
    clf : classifier, detector, Pipeline, list of them, or None
        The base. None is `DecisionTree`, with its settings chosen for the table.
    n_base : int or None
        How many learners. None is 64 of the default base, or 20 of another.
    learning_rate : float
        After each round, a row's weight is multiplied by this if it is in doubt, and else divided by it.
    sampling_ratio : float or None
        The share of the rows that each learner gets, by weight and without replacement. None suits it to
        the base; for confide's trees it follows the number of rows in doubt.
    conf_thr : float or "auto"
        The confidence under which a row is in doubt. A number also admits learners at prediction.
    n_decisors, perc_decisors
        Who decides a row: so many of the most confident learners, else that share of them, else those who
        reach a numeric `conf_thr`. With none of these, everyone does.
    weighted : bool
        Whether a learner counts by its confidence.
    boost_on : "auto", "learner", "ensemble" or "inliers"
        Whose doubt counts: the newest learner's (the paper's rule) or the ensemble's. "inliers" favours the
        rows that detectors are sure are normal. "auto" is "learner" with a numeric `conf_thr`, and else
        the best rule for the base; `boost_on_` tells which.
    confidence, class_weight, n_jobs, random_state
        As in `ConfidenceBagging`.
    """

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
        inputs.require("boost_on", rule, rule in ("auto", *_RULES), f"'auto', {name_some(_RULES)}")
        inputs.require(
            "boost_on", rule, rule != "inliers" or self._detects(), "another rule for a classifier"
        )

    def _rule_name(self) -> str:
        if self.boost_on != "auto":
            return self.boost_on
        if self._fixed_threshold():
            return "learner"
        if self._detects():
            return "inliers"
        return "ensemble" if self._grows_trees() else "learner"

    def _grows_trees(self) -> bool:
        """A fully grown tree is sure of every row, so only an ensemble of them can be in doubt."""
        trees = sys.modules.get("sklearn.tree")  # slow to import, and loaded if the base is one of its trees
        kinds = (DecisionTree, trees.DecisionTreeClassifier) if trees else DecisionTree
        return all(isinstance(detectors.final_step(base), kinds) for base in self._bases())

    def _default_ratio(self, n_rows: int) -> float:
        if self._rule_name() == "inliers":
            return detectors.inlier_sampling_ratio(n_rows)
        if self._fixed_threshold() or self._detects() or self._grows_trees():
            return 0.5
        # A sample near the share of unsure rows lets them fill it. A small table cannot spare the rows.
        return min(0.5, max(0.3, 500 / n_rows))

    def _train(self, trainer: Trainer, draws: Draws, threads: int) -> TreeLearners | ForeignLearners:
        self.boost_on_ = self._rule_name()
        n_base = self.n_base or (64 if self.clf is None else 20)
        seeds = inputs.draw_seeds(self.random_state, n_base)
        rule = self._make_rule(trainer, draws, seeds)
        learners: list[Any] = []
        for first in range(0, n_base, rule.per_round):
            if learners:
                rule.reweigh(learners[-rule.per_round :])
            indices = range(first, min(first + rule.per_round, n_base))
            unfitted = [trainer.prepare(index, seeds[index]) for index in indices]
            learners += rule.train_round(unfitted, [seeds[index] for index in indices], threads)
            progress.report("Training", len(learners), n_base)
        features = [rule.features(seed) for seed in seeds]
        sharpness = rule.sharpness() if isinstance(rule, TreeRule) and self.clf is None else None
        del rule  # its votes take as much memory as the forest that is joined next
        fitted = trainer.finish(learners, features)
        if isinstance(fitted, TreeLearners):
            fitted.sharpness = sharpness
        return fitted

    def _make_rule(self, trainer: Trainer, draws: Draws, seeds: list[int]) -> LearnerRule:
        by_trees = self.boost_on_ == "ensemble" and self._grows_trees()
        threshold = self._fixed_threshold() or (TREES_SURE_FROM if by_trees else None)
        settings = trainer, draws, self.learning_rate, threshold, self.confidence
        if by_trees and isinstance(trainer, TreeTrainer):
            return TreeRule(*settings, adapts_size=self.sampling_ratio is None, adapts_trees=self.clf is None)
        if self.boost_on_ == "learner" and isinstance(trainer, TreeTrainer):
            return LookaheadRule(*settings, seeds=seeds)
        return _RULES[self.boost_on_](*settings)
