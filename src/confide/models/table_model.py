"""A fitted estimator together with the schema of its training table, so that raw rows go in."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from confide.ensembles.detectors import final_step
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.conforming import Conformer
from confide.tables.formats.source import Batch, ReadOptions
from confide.tables.labels import benign_class, class_key, guess_label, normal_among
from confide.tables.names import match_names
from confide.tables.reading import Data
from confide.tables.repeats import are_remembered
from confide.tables.schema import Schema


class TableModel:
    """Answers for raw rows: a DataFrame or files. Columns match by name and take the schema's types.

    `estimator` is any fitted classifier, detector or Pipeline that takes frames like `Dataset.X`.
    `training_hashes`, from `remember_rows`, lets `evaluate` tell the rows that it was trained on.
    """

    def __init__(self, schema: Schema, estimator: Any, training_hashes: np.ndarray | None = None) -> None:
        self.schema = schema
        self.estimator = estimator
        self.training_hashes = training_hashes

    def __repr__(self) -> str:
        return f"<TableModel: {self.describe()}>"

    def describe(self) -> str:
        """One line on what the model is."""
        task = f"{len(self.classes_):,} classes of {self.schema.label!r}" if self.schema.label else "no label"
        budget = f", {100 * self.estimator.false_alarm_rate:g}% false alarms" if self.has_budget else ""
        return f"{type(self.final_step).__name__}, {len(self.schema.features):,} features, {task}{budget}"

    @property
    def final_step(self) -> Any:
        return final_step(self.estimator)

    @property
    def classes_(self) -> np.ndarray:
        """The training classes; for a detector, 0 (normal) and 1 (outlier)."""
        return np.array([0, 1]) if self.schema.label is None else np.asarray(self.estimator.classes_)

    @property
    def has_budget(self) -> bool:
        """Whether the model keeps a false-alarm budget, and so scores and explains its alarms."""
        return hasattr(self.estimator, "verdicts")

    @property
    def normal_class(self) -> Any:
        """The answer that is not an alarm, or None if no class is known or named as benign."""
        if self.schema.label is None:
            return 0
        return getattr(self.estimator, "normal_label_", benign_class(self.classes_.tolist()))

    def predict(self, data: Data, **reading: Any) -> np.ndarray:
        return np.concatenate(self._each_batch(self.estimator.predict, data, reading))

    def predict_proba(self, data: Data, **reading: Any) -> np.ndarray:
        return np.concatenate(self._each_batch(self.estimator.predict_proba, data, reading))

    def score_rows(self, data: Data, *, explain: bool = False, **reading: Any) -> pd.DataFrame:
        """A row for each input row: `prediction`, `confidence` and, with a budget, `alarm_score` and `alarm`.

        `explain` adds `explanation`, which names the columns behind each alarm.
        """
        parts = self._each_batch(partial(self.answer, explain=explain), data, reading)
        frame = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame

    def features(self, data: Data, **reading: Any) -> pd.DataFrame:
        """The frame that the estimator is given for these rows."""
        return pd.concat(self._each_batch(lambda X: X, data, reading), ignore_index=True)

    def recalibrate(self, normal_data: Data, **reading: Any) -> "TableModel":
        """Reset the alarm threshold from a site's own normal rows. Rows labelled otherwise are left out."""
        self.require_budget("Recalibrating")
        X = self._normal_rows(normal_data, ReadOptions(**reading))
        # New rows of a few kinds may all have been seen before, but not new rows that mostly differ.
        if self.repeats_training(X).all() and X.duplicated().mean() < 0.5:
            raise ConfideError(
                "Every one of these rows was in training, and such rows would set too low a threshold. "
                "Give newer normal rows."
            )
        self.estimator.recalibrate(X)
        return self

    def repeats_training(self, X: pd.DataFrame) -> np.ndarray:
        """Which rows of a frame of `features` are known to have the features of a training row."""
        hashes = self.training_hashes
        return np.zeros(len(X), bool) if hashes is None else are_remembered(X, hashes)

    def with_params(self, **params: Any) -> "TableModel":
        """A model that shares this one's learners, with parameters that need no refit changed."""
        return TableModel(self.schema, copy(self.estimator).set_params(**params), self.training_hashes)

    def with_false_alarm_rate(self, rate: float) -> "TableModel":
        """A model that shares this one's learners but keeps another budget."""
        self.require_budget("A false-alarm rate")
        model = self.with_params(false_alarm_rate=rate)
        _ = model.estimator.threshold_  # refuses now, rather than in mid-stream, a rate that is too small
        return model

    def require_budget(self, what: str) -> None:
        if not self.has_budget:
            raise ConfideError(
                f"{what} needs a model with a false-alarm budget. Fit one with --normal CLASS."
            )

    def answer(self, X: pd.DataFrame, *, explain: bool = False) -> dict[str, np.ndarray]:
        """The columns of `score_rows`, for a frame that already conforms to the schema."""
        if explain:
            self.require_budget("Explaining alarms")
        if len(X) == 0:
            answers = {"prediction": self.classes_[:0], "confidence": np.empty(0)}
            answers |= {"alarm_score": np.empty(0), "alarm": np.empty(0, bool)} if self.has_budget else {}
        elif self.has_budget:
            answers = {name: column.to_numpy() for name, column in self.estimator.verdicts(X).items()}
        elif not hasattr(self.estimator, "predict_proba"):
            answers = {
                "prediction": self.estimator.predict(X),
                "confidence": self.estimator.predict_confidence(X),
            }
        else:
            from confide.ensembles.confidence import confidence_of  # loads Numba, which `inspect` can spare

            proba = self.estimator.predict_proba(X)
            confidence = confidence_of(proba, getattr(self.final_step, "confidence", "max"))
            answers = {"prediction": self.classes_[proba.argmax(axis=1)], "confidence": confidence}
        if explain:
            alarms = np.flatnonzero(answers["alarm"])
            answers["explanation"] = np.full(len(X), None, object)
            if len(alarms):
                answers["explanation"][alarms] = [str(why) for why in self.estimator.explain(X.iloc[alarms])]
        return answers

    def _each_batch(
        self, work: Callable[[pd.DataFrame], Any], data: Data, reading: dict[str, Any]
    ) -> list[Any]:
        return _some(Conformer(self.schema).each_batch(lambda X, _: work(X), data, ReadOptions(**reading)))

    def _normal_rows(self, data: Data, options: ReadOptions) -> pd.DataFrame:
        conform, label = Conformer(self.schema), self.schema.label

        def read(X: pd.DataFrame, batch: Batch) -> tuple[pd.DataFrame, pd.Series]:
            others = set(batch.names).difference(self.schema.features)
            name = match_names([label], others).get(label) if label else guess_label(sorted(others))
            return X, pd.Series(conform.labels(batch, name) if name else [None] * len(X), dtype=object)

        parts = zip(*_some(conform.each_batch(read, data, options, ("*",))), strict=True)
        X, labels = (pd.concat(part, ignore_index=True) for part in parts)
        found = labels.dropna().unique().tolist()
        normal = self.normal_class if label else normal_among(found)
        attacks = [name for name in found if normal is not None and class_key(name) != class_key(normal)]
        is_attack = labels.isin(attacks)
        if attacks and is_attack.all():
            raise ConfideError(f"Every row is labelled {name_some(attacks)}. Give rows that are {normal!r}.")
        if attacks:
            logger.warning(f"Left out {is_attack.sum():,} rows that are labelled {name_some(attacks)}.")
        return X[~is_attack]


def _some(results: Iterable[Any]) -> list[Any]:
    if listed := list(results):
        return listed
    raise ConfideError("There are no rows of data.")
