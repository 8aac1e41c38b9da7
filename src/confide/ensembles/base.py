"""What confidence bagging and boosting share: checking, the frame of a fit, and prediction."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from confide.ensembles import detectors
from confide.ensembles.confidence import Measure, check_measure, confidence_of
from confide.ensembles.foreign_learners import ForeignLearners, ForeignTrainer, check_bases, takes_weights
from confide.ensembles.fusion import Rule, decisors_of_share, fuse
from confide.ensembles.sampling import Draws
from confide.ensembles.tree_learners import TreeLearners, TreeTrainer
from confide.metrics.diversity import diversity
from confide.support.errors import ConfideError, name_some
from confide.support.threads import thread_count
from confide.tables.encoding import ColumnEncoder
from confide.trees import inputs
from confide.trees.classifier import DecisionTree
from confide.trees.forest import Forest

Trainer = TreeTrainer | ForeignTrainer

# Every sample holds some rows of every class, but those that weigh next to nothing should get no leaf.
_NEGLIGIBLE_SHARE = 1e-6


class ConfidenceEnsemble(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """Learners of one base, or of several in turn, fused by their confidence."""

    clf: Any
    n_base: int | None
    sampling_ratio: float | None
    conf_thr: float | str | None
    perc_decisors: float | None
    n_decisors: int | None
    weighted: bool
    confidence: Measure
    class_weight: Any
    n_jobs: int | None
    random_state: Any

    _threshold_outranks_decisors: bool

    @abstractmethod
    def _train(self, trainer: Trainer, draws: Draws, threads: int) -> TreeLearners | ForeignLearners: ...

    @abstractmethod
    def _default_ratio(self, n_rows: int) -> float: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train afresh. With a detector as the base, `y` is ignored."""
        inputs.forget_fit(self)
        self.__dict__.pop("_cache", None)
        self._check_parameters()
        bases, threads = self._bases(), thread_count(self.n_jobs)
        own_trees = len(bases) == 1 and type(bases[0]) is DecisionTree
        X = inputs.check_table(self, X, reset=True, allow_nd=not own_trees)
        classes, labels, weights = self._targets(X.shape[0], y, sample_weight)
        draws = Draws.of(
            labels, len(classes), weights, self.sampling_ratio or self._default_ratio(len(labels))
        )
        if weights is not None:
            if draws.size == np.count_nonzero(weights) > 1 and np.ptp(weights[weights > 0]):
                expected = "under 1 for weights to count, since the base takes no sample_weight"
                inputs.require("sampling_ratio", self.sampling_ratio, takes_weights(bases), expected)
            weights = draws.leftover(weights)
        trainer: Trainer
        if own_trees:
            trainer = TreeTrainer(bases[0], X, classes, labels, weights, threads)
        else:
            trainer = ForeignTrainer(bases, X, classes, labels, weights)
        learners = self._train(trainer, draws, threads)
        if isinstance(trainer, ForeignTrainer) and isinstance(learners, ForeignLearners) and trainer.detects:
            # Kept so that the threshold can follow a change of the fusion parameters.
            self.learner_scores_ = trainer.outlier_scores(learners.learners, threads)
            self.contamination_ = detectors.contamination_of(bases)
        self.classes_, self.n_base_, self.learners_ = classes, len(learners.features), learners
        self.fusion_rule()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The fused probability of each of `classes_`, for each row."""
        return self._proba(X, class_only=False)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest probability, for each row."""
        best = self._proba(X, class_only=True).argmax(axis=1)
        return self.classes_[best]

    def predict_confidence(self, X: Any) -> np.ndarray:
        """How sure the ensemble is of each row, from 0 to 1."""
        return confidence_of(self.predict_proba(X), self.confidence)

    def learner_outputs(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """What is fused: `proba[learner, row, class]` and `confidence[learner, row]`."""
        check_is_fitted(self)
        return self.learners_.outputs(
            self.learners_.check(self, X), self.confidence, thread_count(self.n_jobs)
        )

    def get_diversity(self, X: Any, y: Any, metrics: Sequence[str] | None = None) -> dict[str, float]:
        """Kuncheva and Whitaker's measures of how differently the learners err on these rows."""
        proba, _ = self.learner_outputs(X)
        classes, labels = inputs.check_labels(y, proba.shape[1])
        number_of_class = {name: number for number, name in enumerate(self.classes_.tolist())}
        truth = np.array([number_of_class.get(name, -1) for name in classes.tolist()])
        if (truth < 0).all():
            raise ConfideError(f"y has {name_some(classes)}, but the classes are {name_some(self.classes_)}.")
        return diversity(proba.argmax(axis=2) == truth[labels], metrics)

    def classifier_name(self) -> str:
        """The ensemble and its base, such as "ConfidenceBoosting(GaussianNB)"."""
        names = (type(detectors.final_step(base)).__name__ for base in self._bases())
        return f"{type(self).__name__}({', '.join(names)})"

    def fusion_rule(self) -> Rule:
        """The fusion parameters, as they stand now, as one rule."""
        return self._fusion().rule

    @property
    def estimators_(self) -> list[Any]:
        """The learners. Each takes its own `estimators_features_` and predicts positions in `classes_`."""
        return self.learners_.estimators()

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        everything = np.arange(self.n_features_in_)
        return [everything if features is None else features for features in self.learners_.features]

    @property
    def forest_(self) -> Forest:
        """All the trees in flat arrays, where the base is confide's `DecisionTree`."""
        if not isinstance(self.learners_, TreeLearners):
            raise AttributeError("Only an ensemble of confide's own trees has forest_.")
        return self.learners_.forest

    @property
    def encoder_(self) -> ColumnEncoder:
        """What makes numbers of the columns, where the base is confide's `DecisionTree`."""
        if not isinstance(self.learners_, TreeLearners):
            raise AttributeError("Only an ensemble of confide's own trees has encoder_.")
        return self.learners_.encoder

    @property
    def sharpness_(self) -> float | None:
        """The power that calibrates the default ensemble's fused probabilities; None for any other."""
        return self.learners_.sharpness if isinstance(self.learners_, TreeLearners) else None

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the learners' importances, where they have any."""
        if isinstance(self.learners_, TreeLearners):
            return self.learners_.importances
        totals = np.zeros(self.n_features_in_)
        for estimator, features in zip(self.estimators_, self.estimators_features_, strict=True):
            shares = estimator.feature_importances_
            totals[features] += shares / (shares.sum() or 1)
        return totals / (totals.sum() or 1)

    # PyOD's contract, where the base is a detector.

    def _detects(self) -> bool:
        return any(detectors.is_detector(base) for base in self._bases())

    @available_if(_detects)
    def decision_function(self, X: Any) -> np.ndarray:
        """Each row's fused outlier score. A row above `threshold_` is an outlier."""
        return self._fused(X, class_only=False)[:, 1]

    @available_if(_detects)
    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    @property
    def decision_scores_(self) -> np.ndarray:
        return self._training_scores()[0]

    @property
    def threshold_(self) -> float:
        return self._training_scores()[1]

    @property
    def labels_(self) -> np.ndarray:
        return (self.decision_scores_ > self.threshold_).astype(np.int64)

    def _training_scores(self) -> tuple[np.ndarray, float]:
        proba, fusion = self.learner_scores_, self._fusion()
        if fusion.training is None:
            proba = detectors.both_classes(proba)
            confidence = np.array([confidence_of(one, self.confidence) for one in proba])
            scores = fuse(proba, confidence, fusion.rule)[:, 1]
            fusion.training = scores, detectors.threshold_of(scores, self.contamination_)
        return fusion.training

    def _proba(self, X: Any, class_only: bool) -> np.ndarray:
        fused = self._fused(X, class_only)
        return detectors.centred(fused[:, 1], self.threshold_) if "contamination_" in vars(self) else fused

    def _fused(self, X: Any, class_only: bool) -> np.ndarray:
        if "learners_" not in vars(self):
            check_is_fitted(self)
        fusion, learners = self._fusion(), self.learners_
        return learners.fused(
            learners.check(self, X), fusion.rule, self.confidence, fusion.threads, class_only
        )

    def _fusion(self) -> "_Fusion":
        """What follows from the parameters that need no refit, worked out again whenever one changes."""
        key = (
            self.conf_thr,
            self.n_decisors,
            self.perc_decisors,
            self.weighted,
            self.confidence,
            self.n_jobs,
        )
        cached: _Fusion | None = vars(self).get("_cache")
        if cached is None or cached.key != key:
            self._check_fusion_parameters()
            cached = self._cache = _Fusion(key, self._rule(), thread_count(self.n_jobs))
        return cached

    def _fixed_threshold(self) -> float:
        """`conf_thr` if it is a number, or else 0."""
        return 0.0 if isinstance(self.conf_thr, str | None) else float(self.conf_thr)

    def _rule(self) -> Rule:
        threshold = self._fixed_threshold()
        count = self.n_decisors or 0
        inputs.require("n_decisors", count, count <= self.n_base_, f"at most the {self.n_base_} learners")
        if not count and self.perc_decisors is not None:
            count = decisors_of_share(self.perc_decisors, self.n_base_)
        if count and not (threshold and self._threshold_outranks_decisors):
            return Rule(int(count), 0.0, bool(self.weighted))
        return Rule(0, threshold, bool(self.weighted))

    def _bases(self) -> list[Any]:
        if self.clf is None:
            return [DecisionTree(max_features="sqrt", min_weight_fraction_leaf=_NEGLIGIBLE_SHARE)]
        return list(self.clf) if isinstance(self.clf, list | tuple) else [self.clf]

    def _targets(
        self, n_rows: int, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        if self._detects():
            inputs.require(
                "class_weight", self.class_weight, self.class_weight is None, "None for a detector"
            )
            return np.arange(2), np.zeros(n_rows, np.uint32), inputs.check_weights(sample_weight, n_rows)
        classes, labels = inputs.check_labels(y, n_rows)
        weights = inputs.check_weights(sample_weight, n_rows, self.class_weight, classes, labels)
        inputs.require_two_classes(classes, labels, weights)
        return classes, labels, weights

    def _check_parameters(self) -> None:
        check_bases(self._bases())
        count, ratio = self.n_base, self.sampling_ratio
        inputs.require("n_base", count, count is None or inputs.is_count(count), "None or an integer from 1")
        inputs.require("sampling_ratio", ratio, ratio is None or inputs.is_share(ratio), "None or in (0, 1]")
        self._check_fusion_parameters()

    def _check_fusion_parameters(self) -> None:
        threshold, count, share = self.conf_thr, self.n_decisors, self.perc_decisors
        is_threshold = threshold in (None, "auto") or inputs.is_share(threshold)
        inputs.require("conf_thr", threshold, is_threshold, "'auto', None or in (0, 1]")
        inputs.require(
            "n_decisors", count, count is None or inputs.is_count(count), "None or an integer from 1"
        )
        inputs.require("perc_decisors", share, share is None or inputs.is_share(share), "None or in (0, 1]")
        inputs.require("weighted", self.weighted, self.weighted in (True, False), "True or False")
        inputs.check_jobs(self.n_jobs)
        check_measure(self.confidence)

    def __sklearn_is_fitted__(self) -> bool:
        return "learners_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not self._detects()
        accepted = [get_tags(base) for base in self._bases() if isinstance(base, BaseEstimator)]
        tags.input_tags.allow_nan = all(base.input_tags.allow_nan for base in accepted)
        tags.input_tags.sparse = all(base.input_tags.sparse for base in accepted)
        tags.input_tags.positive_only = any(base.input_tags.positive_only for base in accepted)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cache"}


class _Fusion:
    def __init__(self, key: tuple[Any, ...], rule: Rule, threads: int) -> None:
        self.key, self.rule, self.threads = key, rule, threads
        self.training: tuple[np.ndarray, float] | None = None  # a detector's fused scores, and its threshold
