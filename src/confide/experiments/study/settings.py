"""What the user asks of a study, checked before any work starts, and written back as a command."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from confide.support.errors import ConfideError, name_some

METRICS = {"mcc": "MCC", "accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}
IMPUTERS = ("median", "knn", "row_average", "drop")


@dataclass(frozen=True)
class Settings:
    """The arguments of `confide.study`, which describes them, less those that do not change the result."""

    label: str | int | None = None
    test: Any = None
    test_share: float = 0.2
    group: str | int | None = None
    time: str | int | None = None
    folds: int = 3
    metric: str = "mcc"
    impute: str = "median"
    max_columns: int = 300
    models: Sequence[str] | None = None
    grids: Any = None
    full_grid: bool = False
    per_class: bool = False
    target: float | None = None
    rounds: int = 3
    time_budget: float = 600
    seed: int = 0
    table_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in (("metric", METRICS), ("impute", IMPUTERS)):
            if getattr(self, name) not in choices:
                raise ConfideError(
                    f"The {name} must be one of {name_some(choices)}, not {getattr(self, name)!r}."
                )
        for name, least in (("folds", 2), ("max_columns", 1), ("rounds", 0), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not least <= int(value) < 2**31:
                raise ConfideError(f"{name} must be a whole number from {least} to 2^31, not {value!r}.")
        for name, most in (("test_share", 1 - 1e-9), ("target", 1), ("time_budget", math.inf)):
            value = getattr(self, name)
            if not (name == "target" and value is None) and not (
                isinstance(value, Real) and 0 < float(value) <= most
            ):
                limit = " seconds" if most == math.inf else " and at most 1" if most == 1 else " and below 1"
                raise ConfideError(f"{name} must be above 0{limit}, not {value!r}.")
        if self.group is not None and self.time is not None:
            raise ConfideError("Rows can be split by group or by time, but not by both. Choose one.")

    def changed(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        given = {each.name: (getattr(self, each.name), each.default) for each in fields(self)}
        own = {
            name: value
            for name, (value, default) in given.items()
            if default is not MISSING and (value is not None if default is None else value != default)
        }
        options = {name: value for name, value in self.table_options.items() if value not in (None, (), [])}
        return own | options

    def to_dict(self) -> dict[str, Any]:
        named = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "table_options"}
        return {name: _plain(value) for name, value in (named | self.changed()).items()}

    def command(self, data: Any, out: Any) -> str:
        """The shell command that repeats this study or, where it was given objects, the Python call."""
        given = self.changed() | ({} if out is None else {"out": out})
        changed = {name: _plain(value) for name, value in given.items()}
        if out is None or any(map(_is_object, [data, self.test, self.grids])):
            shown = {
                n: "test" if n == "test" and _is_object(self.test) else repr(v) for n, v in changed.items()
            }
            source = "data" if _is_object(data) else repr(_plain(data))
            return f"confide.study({', '.join([source, *(f'{n}={v}' for n, v in shown.items())])})"
        words = ["confide", "study", *_listed(_plain(data))]
        for name, value in changed.items():
            flag = "--" + name.replace("_", "-")
            if isinstance(value, bool):
                words.append(flag if value else flag.replace("--", "--no-"))
            else:
                words += [word for each in _listed(value) for word in (flag, each)]
        return shlex.join(map(str, words))


def _is_object(value: Any) -> bool:
    return hasattr(value, "shape") or isinstance(value, Mapping)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if hasattr(value, "shape"):
        return "a table in memory" if value.shape else value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
