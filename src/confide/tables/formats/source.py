"""What every file format is given, and what it hands back: batches of cells that are not yet typed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from confide.support.errors import ConfideError
from confide.tables.columns import Spelling
from confide.tables.limits import MAX_COLUMNS


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Whatever is None is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    missing: Sequence[str | float] | str | float = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
            raise ConfideError(f"The separator must be one character, such as ';', not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise ConfideError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")

    def spelling(self, decimal: str | None = None) -> Spelling:
        signs = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        return Spelling(self.decimal or decimal, tuple(map(str, signs)))


@dataclass(frozen=True)
class Expected:
    """What a fitted model knows of its input, so that a new batch is never sniffed for it."""

    orders: list[list[str]]  # the column orders that rows with no header may have; the first is the fullest
    numbers: list[str]
    texts: list[str]
    spelling: Spelling
    verbatim: tuple[str | int, ...] = ()  # further columns that the caller wants just as they are written


class Fault(NamedTuple):
    """A line that is not a row of the table."""

    line: int
    problem: str


@dataclass
class Batch:
    """Consecutive rows. `lines` numbers them as the user's editor would."""

    cells: pa.Table
    lines: Sequence[int]
    spelling: Spelling
    faults: list[Fault] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)  # lines that hold no data, counted by kind
    header: list[str] | None = None  # the file's columns, where `cells` holds only the wanted ones
    sparse: bool = False  # whether a column with no value in these rows is simply absent, as in JSON

    @property
    def names(self) -> list[str]:
        return self.header or self.cells.column_names


# Parsing is put off into a call that can be pickled, so that any thread or worker may do it.
Job = Callable[[], Batch]


@dataclass
class Source:
    """An open table."""

    name: str
    jobs: Iterator[Job]
    unit: str = "line"  # what `Batch.lines` counts
    live: bool = False  # whether rows may still be on their way, as in a pipe

    def describe(self, fault: Fault) -> str:
        return f"{self.name}, {self.unit} {fault.line}: {fault.problem}"

    def refuse(self, faults: list[Fault]) -> None:
        if faults:
            raise ConfideError(f"{self.describe(faults[0])} Mend or remove that {self.unit}.")


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ConfideError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


def text_table(names: list[str], rows: Sequence[Sequence[str | None]]) -> pa.Table:
    """A table of text from rows that are all as wide as `names`."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names=names)


def batch_rows(width: int) -> int:
    """Rows in a batch: few enough to keep memory flat, and enough to repay the work done per column."""
    return max(1024, 2_000_000 // max(width, 1))
