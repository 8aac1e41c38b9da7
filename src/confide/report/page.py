"""One offline HTML page, made of sections of blocks. Every string in a block is shown as text.

A new kind of block is a class here and a macro, named by its `kind`, in templates/blocks.html.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import ClassVar, Literal, Protocol

from jinja2 import Environment, PackageLoader, StrictUndefined

from confide.support.files import atomic_write


class Block(Protocol):
    @property
    def kind(self) -> str: ...


Blocks = Sequence[Block | str]
"""A plain string is a paragraph."""


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Stats:
    """Headline figures, as a row of cards."""

    kind: ClassVar[str] = "stats"
    stats: Sequence[Stat]


@dataclass(frozen=True)
class Callout:
    """Something that the reader should not miss, and what to do about it."""

    kind: ClassVar[str] = "callout"
    title: str
    text: str = ""
    tone: Literal["lead", "good", "note", "warning"] = "note"
    tag: str = ""
    advice: str = ""


@dataclass(frozen=True)
class Code:
    kind: ClassVar[str] = "code"
    text: str


@dataclass(frozen=True)
class Matrix:
    """Counts, shaded by their share of the row. The diagonal is right and the rest is wrong."""

    kind: ClassVar[str] = "matrix"
    names: Sequence[str]
    counts: Sequence[Sequence[int]]
    caption: str = ""


@dataclass(frozen=True)
class Beside:
    """Blocks side by side on a wide screen, and stacked on a narrow one."""

    kind: ClassVar[str] = "beside"
    blocks: Blocks


@dataclass(frozen=True)
class Folded:
    """Blocks that open on a click."""

    kind: ClassVar[str] = "folded"
    summary: str
    blocks: Blocks


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Blocks


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
    kicker: str = "confide"

    def html(self) -> str:
        return _templates().get_template("page.html").render(page=self)

    def write(self, path: str | os.PathLike[str]) -> None:
        content = self.html().encode(errors="replace")
        with atomic_write(path) as file:
            file.write(content)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook, and the notebook's out of the page.
        return (
            f'<iframe sandbox title="{escape(self.title)}" srcdoc="{escape(self.html())}" '
            'style="width:100%;height:720px;border:1px solid #ddd;border-radius:8px"></iframe>'
        )


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("confide.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
