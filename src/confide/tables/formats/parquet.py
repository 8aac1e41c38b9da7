"""Parquet, read a batch at a time, and only the columns that a model wants."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from confide.tables.columns import Spelling
from confide.tables.formats.source import Batch, Expected, Job, batch_rows, check_width
from confide.tables.names import unique_names


def parquet_jobs(file: Any, spelling: Spelling, expected: Expected | None) -> Iterator[Job]:
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    width = len(parquet.schema_arrow)
    check_width(width)
    batches = parquet.iter_batches(batch_rows(width) * (1 if expected else 16))
    row = 1
    for batch in batches if parquet.metadata.num_rows else [parquet.schema_arrow.empty_table()]:
        yield partial(Batch, plain_table(pa.table(batch)), range(row, row + batch.num_rows), spelling)
        row += batch.num_rows


def plain_table(table: pa.Table) -> pa.Table:
    """Flatten structs, tidy the names, and leave one kind of string and no half-precision float."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    plain = {pa.large_string(): pa.string(), pa.string_view(): pa.string(), pa.float16(): pa.float32()}
    columns = [
        column.cast(plain[column.type]) if column.type in plain else column for column in table.columns
    ]
    return pa.table(columns, names=unique_names(table.column_names))
