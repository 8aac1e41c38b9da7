"""A table of results, for a page or as Markdown."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

_MARKDOWN_SIGNS = re.compile(r"([\\`*_\[\]<>|$&~!])")


@dataclass(frozen=True)
class Column:
    """A heading and how its numbers are written.

    `format` is a format spec such as ".3f", ",d" or ".1%"; a column without one holds text. `bar` draws
    each number as a bar too, full at that value. An `optional` column is hidden on a phone.
    """

    title: str
    format: str | None = None
    bar: float | None = None
    optional: bool = False

    def show(self, value: Any) -> str:
        if _is_blank(value):
            return "–"
        return format(value, self.format) if self.format and isinstance(value, Real) else str(value)

    def filled(self, value: Any) -> float:
        """The share of its bar that `value` fills."""
        if not self.bar or _is_blank(value) or not isinstance(value, Real):
            return 0.0
        return min(max(float(value) / self.bar, 0.0), 1.0)


class Table:
    """Rows under columns. A column given as a plain string holds text; `marked` rows stand out."""

    kind = "table"

    def __init__(
        self,
        columns: Sequence[Column | str],
        rows: Iterable[Sequence[Any]],
        caption: str = "",
        marked: Collection[int] = (),
    ) -> None:
        self.columns = [Column(column) if isinstance(column, str) else column for column in columns]
        self.rows = [list(zip(self.columns, row, strict=True)) for row in rows]
        self.caption = caption
        self.marked = marked

    def markdown(self) -> str:
        lines = [
            [_markdown_text(column.title) for column in self.columns],
            ["---:" if column.format else "---" for column in self.columns],
            *([_markdown_text(column.show(value)) for column, value in row] for row in self.rows),
        ]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\1", " ".join(text.split()))


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and math.isnan(value))
