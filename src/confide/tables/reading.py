"""Read whole tables: one file or several, of any format, or a DataFrame, with every column typed."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger, report
from confide.support.threads import thread_count, thread_map
from confide.tables.cells import to_text
from confide.tables.columns import Spelling, as_strings, has_long_integers, plain_numbers
from confide.tables.formats.opening import FilePath, open_source
from confide.tables.formats.parquet import plain_table
from confide.tables.formats.source import Batch, Expected, ReadOptions, Source, batch_rows
from confide.tables.inference import infer_column
from confide.tables.limits import MAX_TABLE_BYTES
from confide.tables.names import find_column, is_unnamed, match_names, positional_names
from confide.tables.pipeline import in_order
from confide.tables.precision import EXACT_INTEGERS
from confide.tables.units import find_unit, without_unit

Paths = FilePath | Iterable[FilePath]
Data: TypeAlias = pd.DataFrame | Paths


def read_table(
    path: Paths,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    missing: Sequence[str | float] | str | float = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a file, a list of files or a pattern such as "day*.csv" into one DataFrame.

    The format, compression, encoding, separator, decimal mark and header are worked out from the content;
    the arguments overrule that. `missing` adds signs for a missing value, such as -200, and `sheet`
    chooses among a workbook's sheets. Whatever is skipped or retyped is told to the logger "confide".
    """
    cells, spelling = read_cells(path, ReadOptions(separator, decimal, header, missing, sheet))
    typed, spelling = type_table(cells, spelling)
    frame = to_frame(typed, text_as_category=False)
    # A model fitted on this frame must read new files with the same signs and units.
    frame.attrs["spelling"] = asdict(spelling)
    return frame


def list_paths(paths: Paths) -> list[FilePath]:
    """One path or several as a list, with patterns expanded for shells that do not do it."""
    found: list[FilePath] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found += [path] if os.path.lexists(path) else sorted(glob.glob(os.fspath(path))) or [path]
    if not found:
        raise ConfideError("No file was given.")
    return found


def is_in_memory(data: Data) -> bool:
    """Whether this is a frame or an array, and not the names of files."""
    return hasattr(data, "shape")


def open_sources(data: Data, options: ReadOptions, expected: Expected) -> list[Source]:
    """Files or a frame as sources of batches, for a model that knows what to expect."""
    if not is_in_memory(data):
        return [open_source(path, options, expected) for path in list_paths(data)]
    cells, spelling = frame_cells(data, options)
    width, rows = cells.num_columns, cells.num_rows
    if cells.column_names in (positional_names(width), list(map(str, range(width)))):
        order = next((order for order in expected.orders if len(order) == width), cells.column_names)
        cells = cells if set(order) == set(cells.column_names) else cells.rename_columns(order)
    step = 4 * batch_rows(width)
    jobs = (
        partial(Batch, cells.slice(start, step), range(start + 1, min(start + step, rows) + 1), spelling)
        for start in range(0, max(rows, 1), step)
    )
    return [Source("the table", jobs, unit="row")]


def read_cells(data: Data, options: ReadOptions) -> tuple[pa.Table, Spelling]:
    """All the rows, still as the files wrote them, and how their values are spelled."""
    if is_in_memory(data):
        return frame_cells(data, options)
    parts: list[tuple[str, Batch]] = []
    size = 0
    for path in list_paths(data):
        source = open_source(path, options)
        skipped: Counter[str] = Counter()
        rows = 0
        for batch in in_order(source.jobs):
            source.refuse(batch.faults)
            parts.append((source.name, batch))
            skipped.update(batch.skipped)
            rows += batch.cells.num_rows
            size += batch.cells.get_total_buffer_size()
            if size > MAX_TABLE_BYTES:
                raise ConfideError(
                    f"The table is over the limit of {MAX_TABLE_BYTES >> 30} GB. Use a sample."
                )
            report(f"Reading {source.name}", rows, None)
        report(f"Reading {source.name}", rows, rows)
        tell_of_skipped(source, skipped)
    cells = _join(parts) if parts else pa.table({})
    if cells.num_rows == 0:
        raise ConfideError(f"{source.name} has no rows of data.")
    return _without_blank_columns(cells), _joint_spelling(parts)


def tell_of_skipped(source: Source, skipped: Counter[str]) -> None:
    if skipped:
        kinds = " and ".join(f"{count:,} {kind}(s)" for kind, count in skipped.items())
        logger.warning(f"Skipped {kinds} in {source.name}.")


def frame_cells(frame: Any, options: ReadOptions) -> tuple[pa.Table, Spelling]:
    """A pandas or polars frame, or an array, as cells."""
    if not hasattr(frame, "columns"):
        frame = pd.DataFrame(frame)
        frame.columns = positional_names(frame.shape[1])
    if not isinstance(frame, pd.DataFrame):
        return plain_table(pa.table(frame)), options.spelling(".")
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # objects of mixed types, or very long integers
            columns.append(pa.array(series.astype(object).map(to_text, na_action="ignore"), from_pandas=True))
    saved = frame.attrs.get("spelling", {})
    spelling = options.spelling(saved.get("decimal", ".")).also_missing(saved.get("missing", ()))
    spelling = replace(spelling, units=saved.get("units", {}))
    return plain_table(pa.table(columns, names=[str(name) for name in frame.columns])), spelling


