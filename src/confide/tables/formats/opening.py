"""Open a file or standard input, recognise its format, and put its name on any error."""

import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from confide.support.errors import ConfideError
from confide.tables.formats.blocks import LineBlocks, decompressed, is_live
from confide.tables.formats.delimited import delimited_jobs
from confide.tables.formats.jsonl import is_json_array, is_json_lines, json_array_jobs, json_lines_jobs
from confide.tables.formats.source import Batch, Expected, Job, ReadOptions, Source
from confide.tables.formats.zeek import is_zeek, zeek_jobs

FilePath = str | os.PathLike[str]

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(?:[ \t]*(?:%.*)?\n)*+[ \t]*@relation", re.IGNORECASE)
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, UnicodeError, OSError)


def open_source(path: FilePath, options: ReadOptions, expected: Expected | None = None) -> Source:
    """Open `path`, where "-" is standard input. The file is closed once its jobs run out."""
    from_stdin = os.fspath(path) == "-"
    name = "standard input" if from_stdin else os.fspath(path)
    if not from_stdin and os.path.isdir(path):
        from confide.tables.formats.partitions import open_partitions

        return open_partitions(path, options.spelling("."))
    if not from_stdin and not os.path.exists(path):
        raise ConfideError(f"There is no file {name}. Check the path.")
    source = Source(name, iter(()))

    def jobs() -> Iterator[Job]:
        with ExitStack() as stack:
            file = stack.enter_context(_open(path))
            source.live = from_stdin or is_live(file)
            with _named_errors(name):
                for job in _jobs(file, stack, source, options, expected):
                    yield partial(_run, name, job)

    source.jobs = jobs()
    return source


def _open(path: FilePath) -> Any:
    if os.fspath(path) != "-":
        return open(path, "rb")
    # A reader of our own: Python aborts at exit if a thread is still waiting inside sys.stdin.
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(io.BytesIO(sys.stdin.buffer.read()))


def _run(name: str, job: Job) -> Batch:
    with _named_errors(name):
        return job()


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except ConfideError as error:
        raise ConfideError(f"Cannot read {name}: {error}") from None
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise ConfideError(f"Cannot read {name}: it is damaged or cut short ({cause}).") from None


def _jobs(
    file: Any, stack: ExitStack, source: Source, options: ReadOptions, expected: Expected | None
) -> Iterator[Job]:
    content = decompressed(file, stack)
    spelling = options.spelling(".")
    magic = content.peek(4)[:4]
    if magic == _PARQUET or magic in _WORKBOOKS:
        source.unit = "row"
        if content is not file or not file.seekable():
            content = io.BytesIO(content.read())  # both formats keep their index at the end
        if magic == _PARQUET:
            from confide.tables.formats.parquet import parquet_jobs

            return parquet_jobs(content, spelling, expected)
        from confide.tables.formats.workbook import workbook_jobs

        return workbook_jobs(content, options, expected)
    live = content is file and is_live(file)
    blocks = LineBlocks(content, live=live)
    head = next((block for block in blocks if block.data.strip()), None)
    if head is None:
        if source.live and expected:
            return iter(())
        raise ConfideError("it is empty.")
    whole = chain([head], blocks)
    if is_zeek(head):
        return zeek_jobs(whole, options, expected)
    if is_json_array(head):
        source.unit = "object"
        return json_array_jobs(whole, spelling)
    if is_json_lines(head):
        return json_lines_jobs(whole, spelling)
    if _ARFF.match(head.data):
        from confide.tables.formats.weka import arff_jobs

        return arff_jobs(whole, spelling)
    return delimited_jobs(head, blocks, options, expected, live=live)
