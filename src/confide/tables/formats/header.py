"""Find where a table starts and ends: its header, if any, below any title, and a last row of totals."""

import re
from collections import Counter
from typing import NamedTuple

from confide.support.errors import ConfideError
from confide.support.progress import logger
from confide.tables.cells import MISSING_NUMBER, is_number
from confide.tables.formats.source import Expected, check_width
from confide.tables.labels import looks_like_label
from confide.tables.names import match_names, positional_names, unique_names

HEAD_ROWS = 100
_TITLE_ROWS = 40
_COLUMNS_JUDGED = 200
_TOTAL = re.compile(r"\s*(grand )?totals?:?\s*", re.IGNORECASE)
_UNIT = re.compile(r"[\[(].*[\])]|\S{1,12}")

Row = list[str]


class Header(NamedTuple):
    names: list[str]
    start: int  # the first row of data
    titles: int = 0  # the rows above the table
    has_units: bool = False  # whether the row just above the data holds units


def find_header(rows: list[Row], has_header: bool | None, expected: Expected | None) -> Header:
    """Name the columns from the first rows, by what the model expects if there is one."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise ConfideError("it is empty.")
    header = (expected and expected_header(rows, has_header, expected)) or _guess(rows, has_header)
    check_width(len(header.names))
    if titles := [row for row in rows[: header.titles] if any(row)]:
        logger.warning(f"Skipped {len(titles)} line(s) above the table, from {_preview(titles[0])}.")
    if header.has_units:
        logger.warning(f"Skipped the row of units below the header: {_preview(rows[header.start - 1])}.")
    return header


def expected_header(rows: list[Row], has_header: bool | None, expected: Expected) -> Header | None:
    """The row that names the model's columns, or else the first that is as wide as its training rows."""
    features = expected.numbers + expected.texts
    if has_header is not False:
        for position, row in enumerate(rows[:_TITLE_ROWS]):
            if 2 * len(row) >= len(features):
                names = unique_names(row)
                if 2 * len(match_names(features, names)) >= len(features):
                    matches = match_names(expected.numbers, names)
                    numeric = set(matches.values())
                    columns = [column for column, name in enumerate(names) if name in numeric]
                    return _below(rows, position, columns)
    numbers = set(expected.numbers)
    for position, row in enumerate([] if has_header else rows[:_TITLE_ROWS]):
        for order in expected.orders:
            if len(row) >= len(order) and not "".join(row[len(order) :]).strip():
                cells = [cell for cell, name in zip(row, order, strict=False) if name in numbers]
                kinds = Counter(map(_kind, cells[:_COLUMNS_JUDGED]))
                if kinds["number"] > kinds["word"] or (not numbers and _is_positional(order)):
                    # Lines above are a title if a blank one sets them off, and else are malformed rows.
                    start = position if position and not "".join(rows[position - 1]).strip() else 0
                    return Header(order, start, titles=start)
    return None


def totals_row(rows: list[Row]) -> int | None:
    """Among a table's last rows, the position of the spreadsheet's row of totals, which is no data."""
    filled = [(at, next(filter(str.strip, row))) for at, row in enumerate(rows) if "".join(row).strip()]
    totals = [(at, first) for at, first in filled if _TOTAL.fullmatch(first)]
    if not totals or totals != filled[-1:]:  # among other rows, "Total" is a value
        return None
    logger.warning(f"Skipped the last row, which starts with {totals[0][1]!r}.")
    return totals[0][0]


def _is_positional(order: list[str]) -> bool:
    return order[0].startswith("column_")


def _kind(cell: str) -> str:
    if cell.strip().casefold() in MISSING_NUMBER:
        return "missing"
    return "number" if is_number(cell) else "word"


def _guess(rows: list[Row], has_header: bool | None) -> Header:
    filled = [sum(map(bool, row)) for row in rows]
    body = [row for row in rows if any(row)]
    body = body[min(len(body) // 2, _TITLE_ROWS) :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    usual = sorted(sum(map(bool, row)) for row in body)[len(body) // 2]
    numeric = [
        column
        for column in range(min(width, _COLUMNS_JUDGED))
        if (kinds := Counter(_kind(row[column]) for row in body))["number"] > kinds["word"]
    ]
    # A title fills few cells. Of the fuller rows above the data, the fullest is the header.
    best = None
    for position, row in enumerate(rows[:_TITLE_ROWS]):
        if 2 * filled[position] <= usual or (len(row) < width and row[0].startswith("#")):
            continue
        if has_header is not False and _reads_as_names(row, numeric, rows[position + 1 :]):
            if best is None or filled[position] > filled[best]:
                best = position
            if not numeric and filled[position] >= usual:
                break
        elif best is not None or filled[position] >= usual:
            break
    first = next(position for position, count in enumerate(filled) if 2 * count > usual)
    if best is None and has_header:
        best = first
    if best is not None:
        return _below(rows, best, numeric)
    start = next(position for position, row in enumerate(rows) if len(row) == width and filled[position] > 0)
    start = start if filled[start] > 1 or start == first else first
    if has_header is None:
        logger.warning("The first row reads as data, so columns are named by position (--header overrules).")
    return Header(positional_names(width), start, titles=start)


def _reads_as_names(row: Row, numeric: list[int], below: list[Row]) -> bool:
    if not numeric:
        return True
    kinds = Counter(_kind(row[column]) for column in numeric if column < len(row))
    if kinds["word"] > kinds["number"]:
        return True
    # Some names are numbers: years, sensors, or the 0, 1, 2... of a saved array.
    cells = [cell for cell in row if cell]
    if len(set(cells)) < len(cells):
        return False
    digits = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    counts_up = len(digits) >= max(3, kinds["number"]) and digits == list(range(len(digits)))
    return counts_up or any(
        looks_like_label(cell) and all(other[column : column + 1] != [cell] for other in below)
        for column, cell in enumerate(row)
        if cell and not cell[0].isdigit() and len(below) > 1
    )


def _below(rows: list[Row], position: int, numeric: list[int]) -> Header:
    """The header at `position`, with the data starting below it and below any row of units."""
    below = rows[position + 1 : position + 3]
    has_units = len(below) == 2 and len(below[0]) == len(rows[position]) and _are_units(below[0], numeric)
    return Header(unique_names(rows[position]), position + 1 + has_units, position, has_units)


def _are_units(row: Row, numeric: list[int]) -> bool:
    cells = [row[column].strip() for column in numeric if column < len(row)]
    units = [cell for cell in cells if _UNIT.fullmatch(cell) and (cell == "-" or _kind(cell) == "word")]
    return bool(units) and len(units) == sum(bool(cell.strip()) for cell in row)


def _preview(row: Row) -> str:
    return repr(" ".join(cell for cell in row[:8] if cell)[:60])
