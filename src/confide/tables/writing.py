"""Write rows as CSV, JSON Lines or Parquet, so that text stays text and no input is overwritten."""

import bz2
import gzip
import json
import lzma
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from confide.support.errors import ConfideError
from confide.support.files import atomic_write
from confide.tables.columns import Column, encoded, is_numeric, whole

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("csv", "tsv", "jsonl", "parquet")
_FORMAT_OF_SUFFIX = {".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_FORMAT_OF_SUFFIX |= {".parquet": "parquet", ".pq": "parquet"}
_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNWRITABLE = (".xlsx", ".xls", ".ods", ".arff", ".zip", ".zst")

_MOST_BYTES_AT_ONCE = 1 << 29  # an Arrow array of strings holds 2 GB
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠].|[\t\r]", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"\s*[+-](?:[\d.,]+(?:e[+-]?\d+)?)\s*", re.IGNORECASE)
_PLAIN_IN_CSV = r'^(?:[\w.][^",;\t\r\n]*|-?[\d.]*)$'
_PLAIN_IN_JSON = r'^[^"\\\x00-\x1f]*$'
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers are left alone."""
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def refuse_overwrite(out: str | os.PathLike[str] | None, inputs: Iterable[Any]) -> None:
    """Stop before any work if `out` cannot be written, or is one of the inputs under any of its names."""
    if out is None or os.fspath(out) == "-":
        return
    if os.path.isdir(out):
        raise ConfideError(f"{out} is a folder. Give the name of a file to write.")
    if not Path(out).resolve().parent.is_dir():
        raise ConfideError(f"The folder {Path(out).parent} does not exist. Create it, or write elsewhere.")
    target = Path(out).resolve()
    for path in (path for path in inputs if isinstance(path, str | os.PathLike)):
        if (
            _FORMAT_OF_SUFFIX.get(target.suffix.lower()) == "parquet"
            and Path(path).resolve() in target.parents
        ):
            raise ConfideError(f"{out} would become part of the table in {path}. Write it to another folder.")
        try:
            source = os.stat(0 if os.fspath(path) == "-" else path)
            same = os.path.isfile(out) and os.path.samestat(os.stat(out), source)
        except OSError:
            continue
        if same:
            raise ConfideError(f"{out} is also an input, and writing would destroy it. Choose another name.")


def check_folder(out: str | os.PathLike[str] | None, names: Iterable[str], inputs: Collection[Any]) -> None:
    """`refuse_overwrite` for a folder that is to get files of these names."""
    if out is None or not os.path.exists(out):
        return
    if not os.path.isdir(out):
        raise ConfideError(f"{out} is a file, and the results need a folder. Choose another name.")
    for name in names:
        refuse_overwrite(Path(out, name), inputs)


def output_format(out: str | os.PathLike[str] | None, format: str | None) -> str:
    """The format that was asked for, or else the one that the file's name implies, or else CSV."""
    if format is not None and format not in FORMATS:
        raise ConfideError(f"The output format must be one of {', '.join(FORMATS)}, not {format!r}.")
    suffixes = [suffix for suffix in Path(str(out or "").lower()).suffixes if suffix not in _COMPRESSORS]
    suffix = suffixes[-1] if suffixes else ""
    if suffix in _UNWRITABLE:
        raise ConfideError(
            f"confide does not write {suffix} files. Name a .csv, .tsv, .jsonl or .parquet file."
        )
    return format or _FORMAT_OF_SUFFIX.get(suffix, "csv")


