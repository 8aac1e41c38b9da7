"""Scores for alarms: false alarms beside recall of known and unseen attacks, and risk against coverage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from confide.support.errors import ConfideError, name_some


@dataclass(frozen=True)
class OpenSetScores:
    """What an alarm costs and what it catches. A share of no rows is None."""

    false_alarm_rate: float | None  # normal rows that raise an alarm
    known_recall: float | None  # rows of trained attack classes that raise one
    known_named: float | None  # of those alarms, the ones that name the right class
    unseen_recall: float | None  # rows of classes absent from training that raise one: rec-unk
    unseen_called_unknown: float | None  # of those alarms, the ones that say "unknown"
    normal_rows: int
    known_rows: int
    unseen_rows: int


def open_set_scores(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normal_label: Any,
    known_classes: Iterable[Any],
    unknown_label: Any = "unknown",
) -> OpenSetScores:
    """Score predictions, counting every answer but `normal_label` as an alarm."""
    truth, answer = _same_length(np.asarray(y_true, dtype=object), np.asarray(y_pred, dtype=object))
    trained = set(known_classes)
    if normal_label not in trained:
        raise ConfideError(
            f"The normal label {normal_label!r} is not among the classes {name_some(trained)}."
        )
    normal = truth == normal_label
    unseen = np.fromiter((label not in trained for label in truth), bool, len(truth))
    known = ~normal & ~unseen
    alarm = answer != normal_label
    return OpenSetScores(
        false_alarm_rate=_share(alarm[normal]),
        known_recall=_share(alarm[known]),
        known_named=_share((answer == truth)[known & alarm]),
        unseen_recall=_share(alarm[unseen]),
        unseen_called_unknown=_share(answer[unseen & alarm] == unknown_label),
        normal_rows=int(normal.sum()),
        known_rows=int(known.sum()),
        unseen_rows=int(unseen.sum()),
    )


def rec_unk(
    y_true: ArrayLike, y_pred: ArrayLike, *, normal_label: Any, known_classes: Iterable[Any]
) -> float:
    """The share of rows from classes absent from training that raise an alarm.

    Always alarming scores 1, so report it with the false alarms, as `open_set_scores` does.
    """
    scores = open_set_scores(y_true, y_pred, normal_label=normal_label, known_classes=known_classes)
    if scores.unseen_recall is None:
        raise ConfideError("Every row's class was in training. rec-unk needs rows of a class that was not.")
    return scores.unseen_recall


def recall_at_false_alarms(normal_scores: ArrayLike, attack_scores: ArrayLike, rate: float = 0.01) -> float:
    """Recall where the ROC curve reaches `rate` false alarms. The curve runs straight through tied scores."""
    normal, attack = np.sort(np.asarray(normal_scores)), np.asarray(attack_scores)
    if not (len(normal) and len(attack) and 0 <= rate < 1):
        raise ConfideError(
            "Recall at a false-alarm rate needs normal rows, attack rows and a rate in [0, 1)."
        )
    allowed = rate * len(normal)
    cut = normal[-1 - int(allowed + 1e-9)]
    share_of_tied = (allowed - np.sum(normal > cut)) / np.sum(normal == cut)
    return float(np.mean(attack > cut) + share_of_tied * np.mean(attack == cut))


class RiskCoverage(NamedTuple):
    """The rows with `confidence >= threshold` are `coverage` of all, and `risk` of them are wrong."""

    threshold: np.ndarray
    coverage: np.ndarray
    risk: np.ndarray


def risk_coverage(y_true: ArrayLike, y_pred: ArrayLike, confidence: ArrayLike) -> RiskCoverage:
    """The risk–coverage curve, with a point for each distinct confidence, highest first."""
    truth, answer, sureness = _same_length(np.asarray(y_true), np.asarray(y_pred), np.asarray(confidence))
    negated, level = np.unique(-sureness.astype(np.float64), return_inverse=True)
    answered = np.bincount(level).cumsum()
    wrong = np.bincount(level, weights=truth != answer).cumsum()
    return RiskCoverage(-negated, answered / len(truth), wrong / answered)


@dataclass
class LeaveOneAttackOut:
    """A scikit-learn splitter with a split for each attack class, which is absent from its training rows.

    One stratified draw puts `test_size` of each class among the test rows, which are the same in every split.
    A class with fewer than `min_test_rows` there is never left out.
    """

    normal_label: Any = "normal"
    test_size: float = 0.5
    min_test_rows: int = 10
    random_state: int | None = 0

    def attacks(self, y: ArrayLike) -> list[Any]:
        """The class that each split leaves out, in order."""
        return self._attacks(self._rows_by_class(y))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.attacks(y))

    def split(self, X: Any, y: ArrayLike, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows_by_class = self._rows_by_class(y)
        rng = np.random.default_rng(self.random_state)
        tested = np.zeros(sum(map(len, rows_by_class.values())), dtype=bool)
        for rows in rows_by_class.values():
            tested[rng.choice(rows, self._test_rows(rows), replace=False)] = True
        for attack in self._attacks(rows_by_class):
            trained = ~tested
            trained[rows_by_class[attack]] = False
            yield np.flatnonzero(trained), np.flatnonzero(tested)

    def _rows_by_class(self, y: ArrayLike) -> dict[Any, list[int]]:
        if y is None or not 0 < self.test_size < 1:
            raise ConfideError("LeaveOneAttackOut needs the labels y, and a test_size between 0 and 1.")
        rows: dict[Any, list[int]] = {}
        for row, label in enumerate(np.asarray(y, dtype=object)):
            rows.setdefault(label, []).append(row)
        if self.normal_label not in rows:
            raise ConfideError(
                f"No row is labelled {self.normal_label!r}. Set normal_label to one of {name_some(rows)}."
            )
        return rows

    def _attacks(self, rows_by_class: dict[Any, list[int]]) -> list[Any]:
        large = (
            label for label, rows in rows_by_class.items() if self._test_rows(rows) >= self.min_test_rows
        )
        return sorted((label for label in large if label != self.normal_label), key=str)

    def _test_rows(self, rows: list[int]) -> int:
        return int(self.test_size * len(rows))


def _share(flags: np.ndarray) -> float | None:
    return float(np.mean(flags)) if len(flags) else None


def _same_length(*columns: np.ndarray) -> tuple[np.ndarray, ...]:
    if len({column.shape for column in columns}) > 1 or columns[0].ndim != 1:
        shapes = ", ".join(str(column.shape) for column in columns)
        raise ConfideError(f"Expected one value a row in each input, but their shapes are {shapes}.")
    return columns
