"""What is asked of the runner (a trial on a table) and what it answers (an outcome)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from confide.experiments.runner.fingerprint import fingerprint

# "timed out": over the trial's own limit. "cut": the run's deadline came before or during it.
Status = Literal["done", "failed", "timed out", "cut"]


class Table:
    """Data that many trials share. It travels to each worker once, where every trial gets the same object.

    Trials may cache on that object but must not change its content. Results are filed under a digest of
    `data`, or of `identity` if that is given.
    """

    def __init__(self, data: Any, identity: Any = None) -> None:
        self.data = data
        self.key = fingerprint(data if identity is None else identity)


@dataclass(frozen=True, eq=False)
class Trial:
    """One call, `function(table.data, **arguments)`, which returns a dict.

    The dict's NumPy arrays are stored in a file, and the rest must be plain JSON values. With `keep=False`
    nothing is stored, and the dict may hold anything that pickles, such as a fitted model.
    """

    name: str
    function: Callable[..., Mapping[str, Any]]
    table: Table
    arguments: Mapping[str, Any] = field(default_factory=dict)
    time_limit: float | None = None
    keep: bool = True

    @cached_property
    def key(self) -> str:
        """What the result depends on: the data, the function and its arguments, but not name or limit."""
        return fingerprint((self.table.key, self.function, self.arguments))


@dataclass(frozen=True)
class Outcome:
    """How a trial ended. `outcome["name"]` is a value or an array that its function returned."""

    status: Status
    reason: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    resumed: bool = False
    array_file: Path | None = None

    @property
    def ok(self) -> bool:
        return self.status == "done"

    def __getitem__(self, name: str) -> Any:
        if name in self.values or self.array_file is None:
            return self.values[name]
        with np.load(self.array_file, allow_pickle=False) as arrays:
            return arrays[name]