def encode_rows(table: pa.Table, format: str) -> pa.Table | bytes:
    """The rows as the bytes of a text format. Parquet is encoded by its writer."""
    if format == "parquet":
        return table
    if table.num_rows == 0:
        return b""
    is_json = format == "jsonl"
    size = table.nbytes + is_json * table.num_rows * sum(map(len, table.column_names))
    if size > _MOST_BYTES_AT_ONCE and (half := table.num_rows // 2):
        return b"".join(encode_rows(part, format) for part in (table[:half], table[half:]))
    fields = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = _json_cells(column) if is_json else _cells(column, _csv_text, _PLAIN_IN_CSV).fill_null("")
        fields.append(_joined(_json_text(name) + ":", cells) if is_json else cells)
    lines = pc.binary_join_element_wise(*fields, _separator(format))
    lines = _joined("{", lines, "}\n") if is_json else _joined(lines, "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer().to_pybytes()


def _separator(format: str) -> str:
    return "\t" if format == "tsv" else ","


def _csv_text(text: str) -> str:
    text = spreadsheet_safe(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _json_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _json_cells(column: Column) -> pa.Array:
    column = whole(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)  # JSON has no NaN
    if pa.types.is_boolean(column.type):
        return column.cast(pa.string()).fill_null("null")
    return _cells(column, _json_text, _PLAIN_IN_JSON, quote='"').fill_null("null")


def _cells(column: Column, escape: Callable[[str], str], plain: str, quote: str = "") -> pa.Array:
    """Each cell as it is written. Python escapes only the distinct texts that do not match `plain`."""
    column = whole(column)
    if pa.types.is_float32(column.type):  # scores repeat, and a look-up is much cheaper than formatting
        distinct = column.dictionary_encode()
        return distinct.dictionary.cast(pa.string()).take(distinct.indices)
    if is_numeric(column.type) and not pa.types.is_boolean(column.type):
        return column.cast(pa.string())
    codes, texts = encoded(column)
    written = _joined(quote, texts, quote) if quote else texts
    is_special = pc.invert(pc.match_substring_regex(texts, plain))
    if is_special.true_count:
        escaped = pa.array([escape(text) for text in texts.filter(is_special).to_pylist()], pa.string())
        written = pc.replace_with_mask(written, is_special, escaped)
    return written.take(codes)


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


class RowWriter(ExitStack):
    """Writes what `encode_rows` gives, batch after batch, to standard output or to a file.

    A file appears only once it is whole. A live stream may never end, so from its first answer on it is
    written in place, where others can follow it.
    """

    def __init__(self, out: str | os.PathLike[str] | None, format: str) -> None:
        super().__init__()
        self._out = None if out is None or os.fspath(out) == "-" else out
        self._format = format
        self._names: list[str] | None = None
        self._parquet: Any = None
        if self._out is None and format == "parquet" and sys.stdout.isatty():
            raise ConfideError("Parquet is not for a terminal. Give a file with --out.")

    @property
    def started(self) -> bool:
        return self._names is not None

    def write(self, names: list[str], rows: pa.Table | bytes, *, live: bool = False) -> None:
        if self._names is None:
            self._names, self._file = names, self._open(live)
            if self._format in ("csv", "tsv"):
                self._file.write((_separator(self._format).join(map(_csv_text, names)) + "\n").encode())
        elif names != self._names and self._format != "jsonl":
            raise ConfideError("The columns to pass through change within the input. Name the common ones.")
        if isinstance(rows, bytes):
            self._file.write(rows)
        else:
            self._write_parquet(rows)
        if live or self._out is None:
            self._file.flush()

    def _open(self, live: bool) -> BinaryIO:
        if self._out is None:
            return sys.stdout.buffer
        if live and self._format != "parquet":
            with atomic_write(self._out):  # a new file, in case the old one is what the pipe is reading
                pass
            file: BinaryIO = self.enter_context(open(self._out, "ab"))  # noqa: SIM115
        else:
            file = self.enter_context(atomic_write(self._out))
        compressor = _COMPRESSORS.get(Path(self._out).suffix.lower())
        return self.enter_context(compressor(file, "wb")) if compressor else file

    def _write_parquet(self, table: pa.Table) -> None:
        import pyarrow.parquet as pq

        if self._parquet is None:
            self._parquet = self.enter_context(pq.ParquetWriter(self._file, table.schema))
        try:
            self._parquet.write_table(table.cast(self._parquet.schema))
        except pa.ArrowInvalid:
            raise ConfideError(
                "A column to pass through changes its type between files. Write CSV."
            ) from None


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, whole or not at all. Text that looks like a formula stays text."""
    from confide.tables.formats.source import ReadOptions
    from confide.tables.reading import frame_cells

    table, _ = frame_cells(frame, ReadOptions())
    with RowWriter(path, "csv") as writer:
        writer.write(table.column_names, encode_rows(table, "csv"))
