"""`ConfidenceBagging`: learners on random rows and columns, fused by confidence (the paper's §3.2)."""

from typing import Any

from confide.ensembles.base import ConfidenceEnsemble, Trainer
from confide.ensembles.confidence import Measure
from confide.ensembles.foreign_learners import ForeignLearners
from confide.ensembles.sampling import Draws, draw_features
from confide.ensembles.tree_learners import TreeLearners
from confide.support import progress
from confide.support.threads import thread_map
from confide.trees import inputs

_MOST_ROWS = 400_000  # a tree on more costs more than its share of time, and learns next to nothing more


class ConfidenceBagging(ConfidenceEnsemble):
    """Bagging in which only confident learners decide.

    Parameters
    ----------
    clf : classifier, detector, Pipeline, list of them, or None
        The base. None is `DecisionTree(max_features="sqrt")`.
    n_base : int or None
        How many learners. None is 100 of the default base, or 10 of another.
    max_features : float
        The share of the columns that each learner gets.
    sampling_ratio : float or None
        The share of the rows that each learner gets, without replacement. None is 0.5, but 400,000 rows
        at most for the default base.
    conf_thr, n_decisors, perc_decisors
        Who decides a row: the learners at least this confident, else so many of the most confident, else
        that share of them. With none of these, everyone does.
    weighted : bool
        Whether a learner counts by its confidence.
    confidence : None, "max", "entropy", "margin" or a function of probabilities
        None is the learner's own `predict_confidence`, or else its largest probability.
    class_weight : "balanced", dict or None
    n_jobs : int or None
        Threads; None is every core. It never changes a result.
    random_state : int, generator or None
    """

    _threshold_outranks_decisors = True

    def __init__(
        self,
        clf: Any = None,
        n_base: int | None = None,
        max_features: float = 1.0,
        sampling_ratio: float | None = None,
        conf_thr: float | None = None,
        perc_decisors: float | None = None,
        n_decisors: int | None = None,
        weighted: bool = False,
        *,
        confidence: Measure = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.clf = clf
        self.n_base = n_base
        self.max_features = max_features
        self.sampling_ratio = sampling_ratio
        self.conf_thr = conf_thr
        self.perc_decisors = perc_decisors
        self.n_decisors = n_decisors
        self.weighted = weighted
        self.confidence = confidence
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        inputs.require("max_features", self.max_features, inputs.is_share(self.max_features), "in (0, 1]")

    def _default_ratio(self, n_rows: int) -> float:
        return min(0.5, _MOST_ROWS / n_rows) if self.clf is None else 0.5

    def _train(self, trainer: Trainer, draws: Draws, threads: int) -> TreeLearners | ForeignLearners:
        n_base = self.n_base or (100 if self.clf is None else 10)
        sampler = draws.sampler()
        seeds = inputs.draw_seeds(self.random_state, n_base)
        features = [draw_features(trainer.X.shape[1], self.max_features, seed) for seed in seeds]
        unfitted = [trainer.prepare(index, seed) for index, seed in enumerate(seeds)]
        learners: dict[int, Any] = {}

        def train(index: int) -> None:
            learners[index] = trainer.train(unfitted[index], sampler.draw(seeds[index]), features[index])
            progress.report("Training", len(learners), n_base)

        thread_map(train, range(n_base), threads)
        return trainer.finish([learners[index] for index in range(n_base)], features)
