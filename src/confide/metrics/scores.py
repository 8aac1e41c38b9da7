"""Scores of predicted labels against true ones. Every score follows from the confusion matrix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from confide.metrics.labels import Labels, encode_labels
from confide.support.errors import ConfideError

MOST_CLASSES = 10_000  # their confusion matrix takes 800 MB


@dataclass(frozen=True, eq=False)
class Scores:
    """A confusion matrix and the scores that follow from it. Adding two pools their rows.

    Scores by class are arrays in the order of `classes`. A ratio over no rows is 0.
    """

    classes: list[Any]
    confusion: NDArray[np.int64]  # [true class, predicted class]

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def support(self) -> NDArray[np.int64]:
        """How many rows truly belong to each class."""
        return self.confusion.sum(axis=1)

    @property
    def mcc(self) -> float:
        return float(mcc_from_confusion(self.confusion))

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.rows)

    @property
    def precision(self) -> NDArray[np.float64]:
        return _ratio(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def recall(self) -> NDArray[np.float64]:
        return _ratio(self.confusion.diagonal(), self.support)

    @property
    def f1(self) -> NDArray[np.float64]:
        return _ratio(2 * self.confusion.diagonal(), self.support + self.confusion.sum(axis=0))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that occur or were predicted."""
        return float(self.f1[self.support + self.confusion.sum(axis=0) > 0].mean())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        return float(self.recall[self.support > 0].mean())

    @property
    def majority_class(self) -> Any:
        return self.classes[self.support.argmax()]

    @property
    def majority_accuracy(self) -> float:
        """The accuracy of always answering `majority_class`. The MCC of that answer is 0."""
        return float(self.support.max() / self.rows)

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain data, ready for JSON."""
        by_class = zip(self.classes, self.precision, self.recall, self.f1, self.support, strict=True)
        return {
            "rows": self.rows,
            "mcc": self.mcc,
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "macro_f1": self.macro_f1,
            "majority": {"class": self.majority_class, "accuracy": self.majority_accuracy},
            "classes": [
                {"class": name, "precision": float(p), "recall": float(r), "f1": float(f1), "rows": int(rows)}
                for name, p, r, f1, rows in by_class
            ],
            "confusion": self.confusion.tolist(),
        }

    def __add__(self, other: "Scores") -> "Scores":
        classes = list(dict.fromkeys([*self.classes, *other.classes]))
        position = {name: index for index, name in enumerate(classes)}
        confusion = np.zeros((len(classes), len(classes)), np.int64)
        for part in (self, other):
            places = [position[name] for name in part.classes]
            confusion[np.ix_(places, places)] += part.confusion
        return Scores(classes, confusion)


def score(truth: Labels, predicted: Labels, classes: Iterable[Any] | None = None) -> Scores:
    """Score predictions. `classes` come first, in their order, then all other labels found, sorted."""
    names, (true_codes, predicted_codes) = encode_labels(truth, predicted, classes=classes)
    return Scores(names, confusion_from_codes(true_codes, predicted_codes, len(names)))


def mcc(truth: Labels, predicted: Labels) -> float:
    """The Matthews correlation, with its sign, for any number of classes; 0 if either side is constant."""
    return score(truth, predicted).mcc


def accuracy(truth: Labels, predicted: Labels) -> float:
    """The share of rows predicted rightly."""
    return score(truth, predicted).accuracy


def confusion_from_codes(truth: ArrayLike, predicted: ArrayLike, n_classes: int) -> NDArray[np.int64]:
    """Count [true class, predicted class] for labels that already are codes from 0 to `n_classes` - 1."""
    if n_classes > MOST_CLASSES:
        raise ConfideError(
            f"The labels have {n_classes:,} distinct values, and scores allow {MOST_CLASSES:,}. "
            "Give classes, not measurements or identifiers."
        )
    cells = np.asarray(truth, np.intp) * n_classes + np.asarray(predicted, np.intp)
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def mcc_from_confusion(confusion: ArrayLike) -> NDArray[np.float64]:
    """The MCC of one confusion matrix, or of each in a stack [..., true class, predicted class]."""
    counts = np.asarray(confusion, np.float64)
    return mcc_from_margins(np.trace(counts, axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2))


def mcc_from_margins(
    right: NDArray[np.float64], true: NDArray[np.float64], predicted: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Gorodkin's MCC from the count of right answers and the rows in each true and predicted class."""
    rows = true.sum(axis=-1, keepdims=True)
    covariance = right * rows[..., 0] - (true * predicted).sum(axis=-1)
    variances = (true * (rows - true)).sum(axis=-1) * (predicted * (rows - predicted)).sum(axis=-1)
    return np.clip(_ratio(covariance, np.sqrt(np.maximum(variances, 0))), -1, 1)


def _ratio(part: NDArray[Any], whole: NDArray[Any]) -> NDArray[np.float64]:
    return np.divide(part, whole, out=np.zeros(np.shape(whole)), where=whole > 0)
