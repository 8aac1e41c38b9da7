"""Say what a model file or a table holds: what `confide inspect` does."""

import os
from typing import Any

from confide.models.file import describe, is_model_file, load
from confide.models.table_model import TableModel
from confide.support.errors import ConfideError
from confide.tables.reading import Data, is_frame, list_paths


def load_table_model(path: str | os.PathLike[str]) -> TableModel:
    """Load a model file as a model for raw rows. A bare estimator is given the schema of its feature names."""
    if not os.path.exists(path):
        raise ConfideError(f"There is no model file {path}. Make one with `confide fit`.")
    model = load(path)
    if not isinstance(model, TableModel):
        raise ConfideError(
            f"{path} holds a bare {type(model).__name__}, which does not know how to read a table. "
            "Save what `confide.fit_table` returns, or use `confide fit`."
        )
    return model


def inspect(target: Data, label: str | int | None = None, **options: Any) -> dict[str, Any]:
    """Plain data about a model file or a table; "kind" says which. `options` are those of `load_dataset`."""
    if not is_frame(target):
        target = list_paths(target)
        if len(target) == 1 and os.path.isfile(target[0]) and is_model_file(target[0]):
            return _inspect_model(target[0])
    from confide.tables.profile import profile_table

    return profile_table(target, label, **options)


def _inspect_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    facts = {"kind": "model"} | describe(path).to_dict()
    return facts
