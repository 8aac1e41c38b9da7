"""A table as binary problems: its split for each seed, and the variants that leave one attack out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from confide.metrics.open_set import LeaveOneAttackOut
from confide.tables.preprocessing import Preprocessor
from confide.tables.repeats import row_hashes
from confide.tables.splits import holdout

VALIDATION_SHARE, TEST_SHARE = 0.2, 0.3

# What a model is given: the table as it was read, or numbers only, which may be scaled to [0, 1].
Form = Literal["raw", "numbers", "scaled"]

_MOST_CATEGORIES = 16


@dataclass
class Source:
    """The rows that a campaign takes from one table. `y` holds positions in `classes`."""

    X: pd.DataFrame
    y: np.ndarray
    classes: list[str]
    normal: int
    _latest: "Problem | None" = field(default=None, repr=False)

    def problem(self, seed: int, left_out: int | None = None) -> "Problem":
        """Trials come problem by problem, so keeping the latest prepares each once in a worker."""
        if self._latest is None or (self._latest.seed, self._latest.left_out) != (seed, left_out):
            self._latest = Problem(self, seed, left_out)
        return self._latest

    def attacks_to_leave_out(self) -> list[int]:
        """The attack classes with ten test rows or more, largest first. A lone attack class must stay."""
        if len(self.classes) < 3:
            return []
        attacks = LeaveOneAttackOut(self.normal, TEST_SHARE).attacks(self.y)
        sizes = np.bincount(self.y)
        return sorted(map(int, attacks), key=lambda attack: -sizes[attack])

    @cached_property
    def row_hashes(self) -> np.ndarray:
        return row_hashes(self.X)

    def __getstate__(self) -> dict[str, Any]:
        return {"X": self.X, "y": self.y, "classes": self.classes, "normal": self.normal, "_latest": None}


class Problem:
    """Normal against attack. A left-out attack is among the test rows only, so no choice can see it."""

    def __init__(self, source: Source, seed: int, left_out: int | None) -> None:
        self.source, self.seed, self.left_out = source, seed, left_out
        halves = holdout(source.y, VALIDATION_SHARE + TEST_SHARE, seed)
        rest = holdout(source.y[halves.test], TEST_SHARE / (VALIDATION_SHARE + TEST_SHARE), seed)
        train, validation, self.test = halves.train, halves.test[rest.train], halves.test[rest.test]
        self.train, self.validation = (rows[source.y[rows] != left_out] for rows in (train, validation))
        self.held_out = np.concatenate([self.validation, self.test])
        self.is_attack = source.y != source.normal
        self._forms: dict[Form, tuple[Any, Any]] = {}

    @property
    def y_train(self) -> np.ndarray:
        return self.is_attack[self.train].astype(np.int64)

    @property
    def contamination(self) -> float:
        """What a detector is told: the training rows' share of attacks, up to the most that PyOD takes."""
        return min(float(self.y_train.mean()), 0.5)

    def features(self, form: Form) -> tuple[Any, Any]:
        """The training rows and the held-out ones, with preprocessing learnt from the former alone."""
        if form not in self._forms:
            train, held_out = self.source.X.iloc[self.train], self.source.X.iloc[self.held_out]
            if form != "raw":
                prepare = Preprocessor(scale=form == "scaled", max_categories=_MOST_CATEGORIES).fit(train)
                train, held_out = prepare.transform(train), prepare.transform(held_out)
            self._forms[form] = train, held_out
        return self._forms[form]

    def is_new(self) -> np.ndarray:
        """Which test rows repeat no training row."""
        hashes = self.source.row_hashes
        return ~np.isin(hashes[self.test], hashes[self.train])
