"""The campaign's trials. Each trains once, and returns the alarms of every variant that the fit contains.

An ensemble of 20 learners contains those of 5 and 10, and fusion needs no refit. Times are CPU times on one
thread, so that other work on the machine does not distort them.
"""

import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier

from confide.ensembles import detectors
from confide.ensembles.bagging import ConfidenceBagging
from confide.ensembles.boosting import ConfidenceBoosting
from confide.ensembles.fusion import Rule, decisors_of_share, fuse
from confide.experiments.campaign.grid import Settings
from confide.experiments.campaign.problems import Form, Problem, Source
from confide.metrics.diversity import diversity
from confide.tables.splits import stratified_order

_WARM_UP_ROWS = 200
_warmed_up: set[frozenset[type]] = set()


def fit_single(source: Source, seed: int, left_out: int | None, model: Any, form: Form) -> dict[str, Any]:
    """A model that contains no other: a base, a tree ensemble of some size, or confide's defaults."""
    run = _Run(source.problem(seed, left_out), model, form)
    run.fit()
    alarms = run.predict(getattr(run.model, "predict", None) or run.likelier_class) != 0  # "unknown" is one
    return _answer([run.costs()], [alarms])


def fit_confidence_ensemble(
    source: Source,
    seed: int,
    left_out: int | None,
    base: Any,
    form: Form,
    kind: str,
    training: Settings,
    sizes: Sequence[int],
    fusions: Sequence[Settings],
) -> dict[str, Any]:
    problem = source.problem(seed, left_out)
    ensemble = ConfidenceBagging if kind == "bagging" else ConfidenceBoosting
    run = _Run(problem, ensemble(base, n_base=sizes[-1], **training), form)
    run.fit()
    proba, confidence = run.predict(run.model.learner_outputs)
    on_test = slice(len(problem.validation), None)
    correct = (proba[:, on_test, 1] > proba[:, on_test, 0]) == problem.is_attack[problem.test]
    on_training = None
    if detectors.is_detector(base):
        training_proba = detectors.both_classes(run.model.learner_scores_)
        on_training = training_proba, np.maximum(training_proba[..., 0], training_proba[..., 1])

    def alarms_of(size: int, fusion: Settings) -> np.ndarray:
        share, threshold = fusion.get("perc_decisors"), (training | fusion).get("conf_thr", 0.0)
        rule = Rule(decisors_of_share(share, size) if share else 0, threshold, fusion["weighted"])
        fused = fuse(proba[:size], confidence[:size], rule)
        if on_training is None:
            return fused[:, 1] > fused[:, 0]
        scores = fuse(on_training[0][:size], on_training[1][:size], rule)[:, 1]
        return fused[:, 1] > detectors.threshold_of(scores, run.model.contamination_)

    costs = run.costs() | {"timed_n_base": sizes[-1]}
    shared = {size: {"n_base": size} | costs | diversity(correct[:size]) for size in sizes}
    variants = [(size, fusion) for size in sizes for fusion in fusions]
    return _answer(
        [shared[size] | fusion for size, fusion in variants], [alarms_of(*one) for one in variants]
    )


def fit_bagging(
    source: Source,
    seed: int,
    left_out: int | None,
    base: Any,
    form: Form,
    sampling_ratio: float,
    max_features: float,
    sizes: Sequence[int],
) -> dict[str, Any]:
    """scikit-learn's Bagging, grown from each size to the next."""
    model = BaggingClassifier(base, max_samples=sampling_ratio, max_features=max_features, warm_start=True)
    run = _Run(source.problem(seed, left_out), model, form)
    variants, alarms = [], []
    for size in sizes:
        run.model.set_params(n_estimators=size)
        run.fit()
        alarms.append(run.predict(run.model.predict))
        variants.append({"n_base": size, "timed_n_base": size} | run.costs())
    return _answer(variants, alarms)


