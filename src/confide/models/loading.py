"""Open a model file as a model for raw rows, which is what every command takes."""

import os
from typing import Any

from confide.ensembles.detectors import detects
from confide.models.file import load
from confide.models.table_model import TableModel
from confide.support.errors import ConfideError
from confide.tables.encoding import ColumnEncoder
from confide.tables.names import unique_names
from confide.tables.schema import Schema


def load_table_model(path: str | os.PathLike[str]) -> TableModel:
    """Load a model file as a model for raw rows, even if it was saved as a bare estimator."""
    if not os.path.exists(path):
        raise ConfideError(f"There is no model file {path}. Make one with `confide fit`.")
    model = load(path)
    return model if isinstance(model, TableModel) else TableModel(_schema_of(model, path), model)


def _schema_of(estimator: Any, path: str | os.PathLike[str]) -> Schema:
    """What an estimator that was fitted on a DataFrame knows of its columns."""
    if not hasattr(estimator, "feature_names_in_"):
        raise ConfideError(
            f"{path} holds a {type(estimator).__name__} that does not know its columns' names. "
            "Fit it on a DataFrame, or with `confide fit`."
        )
    from sklearn.base import is_classifier

    names = list(map(str, estimator.feature_names_in_))
    # `Abstaining` leaves the columns to the estimator in it.
    encoder = getattr(getattr(estimator, "estimator_", estimator), "encoder_", ColumnEncoder())
    label = (
        unique_names([*names, "label"])[-1] if is_classifier(estimator) and not detects(estimator) else None
    )
    answers = [label] if label else []
    return Schema(
        names + answers,
        label,
        names,
        categories={names[at]: values for at, values in encoder.categories.items()},
        long_integers=[names[at] for at, ruler in encoder.rulers.items() if ruler.origin],
        gappy=names,
        answers=answers,
    )
