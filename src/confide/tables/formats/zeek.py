"""Zeek's tab-separated logs, whose "#" lines name the fields and may come again when a log is rotated."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from confide.support.errors import ConfideError
from confide.tables.formats.blocks import Block
from confide.tables.formats.parsing import Layout, parse_block, split_zeek_line
from confide.tables.formats.source import Expected, Job, ReadOptions, check_width
from confide.tables.names import unique_names

_DIRECTIVES = "separator|set_separator|empty_field|unset_field|path|open|fields|types|close"
_DIRECTIVE = re.compile(rf"^#({_DIRECTIVES})[ \t,;|](.*)\n".encode(), re.MULTILINE)


def is_zeek(head: Block) -> bool:
    start = head.data[:4096].lstrip()
    return start.startswith((b"#separator ", b"#fields\t")) or (start[:1] == b"#" and b"\n#fields\t" in start)


def zeek_jobs(blocks: Iterable[Block], options: ReadOptions, expected: Expected | None) -> Iterator[Job]:
    settings = {"separator": "\t", "unset_field": "-", "empty_field": "(empty)"}
    layout = None
    for block in blocks:
        line, start = block.first_line, 0
        directives = _DIRECTIVE.finditer(block.data) if b"#" in block.data else iter(())
        for directive in [*directives, None]:
            rows = block.data[start : directive.start() if directive else None]
            count = rows.count(b"\n")
            if layout is None and rows.strip():
                raise ConfideError(
                    f"line {line} comes before the #fields line that names a Zeek log's fields."
                )
            if layout and count:
                yield partial(parse_block, Block(rows, line, count), layout)
            if directive:
                line, start = line + count + 1, directive.end()
                settings[directive[1].decode()] = directive[2].decode().strip(" ")
                if directive[1] == b"fields":
                    layout = _layout(settings, options, expected)
                    yield partial(parse_block, Block(b"", line, 0), layout)


def _layout(settings: dict[str, str], options: ReadOptions, expected: Expected | None) -> Layout:
    separator = re.sub(r"\\x([0-7][0-9a-fA-F])", lambda code: chr(int(code[1], 16)), settings["separator"])
    separator = ReadOptions(separator=separator).separator or "\t"
    names = unique_names(split_zeek_line(settings["fields"], separator, width=0))
    check_width(len(names))
    spelling = options.spelling(".").also_missing([settings["unset_field"], settings["empty_field"]])
    layout = Layout.of(names, separator, spelling, expected, quoted=False)
    padding = re.search(" {2,}", settings["fields"])
    return replace(layout, padding=padding[0].encode()) if padding else layout
