"""Parse a block of delimited lines: with Arrow where every line is a plain row, else line by line."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from confide.support.errors import ConfideError
from confide.tables.columns import Spelling
from confide.tables.formats.blocks import Block
from confide.tables.formats.source import Batch, Expected, Fault, text_table
from confide.tables.limits import MAX_LINE_BYTES
from confide.tables.names import find_columns, is_unnamed, match_names, name_key, unique_names

_MOST_LINES_IN_A_ROW = 200
_WIDE = 1000
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_PADDED_SEPARATOR = re.compile(r"\t| {2,}")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Layout:
    """How the lines of one file are written."""

    names: list[str]
    separator: str
    spelling: Spelling
    quoted: bool = True
    types: dict[str, pa.DataType] | None = None  # the columns that a model wants, and as what
    padding: bytes = b""  # the run of spaces that stands for the last few separators, if any

    @classmethod
    def of(
        cls,
        names: list[str],
        separator: str,
        spelling: Spelling,
        expected: Expected | None,
        quoted: bool = True,
    ) -> "Layout":
        if expected is None:
            return cls(names, separator, spelling, quoted)
        matches = match_names(expected.orders[0], names)
        types = {matches[name]: pa.float64() for name in expected.numbers if name in matches}
        types |= {matches[name]: _CATEGORY for name in expected.texts if name in matches}
        types |= dict.fromkeys(find_columns(expected.verbatim, names), pa.string())
        return cls(names, separator, spelling.also_missing(expected.spelling.missing), quoted, types)


def parse_block(block: Block, layout: Layout) -> Batch:
    lines = range(block.first_line, block.first_line + block.line_count)
    if _suits_arrow(block.data, layout):
        if layout.padding:
            cut = block._replace(data=block.data.replace(layout.padding, layout.separator.encode()))
            if not (batch := parse_block(cut, replace(layout, padding=b""))).faults:
                return batch
        # A header or a blank row cannot pass for numbers, so a typed parse needs no further check.
        if layout.types and pa.float64() in layout.types.values():
            cells = _parse_with_arrow(block, layout, layout.types)
            if cells is not None and any(
                column.type == pa.float64() and not column.null_count for column in cells.itercolumns()
            ):
                return Batch(cells, lines, layout.spelling, header=layout.names)
        cells = _parse_with_arrow(block, layout, dict.fromkeys(layout.names, pa.string()))
        if cells is not None and _all_are_rows(cells):
            return Batch(cells, lines, layout.spelling)
    return _parse_lines(block, layout)


def _suits_arrow(data: bytes, layout: Layout) -> bool:
    if not data or data.startswith(b"#"):
        return False
    if not layout.quoted or b'"' not in data:
        return True
    # Arrow sees neither a quote that follows a space nor one that the last line leaves open.
    last_line = data[data.rfind(b"\n", 0, -1) + 1 :]
    return f'{layout.separator} "'.encode() not in data and last_line.count(b'"') % 2 == 0


def _parse_with_arrow(block: Block, layout: Layout, types: dict[str, pa.DataType]) -> pa.Table | None:
    # Arrow builds a trie of the null values for each column, which outweighs the parse of a wide table.
    # There, a block with a rarer sign is parsed again as text.
    is_wide = len(types) > _WIDE
    null_values = ["", *layout.spelling.missing] if is_wide else layout.spelling.null_values
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(block.data),
            arrow_csv.ReadOptions(
                column_names=layout.names, use_threads=False, block_size=len(block.data) + 1
            ),
            arrow_csv.ParseOptions(delimiter=layout.separator, quote_char='"' if layout.quoted else False),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=null_values,
                decimal_point=layout.spelling.decimal or ".",
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Fewer rows than lines may be an unclosed quote that has swallowed the rows after it.
    return cells if cells.num_rows == block.line_count else None


def _all_are_rows(cells: pa.Table) -> bool:
    """Whether no row is blank or might be a header."""
    names = cells.column_names
    probe = pc.utf8_trim_whitespace(cells[next((name for name in names if not is_unnamed(name)), names[0])])
    words = pa.array([name.lower() for name in names if not name.isdigit()], pa.string())
    if pc.any(pc.is_in(pc.utf8_lower(probe), words)).as_py():
        return False
    blank = pc.indices_nonzero(pc.equal(probe, ""))
    for column in cells.itercolumns():  # each column clears more of the suspects
        if len(blank) == 0:
            break
        blank = blank.filter(pc.equal(pc.utf8_trim_whitespace(column.take(blank)), ""))
    return len(blank) == 0


def split_line(lines: list[str], start: int, separator: str) -> tuple[list[str], int]:
    """The cells of the record that starts at this line, and the number of lines that it takes."""
    line = lines[start].strip(" ")
    if '"' not in line:
        return line.split(None if separator == " " else separator), 1
    following = (lines[at].rstrip(" ") + "\n" for at in range(start, len(lines)))
    reader = csv.reader(islice(following, _MOST_LINES_IN_A_ROW), delimiter=separator, skipinitialspace=True)
    cells = next(reader)
    used = reader.line_num
    if cells and cells[-1].endswith("\n") and not lines[start + used - 1].rstrip(" ").endswith('"'):
        raise csv.Error("a quote is opened and never closed")
    if used > 1:  # only a well-formed cell may span lines, or two stray quotes would join rows
        next(csv.reader((line + "\n" for line in lines[start : start + used]), reader.dialect, strict=True))
    return cells, used


def _parse_lines(block: Block, layout: Layout) -> Batch:
    lines = block.lines()
    width = len(layout.names)
    header = HeaderRepeats(layout.names)
    rows, numbers, faults = [], [], []
    skipped: Counter[str] = Counter()
    position = 0
    while position < len(lines):
        line, number, used = lines[position], block.first_line + position, 1
        try:
            if layout.quoted:
                cells, used = split_line(lines, position, layout.separator)
            else:
                cells = split_zeek_line(line, layout.separator, width)
        except csv.Error:
            faults.append(Fault(number, "a quote is opened and never closed."))
            position += 1
            continue
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) < width and all(map(is_unnamed, layout.names[len(cells) :])):
            cells += [""] * (width - len(cells))
        if not any(cell.strip() for cell in cells):
            skipped["empty row"] += bool(line.strip())
        elif len(cells) != width and line.startswith("#"):
            skipped["comment"] += 1
        elif len(cells) != width:
            problem = f"it has {len(cells):,} field(s), but the table has {width:,} column(s)."
            faults.append(Fault(number, problem))
            used = 1
        elif header.is_repeated_by(cells):
            skipped["repeated header"] += 1
        elif header.is_reordered_by(cells):
            raise ConfideError(
                f"line {number} is a header with the columns in another order. Give each part as a file."
            )
        else:
            rows.append(cells)
            numbers.append(number)
        position += used
    return Batch(text_table(layout.names, rows), numbers, layout.spelling, faults, dict(+skipped))


def split_zeek_line(line: str, separator: str, width: int) -> list[str]:
    """Zeek quotes nothing. Labelled copies of its logs often append their fields after runs of spaces."""
    cells = line.split(separator)
    if len(cells) < width or width == 0:
        cells[-1:] = _PADDED_SEPARATOR.split(cells[-1].strip())
    return cells


class HeaderRepeats:
    """Recognises the header where it comes again, as it does in files that were joined with `cat`."""

    def __init__(self, names: list[str]) -> None:
        self._keys = ["" if is_unnamed(name) else name_key(name) for name in names]
        self._known = set(self._keys)
        self._probe = next((column for column, key in enumerate(self._keys) if key), 0)

    def _as_keys(self, cells: list[str]) -> list[str] | None:
        probe = cells[self._probe]
        if (probe.isdigit() and probe not in self._known) or name_key(probe) not in self._known:
            return None
        return ["" if is_unnamed(name) else name_key(name) for name in unique_names(cells)]

    def is_repeated_by(self, cells: list[str]) -> bool:
        return self._as_keys(cells) == self._keys

    def is_reordered_by(self, cells: list[str]) -> bool:
        keys = self._as_keys(cells)
        return keys is not None and set(keys) == self._known and not cells[self._probe].isdigit()
