"""A partitioned Parquet data set: a folder of files, as Spark, Dask and Arrow write it, read as one table.

Only the files' footers are read here. Each job reads its own row group, on whichever worker it runs.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from confide.support.errors import ConfideError
from confide.tables.columns import Spelling
from confide.tables.formats.parquet import plain_table
from confide.tables.formats.source import Batch, Job, Source, check_width

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_partitions(folder: str | os.PathLike[str], spelling: Spelling) -> Source:
    """The rows of every Parquet file under `folder`, in the order of the paths, with 2 before 10."""
    root = Path(folder).absolute()
    found = [path.relative_to(root) for path in root.rglob("*") if path.suffix.lower() in (".parquet", ".pq")]
    # Writers keep their notes and unfinished files under names that start with one of these.
    files = [f for f in found if (root / f).is_file() and not any(p.startswith(("_", ".")) for p in f.parts)]
    if not files:
        example = os.path.join(folder, "*.csv")
        raise ConfideError(
            f"{folder} is a folder with no Parquet file. Name the files in it, as in {example}."
        )
    return Source(os.fspath(folder), _jobs(root, sorted(files, key=_natural_order), spelling), unit="row")


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def _jobs(root: Path, files: list[Path], spelling: Spelling) -> Iterator[Job]:
    row = 1
    for file in files:
        # A folder named proto=tcp stands for a column that its files leave out.
        pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
        keys = {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}
        with _named_errors(root / file):
            footer = pq.read_metadata(root / file)
            check_width(footer.num_columns)
        for group in range(footer.num_row_groups):
            lines = range(row, row + footer.row_group(group).num_rows)
            if lines:
                yield partial(_read_row_group, root / file, group, keys, lines, spelling)
            row = lines.stop


def _read_row_group(
    path: Path, group: int, keys: dict[str, str | None], lines: range, spelling: Spelling
) -> Batch:
    with _named_errors(path), pq.ParquetFile(path) as parquet:
        table = parquet.read_row_group(group, use_threads=False)
    for name, value in keys.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return Batch(plain_table(table), lines, spelling)


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ConfideError(
            f"There is no file {path}. On a cluster, every worker must see it there."
        ) from None
    except (ConfideError, OSError, pa.ArrowException) as error:
        raise ConfideError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
