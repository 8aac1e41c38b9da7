"""CSV and its relatives: work out the separator and the header from the first lines."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, zip_longest

from confide.support.errors import ConfideError
from confide.tables.cells import ambiguous_number, decimal_mark, is_ambiguous
from confide.tables.formats.blocks import Block, LineBlocks
from confide.tables.formats.header import HEAD_ROWS, Row, expected_header, find_header, totals_row
from confide.tables.formats.parsing import Layout, parse_block, split_line
from confide.tables.formats.source import Expected, Job, ReadOptions, check_width

_SEPARATORS = [",", "\t", ";", "|", " "]
_HEAD_BYTES = 2 << 20
_DIALECT_SAMPLE_BYTES = 8192


def delimited_jobs(
    head: Block, blocks: LineBlocks, options: ReadOptions, expected: Expected | None, *, live: bool
) -> Iterator[Job]:
    separator = options.separator
    if head.data[:4].lower() == b"sep=" and head.data[5:6] == b"\n":  # Excel's own hint
        separator, head = separator or chr(head.data[4]), head.after(1)
    while True:
        lines = _first_lines(head)
        found = separator or (expected and _expected_separator(lines, options, expected))
        # A stream's first lines may be a title or half a row, so a few more are awaited.
        if found or not (live and expected) or head.line_count >= 5:
            break
        if (more := next(iter(blocks), None)) is None:
            break
        head = Block(head.data + more.data, head.first_line, head.line_count + more.line_count)
    if not found and any("\0\0" in line or 3 * line.count("\0") > len(line) > 8 for line in lines):
        raise ConfideError("it is not a table in a format that confide reads.")
    separator = found or _detect_separator(lines)
    rows = _split(lines, separator)
    names, start, *_ = find_header(rows, options.header, expected)
    decimal = options.decimal or _decimal(rows[start:], separator, expected)
    if live and expected and decimal is None:
        decimal = "."  # an ambiguous number must not stop a stream
    layout = Layout.of(names, separator, options.spelling(decimal), expected)
    blocks.fit_width(len(names))
    body = chain([head.after(start)], blocks)
    for block in body if live else _without_totals(body, separator):
        yield partial(parse_block, block, layout)


def _without_totals(blocks: Iterator[Block], separator: str) -> Iterator[Block]:
    last = next(blocks)
    for block in blocks:
        yield last
        last = block
    tail = last.data[:-1].rsplit(b"\n", HEAD_ROWS)[-HEAD_ROWS:]
    starts = [line[:100].decode(errors="ignore").replace('"', "").split(separator) for line in tail]
    if (at := totals_row(starts)) is not None:
        end = len(last.data) - sum(len(line) + 1 for line in tail[at:])
        last = Block(last.data[:end], last.first_line, last.line_count - len(tail) + at)
    yield last


def _decimal(rows: list[Row], separator: str, expected: Expected | None) -> str | None:
    """The decimal mark that the first rows show, or else the one that training saw."""
    cells = [cell for row in rows for cell in row[:200]]
    if mark := decimal_mark(cells):
        return mark
    trained = expected.spelling.decimal if expected else None
    if trained == "," and separator != ",":
        return trained
    # Semicolons come from the countries where 1.234 is over a thousand. Elsewhere that is in doubt only
    # beside whole numbers, since a column that is written with three decimals has none.
    for column in islice(zip_longest(*rows, fillvalue=""), 200):
        unsure = next((cell for cell in column if "." in cell and is_ambiguous(cell)), None)
        if unsure and (separator == ";" or any(cell.strip(" 0").isdecimal() for cell in column)):
            if not trained:
                raise ambiguous_number(unsure)
            return trained if separator == ";" else None
    return None


def _first_lines(head: Block) -> list[str]:
    end = head.data.find(b"\n", _HEAD_BYTES) + 1 or len(head.data)
    lines = head.data[:end].split(b"\n", HEAD_ROWS)[:-1]
    return [line.decode() for line in lines]


def _split(lines: list[str], separator: str) -> list[Row]:
    check_width(min((line.count(separator) for line in lines), default=0) + 1)
    rows: list[Row] = []
    while len(rows) < len(lines):
        # A record that spans lines is followed by empty rows, so that positions still count lines.
        start = len(rows)
        try:
            row, used = split_line(lines, start, separator)
        except csv.Error:
            row, used = lines[start].split(separator), 1
        rows += [row] + [[]] * (used - 1)
    return rows


def _expected_separator(lines: list[str], options: ReadOptions, expected: Expected) -> str | None:
    """The separator under which the first lines have the model's columns."""
    for separator in _SEPARATORS:
        is_used = any(separator in line for line in lines)
        if is_used and expected_header(_split(lines, separator), options.header, expected):
            return separator
    is_one_column = len(expected.orders[-1]) == 1 and expected_header(
        _split(lines, ","), options.header, expected
    )
    return "," if is_one_column else None


def _detect_separator(lines: list[str]) -> str:
    from clevercsv import Detector

    # The last lines are the least likely to be a title.
    sample: list[str] = []
    for line in reversed([line for line in lines if line.strip()]):
        sample.append(line.strip(" ")[:_DIALECT_SAMPLE_BYTES])
        if sum(map(len, sample)) >= _DIALECT_SAMPLE_BYTES:
            break
    # A separator is in the header as well as in the rows; a decimal comma is not.
    present = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in sample) > len(sample)]
    present = [mark for mark in present if mark != " "] or present
    if present == [" "] and " " not in sample[-1]:
        present = []
    if len(present) <= 1:
        return (present or [","])[0]
    dialect = Detector().detect("\n".join(reversed(sample)), delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter else present[0]
