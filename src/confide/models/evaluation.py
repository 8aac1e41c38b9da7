"""Score a model against labelled rows: what `confide evaluate` does."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from confide import metrics
from confide.metrics.open_set import open_set_scores
from confide.models.scoring import normal_class
from confide.models.table_model import TableModel
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger, report
from confide.tables.columns import read_text
from confide.tables.conforming import Conformer, Findings, InputCheck
from confide.tables.formats.source import Job, ReadOptions
from confide.tables.labels import benign_class, class_key, find_class, guess_label
from confide.tables.names import find_column, match_names
from confide.tables.pipeline import in_order
from confide.tables.reading import Data, open_sources

Pairs = Counter[tuple[Any, Any]]  # rows by true class and answer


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
    A detector is scored on normal rows against all others. `label` is by default the training label.
    """
    if false_alarm_rate is not None:
        model = model.with_false_alarm_rate(false_alarm_rate)
    if label is None:
        label = model.schema.label or guess_label(model.schema.answers)
    if label is None:
        raise ConfideError("This model was fitted with no label. Name the data's label column with --label.")
    pairs = _count_pairs(model, data, label, ReadOptions(**reading))
    if model.schema.label is None:
        pairs, normal = _as_detections(pairs, normal), "normal"
        classes = ["normal"]
    else:
        classes, normal = model.classes_.tolist(), normal_class(model, normal)
        pairs = _in_training_spelling(pairs, classes)
    counts = list(pairs.values())
    truth, answers = (np.repeat(np.array(side, object), counts) for side in zip(*pairs, strict=True))
    unseen = sorted({true for true, _ in pairs}.difference(classes), key=str)
    unknown = getattr(model.estimator, "unknown_label_", None)
    # For a model that can say "unknown", that is the right answer to a class that it never saw.
    expected = np.where(pd.Series(truth).isin(unseen), unknown, truth) if unknown else truth
    scores = metrics.score(expected, answers)
    interval = metrics.mcc_interval_from_confusion(scores.confusion)
    result = scores.to_dict() | {"mcc_interval": [interval.low, interval.high]}
    result["unseen_classes"] = unseen if model.schema.label else []
    if normal is not None:
        alarms = open_set_scores(
            truth, answers, normal_label=normal, known_classes=classes, unknown_label=unknown
        )
        budget = model.estimator.false_alarm_rate if model.has_budget else None
        result["alarms"] = {"normal_class": normal, "budget": budget} | asdict(alarms)
    return result


def _count_pairs(model: TableModel, data: Data, label: str | int, options: ReadOptions) -> Pairs:
    pairs: Pairs = Counter()
    conform = Conformer(model.schema)
    for source in open_sources(data, options, model.schema.expected((label,))):
        check = InputCheck(model.schema, source, lenient=False)
        for block, findings in in_order(
            partial(_block_pairs, model, conform, label, job) for job in source.jobs
        ):
            check.add(findings)
            pairs += block
            report("Scoring rows", pairs.total(), None)
        check.finish()
    report("Scoring rows", pairs.total(), pairs.total())
    labelled = Counter({pair: count for pair, count in pairs.items() if pair[0] is not None})
    if not labelled:
        raise ConfideError(
            f"No row has a value in {label!r}, so there is nothing to score. Give labelled rows."
        )
    if unlabelled := pairs.total() - labelled.total():
        logger.warning(
            f"Left out {unlabelled:,} of {pairs.total():,} rows, which have no value in {label!r}."
        )
    return labelled


def _block_pairs(model: TableModel, conform: Conformer, label: str | int, job: Job) -> tuple[Pairs, Findings]:
    batch = job()
    X, findings = conform(batch)
    if len(X) == 0:
        return Counter(), findings
    schema, name = model.schema, find_column(label, batch.names)
    truth = read_text(batch.cells[name], batch.spelling.also_missing(schema.missing)).dictionary_decode()
    if schema.blank_class and match_names([str(schema.label)], [name]):
        truth = truth.fill_null(schema.blank_class)
    return Counter(zip(truth.to_pylist(), model.answer(X)["prediction"].tolist(), strict=True)), findings


def _in_training_spelling(pairs: Pairs, classes: list[Any]) -> Pairs:
    """Count "Normal " as the class "normal", and "1.0" as the class 1."""
    spelled = {class_key(name): name for name in classes}
    known = set(spelled)
    respelled: Pairs = Counter()
    for (true, answer), count in pairs.items():
        respelled[spelled.setdefault(class_key(true), true), answer] += count
    if known.isdisjoint(class_key(true) for true, _ in pairs):
        found = name_some(dict.fromkeys(true for true, _ in pairs), 4)
        logger.warning(f"None of these labels ({found}) is a class of the model ({name_some(classes, 4)}).")
    return respelled


def _as_detections(pairs: Pairs, normal: Any) -> Pairs:
    """Both the truth and a detector's 0 and 1, as "normal" or "anomaly"."""
    found = list(dict.fromkeys(true for true, _ in pairs))
    if normal is None:
        normal = 0 if set(map(class_key, found)) <= {0, 1} else benign_class(found)
        if normal is None:
            raise ConfideError(f"Say which of {name_some(found)} is the normal class, with --normal.")
    else:
        find_class(normal, found)
    detections: Pairs = Counter()
    for (true, answer), count in pairs.items():
        is_normal = class_key(true) == class_key(normal)
        detections["normal" if is_normal else "anomaly", "anomaly" if answer else "normal"] += count
    return detections
