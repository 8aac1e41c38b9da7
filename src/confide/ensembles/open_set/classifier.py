"""`OpenSetClassifier`: normal, a known attack or "unknown", within a false-alarm budget."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from confide.ensembles.bagging import ConfidenceBagging
from confide.ensembles.detectors import detects
from confide.ensembles.foreign_learners import take_rows
from confide.ensembles.fusion import across_classes
from confide.ensembles.open_set import budget
from confide.ensembles.open_set.base import AlarmModel, seeded
from confide.ensembles.open_set.columns import sample_rows
from confide.ensembles.open_set.labels import answers_with, unused_label
from confide.ensembles.open_set.novelty import Rarity, grow_support
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.support.threads import thread_count
from confide.tables.labels import benign_class
from confide.trees import inputs
from confide.trees.boxes import BoxForest

_NORMAL_TREES, _ATTACK_TREES = 16, 6
_PLENTY = 100_000  # rows, for the boxes and for the trial run
_ROOT = np.log(10) / 2
_NOVELTY_SHARE = 0.2  # about this much of the budget goes to rows far from training, the rest to the ensemble
_OWN_ROWS_DISOWNED = 0.015  # the share of an attack's own rows that may lie too far out to get its name
_LEAST_PROBABILITY_TO_NAME = 0.4


class OpenSetClassifier(ClassifierMixin, AlarmModel):
    """A classifier that also raises alarms for attacks that it was never trained on.

    The alarm score adds the ensemble's odds of a known attack to the rarity of the row's distance from
    normal training rows. An alarm takes a known attack's name if the ensemble favours that attack and the
    row lies among that attack's training rows. Any other alarm is "unknown".

    Parameters
    ----------
    normal_label : a value of y, or None
        The benign class. None takes the class called normal, benign, healthy or the like.
    false_alarm_rate : float
        The share of normal rows that may raise an alarm. `set_params` changes it with no refit.
    clf : classifier with `predict_proba`, or None
        What tells the known classes apart. None is `ConfidenceBagging()`, which catches more unseen
        attacks than boosting does.
    unknown_label : text or a number
        The answer for an unseen attack. With numeric classes, a number such as -1 keeps `predict` numeric.
    n_jobs : int or None
        Threads; None is every core. It never changes a result.
    random_state : int, generator or None

    Attributes
    ----------
    classes_ : the classes of y
    normal_label_, unknown_label_ : the two answers that are no known attack
    ensemble_ : the fitted `clf`, or None if y held normal rows alone
    """

    def __init__(
        self,
        normal_label: Any = None,
        false_alarm_rate: float = 0.01,
        *,
        clf: Any = None,
        unknown_label: Any = "unknown",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.normal_label = normal_label
        self.false_alarm_rate = false_alarm_rate
        self.clf = clf
        self.unknown_label = unknown_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train afresh. With no `y`, every row is taken to be normal."""
        X, codes, rng = self._start_fit(X)
        clf = ConfidenceBagging() if self.clf is None else self.clf
        is_classifier = hasattr(clf, "predict_proba") and not detects(clf)
        inputs.require("clf", clf, is_classifier, "a classifier with predict_proba")
        labels = self._learn_labels(y, len(codes))
        normal = np.flatnonzero(labels == self.normal_index_)
        units = budget.Units.of(codes[normal])
        held = budget.hold_out(units, self.false_alarm_rate, rng)

        attacks, trained = np.flatnonzero(labels != self.normal_index_), normal[~held]
        self._learn_columns(codes, trained, attacks, rng)

        def learn(rows: np.ndarray) -> None:
            self.ensemble_ = None
            if len(attacks):
                unfitted = seeded(clf, rng, self.n_jobs)
                self.ensemble_ = unfitted.fit(take_rows(X, rows), self.classes_[labels[rows]])
            boxed = sample_rows(rows[labels[rows] == self.normal_index_], _PLENTY, codes.shape[1], rng)
            points = self.space_.points(codes[boxed])
            self.normal_boxes_ = grow_support(points, _NORMAL_TREES, rng, thread_count(self.n_jobs))

        # Learners flatter the rows that they saw, so a trial run shows how new normal rows will score.
        grown, tried = (trained[part] for part in units.among(~held).trial_split(rng))
        learn(_thinned(np.sort(np.r_[grown, attacks]), labels, rng))
        tried = sample_rows(tried, _PLENTY, 1, rng)
        attack_odds = _log_odds(self._attack_proba(take_rows(X, tried)))
        self.attack_rarity_ = Rarity.of(attack_odds, least_slope=1)
        self.distance_rarity_ = Rarity.of(self._distance(self.normal_boxes_, codes[tried]))
        self.proven_rarity_ = float(np.log10(len(tried)))

        learn(np.sort(np.r_[trained, attacks]))
        self._learn_attack_supports(codes, labels, rng)
        self._learn_profiles(codes, trained, rng)
        self.calibration_ = self._calibration(X, codes, normal[held], units.among(held))
        if len(attacks):
            self._tell_if_attacks_pass(X, codes, sample_rows(attacks, 1_000, codes.shape[1], rng))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, where "unknown" is the right answer for a class that training did not have."""
        known, labels = set(self.classes_.tolist()), np.asarray(y, dtype=object).ravel()
        due = np.array([label if label in known else self.unknown_label_ for label in labels], dtype=object)
        return float(np.average(due == self.predict(X).astype(object), weights=sample_weight))

    def _learn_labels(self, y: Any, n_rows: int) -> np.ndarray:
        if y is None:
            y = np.full(n_rows, "normal" if self.normal_label is None else self.normal_label)
        self.classes_, labels = inputs.check_labels(y, n_rows)
        names = self.classes_.tolist()
        self.normal_index_ = self._find_normal(names)
        self.normal_label_, self.unknown_label_ = (
            names[self.normal_index_],
            unused_label(self.unknown_label, self.classes_),
        )
        return labels

    def _find_normal(self, names: list[Any]) -> int:
        wanted = benign_class(names) if self.normal_label is None else self.normal_label
        if wanted not in names:
            fault = "No class is named as benign" if wanted is None else f"No row is labelled {wanted!r}"
            kind = type(names[0]).__name__
            raise ConfideError(f"{fault}. Set normal_label to one of {name_some(names)} (type {kind}).")
        return names.index(wanted)

    def _learn_attack_supports(self, codes: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
        """For each attack, boxes around its rows, and how far outside them a row may still be named."""
        threads, n_classes = thread_count(self.n_jobs), len(self.classes_)
        self.attack_boxes_: dict[int, BoxForest] = {}
        self.attack_reach_ = np.zeros(n_classes)
        for label, rows in _rows_by_value(labels).items():
            if label != self.normal_index_:
                own = codes[sample_rows(rows, 8_000, codes.shape[1], rng)]
                points, (grown, tried) = self.space_.points(own), budget.Units.of(own).trial_split(rng)
                boxes = grow_support(points[grown], _ATTACK_TREES, rng, threads, room=1 / n_classes)
                self.attack_boxes_[label] = boxes
                self.attack_reach_[label] = np.quantile(
                    boxes.distance(points[tried]), 1 - _OWN_ROWS_DISOWNED, method="higher"
                )

    def _tell_if_attacks_pass(self, X: Any, codes: np.ndarray, attacks: np.ndarray) -> None:
        """Warn where the budget lets through even the attacks that the ensemble was trained on."""
        scores = self._score(take_rows(X, attacks), codes[attacks])
        if (caught := np.mean(scores > self.threshold_)) >= 0.8:
            return
        needed = np.quantile(scores, 0.1)
        rates = (
            rate
            for rate in (0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5)
            if rate > self.false_alarm_rate
        )
        enough = next((rate for rate in rates if self.calibration_.threshold(rate) < needed), None)
        logger.warning(
            f"At a false-alarm rate of {self.false_alarm_rate:g}, only {caught:.0%} of the training attacks "
            f"raise an alarm: too many of the {len(self.calibration_.scores):,} held-out normal rows look as "
            "suspicious. "
            + (f"A rate of {enough:g} would catch 90% of them. " if enough else "")
            + "More normal rows, or more telling columns, may help."
        )

    def _attack_proba(self, X: Any) -> np.ndarray:
        """The ensemble's probabilities, with 0 for the normal class."""
        if self.ensemble_ is None or X.shape[0] == 0:
            return np.zeros((X.shape[0], len(self.classes_)))
        proba = np.nan_to_num(
            np.asarray(self.ensemble_.predict_proba(X), np.float64), nan=1 / len(self.classes_)
        )
        proba[:, self.normal_index_] = 0
        return proba

    def _score(self, X: Any, codes: np.ndarray) -> np.ndarray:
        return self._joined(self._attack_proba(X), codes)

    def _joined(self, attack_proba: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Sum the square roots of the two rarities: either alone can raise an alarm, and together sooner."""
        known = self.attack_rarity_(_log_odds(attack_proba)) + np.log10(1 - _NOVELTY_SHARE)
        novel = self.distance_rarity_(self._distance(self.normal_boxes_, codes))
        # Past what the trial's rows can show, novelty rises slowly. Otherwise one stray normal row among
        # a few held-out ones would lift the threshold above attacks that the ensemble is sure of.
        beyond = np.maximum(novel - self.proven_rarity_, 0)
        novel = (
            np.minimum(novel, self.proven_rarity_)
            + np.log10(1 + np.log(10) * beyond)
            + np.log10(_NOVELTY_SHARE)
        )
        return np.logaddexp(known * _ROOT, novel * _ROOT) / _ROOT

    def _judge(self, X: Any, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        proba = self._attack_proba(X)
        attack = proba.sum(axis=1)
        score = self._joined(proba, codes)
        alarms, unknown = np.flatnonzero(score > self.threshold_), len(self.classes_)
        answer, confidence = np.full(len(codes), self.normal_index_), self._sureness(score)
        answer[alarms] = unknown
        for label, places in _rows_by_value(proba[alarms].argmax(axis=1)).items():
            rows = alarms[places][proba[alarms[places], label] >= _LEAST_PROBABILITY_TO_NAME]
            if len(rows):
                rows = rows[
                    self._distance(self.attack_boxes_[label], codes[rows]) <= self.attack_reach_[label]
                ]
                answer[rows] = label
                confidence[rows] *= proba[rows, label] / attack[rows]
        return answers_with(self.classes_, self.unknown_label_)[answer], confidence, score


def _thinned(rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plenty of `rows` but no more, with every class among them."""
    if len(rows) <= _PLENTY:
        return rows
    one_of_each = rows[np.unique(labels[rows], return_index=True)[1]]
    return np.union1d(sample_rows(rows, _PLENTY, 1, rng), one_of_each)


def _log_odds(attack_proba: np.ndarray) -> np.ndarray:
    attack = across_classes(np.add, attack_proba)
    return np.log10((attack + 0.01) / (1.01 - attack))


def _rows_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))
