"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.cells import ambiguous_number, decimal_mark, is_ambiguous, parse_number, text_key, to_text
from confide.tables.formats.header import HEAD_ROWS, find_header, totals_row
from confide.tables.formats.parsing import HeaderRepeats
from confide.tables.formats.source import Batch, Expected, Job, ReadOptions, text_table
from confide.tables.limits import MAX_WORKBOOK_BYTES


def workbook_jobs(file: Any, options: ReadOptions, expected: Expected | None) -> Iterator[Job]:
    if zipfile.is_zipfile(file):
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise ConfideError(f"it unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
    file.seek(0)
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options.sheet)
        rows = _as_text(sheet.to_python(), options.decimal)
    except CalamineError as error:
        raise ConfideError(f"it cannot be read as a workbook ({error}).") from None
    names, start, *_ = find_header(rows[:HEAD_ROWS], options.header, expected)
    tail = max(start, len(rows) - HEAD_ROWS)
    if (at := totals_row(rows[tail:])) is not None:
        del rows[tail + at :]
    header = HeaderRepeats(names)
    filled = [at for at in range(start, len(rows)) if any(map(str.strip, rows[at]))]
    kept = [at for at in filled if not header.is_repeated_by(rows[at])]
    skipped = {"repeated header": len(filled) - len(kept)} if len(kept) < len(filled) else {}
    cells = text_table(names, [rows[at][: len(names)] for at in kept])
    yield partial(
        Batch,
        cells,
        [sheet.start[0] + at + 1 for at in kept],
        replace(options.spelling(), decimal="."),
        skipped=skipped,
    )


def _as_text(rows: list[list[Any]], decimal: str | None) -> list[list[str]]:
    """The cells with decimal points. Only a number that was typed as text can have another mark."""
    texts = sorted(
        {cell for row in rows for cell in row if type(cell) is str and ("." in cell or "," in cell)}
    )
    decimal = decimal or decimal_mark(texts)
    if decimal is None and (unsure := next(filter(is_ambiguous, texts), None)):
        raise ambiguous_number(unsure)
    numbers = {text: parse_number(text, decimal) for text in texts if decimal == ","}
    plain = {text: number for text, number in numbers.items() if number is not None}
    return [[to_text(plain.get(cell, cell) if plain else cell) for cell in row] for row in rows]


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> Any:
    """The sheet that was asked for, or else the largest: the others are usually notes."""
    names = workbook.sheet_names
    read = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        for position, name in enumerate(names, 1):
            if text_key(wanted) == text_key(name) or (wanted == str(position) and wanted not in names):
                return read(name)
        raise ConfideError(f"it has no sheet {wanted!r}, only {name_some(names)}.")
    sheet = max(map(read, names), key=lambda sheet: sheet.height * sheet.width)
    if len(names) > 1:
        logger.warning(f"Read the largest of {len(names)} sheets, {sheet.name!r} (--sheet chooses another).")
    return sheet
