"""Score a model against labelled rows: what `confide evaluate` does."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from confide import metrics
from confide.metrics.open_set import open_set_scores
from confide.models.scoring import normal_class
from confide.models.table_model import TableModel
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger, report
from confide.tables.conforming import Conformer
from confide.tables.formats.source import Batch, ReadOptions
from confide.tables.labels import class_key, find_class, guess_label, normal_among
from confide.tables.reading import Data

Tally = Counter[tuple[Any, Any, bool]]  # rows by true class, answer, and whether they repeat a training row


def evaluate(
    model: TableModel,
    data: Data,
    *,
    label: str | int | None = None,
    normal: Any = None,
    false_alarm_rate: float | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """MCC with its interval, accuracy, per-class scores, the confusion matrix and the majority baseline.

    Where a class is normal, "alarms" holds the false alarms and the recall of known and of unseen classes.
    "new_rows" scores the rows that repeat no training row, if the model knows its training rows.
    A detector is scored on normal rows against all others. `label` is by default the training label.
    """
    if false_alarm_rate is not None:
        model = model.with_false_alarm_rate(false_alarm_rate)
    if label is None:
        label = model.schema.label or guess_label(model.schema.answers)
    if label is None:
        raise ConfideError("This model was fitted with no label. Name the data's label column with --label.")
    tally = _tally(model, data, label, ReadOptions(**reading))
    if model.schema.label is None:
        tally, normal = _as_detections(tally, normal), "normal"
        classes = ["normal"]
    else:
        classes, normal = model.classes_.tolist(), normal_class(model, normal)
        tally = _in_training_spelling(tally, classes)
    counts = list(tally.values())
    truth, answers, repeats = (np.repeat(np.array(side, object), counts) for side in zip(*tally, strict=True))
    unseen = sorted({true for true, *_ in tally}.difference(classes), key=str)
    unknown = getattr(model.estimator, "unknown_label_", None)
    # For a model that can say "unknown", that is the right answer to a class that it never saw.
    expected = np.where(pd.Series(truth).isin(unseen), unknown, truth) if unknown else truth
    result = _scores(expected, answers)
    if model.training_hashes is not None:
        new = ~repeats.astype(bool)
        on_new = result if new.all() else _scores(expected[new], answers[new]) if new.any() else {"rows": 0}
        result["new_rows"] = {key: on_new.get(key) for key in ("rows", "mcc", "mcc_interval", "accuracy")}
    result["unseen_classes"] = unseen if model.schema.label else []
    if normal is not None:
        alarms = open_set_scores(
            truth, answers, normal_label=normal, known_classes=classes, unknown_label=unknown
        )
        budget = model.estimator.false_alarm_rate if model.has_budget else None
        result["alarms"] = {"normal_class": normal, "budget": budget} | asdict(alarms)
    return result


def _scores(truth: np.ndarray, answers: np.ndarray) -> dict[str, Any]:
    scores = metrics.score(truth, answers)
    interval = metrics.mcc_interval_from_confusion(scores.confusion)
    return scores.to_dict() | {"mcc_interval": [interval.low, interval.high]}


def _tally(model: TableModel, data: Data, label: str | int, options: ReadOptions) -> Tally:
    tally: Tally = Counter()
    conform = Conformer(model.schema)

    def count(X: pd.DataFrame, batch: Batch) -> Tally:
        answers, repeats = model.answer(X)["prediction"].tolist(), model.repeats_training(X).tolist()
        return Counter(zip(conform.labels(batch, label), answers, repeats, strict=True))

    for block in conform.each_batch(count, data, options, (label,)):
        tally += block
        report("Scoring rows", tally.total(), None)
    report("Scoring rows", tally.total(), tally.total())
    labelled = Counter({key: count for key, count in tally.items() if key[0] is not None})
    if not labelled:
        raise ConfideError(
            f"No row has a value in {label!r}, so there is nothing to score. Give labelled rows."
        )
    if unlabelled := tally.total() - labelled.total():
        logger.warning(
            f"Left out {unlabelled:,} of {tally.total():,} rows, which have no value in {label!r}."
        )
    return labelled


def _in_training_spelling(tally: Tally, classes: list[Any]) -> Tally:
    """Count "Normal " as the class "normal", and "1.0" as the class 1."""
    spelled = {class_key(name): name for name in classes}
    known = set(spelled)
    respelled: Tally = Counter()
    for (true, answer, repeats), count in tally.items():
        respelled[spelled.setdefault(class_key(true), true), answer, repeats] += count
    if known.isdisjoint(class_key(true) for true, *_ in tally):
        found = name_some(dict.fromkeys(true for true, *_ in tally), 4)
        logger.warning(f"None of these labels ({found}) is a class of the model ({name_some(classes, 4)}).")
    return respelled


def _as_detections(tally: Tally, normal: Any) -> Tally:
    """Both the truth and a detector's 0 and 1, as "normal" or "anomaly"."""
    found = list(dict.fromkeys(true for true, *_ in tally))
    if normal is None:
        normal = normal_among([*found, 0] if set(map(class_key, found)) == {1} else found)
        if normal is None:
            raise ConfideError(f"Say which of {name_some(found)} is the normal class, with --normal.")
    else:
        find_class(normal, found)
    detections: Tally = Counter()
    for (true, answer, repeats), count in tally.items():
        is_normal = class_key(true) == class_key(normal)
        detections["normal" if is_normal else "anomaly", "anomaly" if answer else "normal", repeats] += count
    return detections