def fit_adaboost(
    source: Source, seed: int, left_out: int | None, base: Any, form: Form, sizes: Sequence[int]
) -> dict[str, Any]:
    """scikit-learn's AdaBoost. It stops at a learner that makes no error, so a later stage may not exist."""
    run = _Run(source.problem(seed, left_out), AdaBoostClassifier(base, n_estimators=sizes[-1]), form)
    run.fit()
    stages = run.predict(lambda X: list(run.model.staged_predict(X)))
    costs = run.costs() | {"timed_n_base": sizes[-1]}
    return _answer([{"n_base": size} | costs for size in sizes], [stages[:size][-1] for size in sizes])


def _answer(variants: list[Settings], alarms: list[np.ndarray]) -> dict[str, Any]:
    """One bit for each variant and held-out row, from which any score or interval can be had later."""
    return {"variants": variants, "alarms": np.packbits(np.array(alarms, dtype=bool), axis=1)}


def configured(model: Any, problem: Problem) -> Any:
    """A copy of `model` in which every part has the problem's seed and contamination, and one thread."""
    model = clone(model, safe=False)
    wanted = {"random_state": problem.seed, "contamination": problem.contamination, "n_jobs": 1}
    for part in _parts(model):
        own = {name: value for name, value in part.get_params(deep=False).items() if name in wanted}
        if type(part).__module__.startswith("sklearn") and own.get("n_jobs") is None:
            own.pop("n_jobs", None)  # there None is one thread already, and some estimators warn of any other
        part.set_params(**{name: wanted[name] for name in own})
    return model


def _parts(model: Any) -> list[Any]:
    """The estimators in `model`, itself included."""
    nested = model.get_params().values() if hasattr(model, "get_params") else ()
    return [part for part in (model, *nested) if hasattr(part, "get_params") and not isinstance(part, type)]


class _Run:
    """A model on a problem, and what it has cost."""

    def __init__(self, problem: Problem, model: Any, form: Form) -> None:
        self.model = configured(model, problem)
        self._X, self._held_out = problem.features(form)
        self._y = None if detectors.is_detector(model) else problem.y_train
        # PyOD checks its own input. Some detectors then call scikit-learn hundreds of times, and its checks
        # of the same input would be two fifths of their time.
        self._unchecked = dict.fromkeys(("assume_finite", "skip_parameter_validation"), self._y is None)
        self._fit_seconds = self._predict_seconds = 0.0
        self._warm_up(problem)

    def fit(self) -> None:
        started = time.process_time()
        with config_context(**self._unchecked):
            self.model.fit(self._X, self._y)
        self._fit_seconds += time.process_time() - started

    def predict(self, method: Callable[[Any], Any]) -> Any:
        started = time.process_time()
        with config_context(**self._unchecked):
            predicted = method(self._held_out)
        self._predict_seconds = time.process_time() - started
        return predicted

    def likelier_class(self, X: Any) -> np.ndarray:
        """`predict`, for a base that has only probabilities."""
        return np.argmax(self.model.predict_proba(X), axis=1)

    def costs(self) -> Settings:
        return {
            "fit_seconds": self._fit_seconds,
            "predict_microseconds": 1e6 * self._predict_seconds / len(self._held_out),
            "model_bytes": len(cloudpickle.dumps(self.model, pickle.HIGHEST_PROTOCOL)),
        }

    def _warm_up(self, problem: Problem) -> None:
        """A first fit in a process also loads or compiles kernels, which is no cost of the model."""
        kinds = frozenset(map(type, _parts(self.model)))
        if kinds in _warmed_up:
            return
        _warmed_up.add(kinds)
        rows = stratified_order(problem.y_train)[:_WARM_UP_ROWS]
        X = self._X.take(rows, axis=0)
        with suppress(Exception):  # so few rows may not do, and a real fault shows in the real fit
            small = clone(self.model)
            small.set_params(**dict.fromkeys({"n_base", "n_estimators"} & small.get_params().keys(), 2))
            small.fit(X, None if self._y is None else self._y[rows])
            small.predict(X)
            small.learner_outputs(X)
