"""One thing to predict from the split rows, with each fold preprocessed on its own training rows."""

import time
from dataclasses import dataclass

import numpy as np

from confide.experiments.runner import Table
from confide.experiments.study.rows import Rows
from confide.experiments.study.settings import Settings
from confide.experiments.study.trials import Prepared
from confide.metrics import Scores, confusion_from_codes
from confide.tables.preprocessing import Preprocessor

TUNING_ROWS = 20_000


@dataclass(frozen=True)
class Ready:
    """A table for the workers, and the preprocessing that made it."""

    table: Table
    preprocessor: Preprocessor


class Problem:
    """Labels are codes: positions in `names`, which starts with the `classes` that training has."""

    def __init__(self, rows: Rows, settings: Settings, only: int | None = None) -> None:
        """With `only`, the problem is that class against the rest."""
        self.rows, self.settings = rows, settings
        self.classes, self.names, self.y, self.y_test = rows.classes, rows.names, rows.y, rows.y_test
        if only is not None:
            name = rows.names[only]
            self.names = [f"not {name}", name]
            self.classes = np.array(self.names, dtype=object)
            self.y, self.y_test = (rows.y == only).astype(np.intp), (rows.y_test == only).astype(np.intp)
        self.counts = np.bincount(self.y, minlength=len(self.classes))
        self.fold_rows = max(len(fold.learn) for fold in rows.folds)
        self.least_rows = max(200, 3 * len(rows.classes))  # every prefix this long holds every class
        # Out-of-fold predictions are the folds' held rows, one fold after another.
        self.truth = np.concatenate([self.y[fold.held] for fold in rows.folds])
        self.fold_of = np.repeat(np.arange(len(rows.folds)), [len(fold.held) for fold in rows.folds])
        self._folds: dict[tuple[int, int], Ready] = {}
        started = time.monotonic()
        self.final = self._prepare(rows.learn, None)
        self.preparing_seconds = time.monotonic() - started

    def fold(self, number: int, rows: int) -> Ready:
        """Fold `number`, with at least `rows` training rows. A long fold is prepared whole only on need."""
        fold = self.rows.folds[number]
        size = min(len(fold.learn), TUNING_ROWS) if rows <= TUNING_ROWS else len(fold.learn)
        if (number, size) not in self._folds:
            self._folds[number, size] = self._prepare(fold.learn[:size], fold.held)
        return self._folds[number, size]

    def informers(self, number: int) -> np.ndarray:
        """The out-of-fold rows from which a vote's weights or a stack may learn, to predict fold `number`."""
        return self.fold_of < number if self.settings.time is not None else self.fold_of != number

    def scores(self, truth: np.ndarray, predicted: np.ndarray) -> Scores:
        return Scores(self.names, confusion_from_codes(truth, predicted, len(self.names)))

    def _prepare(self, learn: np.ndarray, held: np.ndarray | None) -> Ready:
        settings, X, y = self.settings, self.rows.X, self.y[learn]
        preprocessor = Preprocessor(settings.impute, scale=False, max_columns=settings.max_columns)
        numbers = preprocessor.fit_transform(X.take(learn), y)
        unseen = preprocessor.transform(self.rows.X_test if held is None else X.take(held))
        return Ready(Table(Prepared(numbers, y, unseen, len(self.classes))), preprocessor)


def overall(scores: Scores) -> dict[str, float]:
    """Each metric that a study offers. Precision, recall and F1 are means over the classes that occur."""
    occurs = scores.support > 0
    return {
        "mcc": scores.mcc,
        "accuracy": scores.accuracy,
        "precision": float(scores.precision[occurs].mean()),
        "recall": float(scores.recall[occurs].mean()),
        "f1": float(scores.f1[occurs].mean()),
    }