def _join(parts: list[tuple[str, Batch]]) -> pa.Table:
    """Stack batches by column name. Only JSON may leave a column out."""
    first_file, first = parts[0]
    names = first.cells.column_names
    tables = []
    for file, batch in parts:
        table, present = batch.cells, batch.cells.column_names
        if present != names:
            matches = match_names(names, present)
            renamed = {theirs: ours for ours, theirs in matches.items()}
            extra = [name for name in present if name not in renamed]
            differing = [name for name in [*names, *extra] if name not in matches and not is_unnamed(name)]
            if differing and not (batch.sparse and first.sparse):
                raise ConfideError(
                    f"{first_file} and {file} cannot be read as one table: only one of them has "
                    f"{name_some(differing)}. Give files that have the same columns."
                )
            names = names + extra
            table = table.rename_columns([renamed.get(name, name) for name in present])
        tables.append(table)
    schemas = [table.schema for table in tables]
    if all(schema.equals(schemas[0]) for schema in schemas):
        return pa.concat_tables(tables)
    kinds: dict[str, set[pa.DataType]] = {}
    for schema in schemas:
        for name, kind in zip(schema.names, schema.types, strict=True):
            kinds.setdefault(name, set()).add(kind)
    mixed = {name for name, found in kinds.items() if len(found) > 1}
    return pa.concat_tables([_as_text(table, mixed) for table in tables], promote_options="default")


def _as_text(table: pa.Table, names: set[str]) -> pa.Table:
    columns = zip(table.column_names, table.columns, strict=True)
    return pa.table({name: as_strings(column) if name in names else column for name, column in columns})


def _joint_spelling(parts: list[tuple[str, Batch]]) -> Spelling:
    marks = {batch.spelling.decimal: file for file, batch in parts if batch.spelling.decimal}
    if len(marks) > 1:
        raise ConfideError(
            f"{marks[',']} has decimal commas and {marks['.']} has decimal points. Save them the same way."
        )
    signs = (sign for _, batch in parts for sign in batch.spelling.missing)
    return Spelling(next(iter(marks), None)).also_missing(signs)


def _without_blank_columns(cells: pa.Table) -> pa.Table:
    """Drop columns with neither a name nor a value, which a separator at the end of each line makes."""
    names = cells.column_names
    blank = [
        name
        for name in names
        if (is_unnamed(name) or name == names[-1] == f"column_{len(names)}")
        and pa.types.is_string(cells[name].type)
        and not pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells[name]), "")).as_py()
    ]
    return cells.drop_columns(blank) if blank else cells


def type_table(
    cells: pa.Table, spelling: Spelling, label: str | int | None = None
) -> tuple[pa.Table, Spelling]:
    """Give each column its type, and the spelling the units that were found. Text becomes a dictionary."""
    names, columns = cells.column_names, cells.columns
    label = None if label is None else find_column(label, names)
    # Threads do the plain casts; the rest is done in order, so that notices come in a fixed order.
    threads = thread_count(None) if cells.num_rows > 10_000 else 1
    plain = thread_map(lambda column: _plain_if_exact(column, spelling), columns, threads)
    typed, units = [], dict(spelling.units)
    for name, column, done in zip(names, columns, plain, strict=True):
        if name == label:
            typed.append(infer_column(name, column, spelling, is_label=True))
        elif done is not None:
            typed.append(done)
        else:
            if unit := find_unit(name, column, spelling):
                logger.warning(f"Column {name!r} is read as numbers, in {unit!r}.")
                units[name], column = unit, without_unit(column, unit)
            typed.append(infer_column(name, column, spelling, is_label=False))
    return pa.table(typed, names=names), replace(spelling, units=units)


def _plain_if_exact(column: pa.ChunkedArray, spelling: Spelling) -> pa.ChunkedArray | None:
    numbers = plain_numbers(column, spelling)
    if numbers is None or not pa.types.is_string(column.type) or not pa.types.is_floating(numbers.type):
        return numbers
    return None if (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**63 else numbers


def to_frame(table: pa.Table, *, text_as_category: bool) -> pd.DataFrame:
    """Hand a typed table to pandas, keeping long integers exact where a cell is missing."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    exact = {}
    for name, column in columns.items():
        if pa.types.is_dictionary(column.type) and not text_as_category:
            columns[name] = column.cast(pa.large_string())
        elif column.null_count and pa.types.is_boolean(column.type):
            columns[name] = column.cast(pa.float64())
        elif column.null_count and pa.types.is_integer(column.type):
            if has_long_integers(column):
                exact[name] = column
            columns[name] = column.cast(pa.float64(), safe=False)
    frame = pa.table(columns).to_pandas()
    for name, column in exact.items():
        frame[name] = column.to_pandas(types_mapper=EXACT_INTEGERS.get)
    return frame
