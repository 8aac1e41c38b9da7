"""Say what a model file or a table holds: what `confide inspect` does."""

import os
from textwrap import shorten
from typing import Any

from confide.models.file import describe, is_model_file
from confide.models.loading import load_table_model
from confide.tables.reading import Data, is_in_memory, list_paths


def inspect(target: Data, label: str | int | None = None, **options: Any) -> dict[str, Any]:
    """Plain data about a model file or a table; "kind" says which. `options` are those of `load_dataset`."""
    if not is_in_memory(target):
        target = list_paths(target)
        if len(target) == 1 and os.path.isfile(target[0]) and is_model_file(target[0]):
            return _inspect_model(target[0])
    from confide.tables.profile import profile_table

    return profile_table(target, label, **options)


def _inspect_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    summary = describe(path)
    facts = {"kind": "model"} | summary.to_dict()
    if summary.untrusted or not summary.model_type.endswith(".TableModel"):
        return facts
    model = load_table_model(path)
    schema, estimator = model.schema, model.estimator
    settings = model.final_step.get_params(deep=False) if hasattr(model.final_step, "get_params") else {}
    return facts | {
        "description": model.describe(),
        "parameters": {name: _plain(value) for name, value in settings.items()},
        "label": schema.label,
        "classes": model.classes_.tolist(),
        "normal_class": _plain(model.normal_class),
        "false_alarm_rate": estimator.false_alarm_rate if model.has_budget else None,
        "features": [{"name": name, "type": schema.type_of(name)} for name in schema.features],
        "left_out": schema.left_out,
    }


def _plain(value: Any) -> Any:
    return (
        value if isinstance(value, str | int | float | None) else shorten(str(value), 100, placeholder=" …")
    )
