"""Cut a file or a pipe into blocks of whole lines of UTF-8, decompressing on the way."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import os
import select
import stat
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from confide.support.errors import ConfideError, name_some
from confide.tables.limits import MAX_LINE_BYTES

BLOCK_BYTES = 2 << 20
_ENCODINGS = ["utf_8", "cp1252", "latin_1"]  # in order of preference; the last takes any bytes
_LONGEST_QUOTED_CELL = 1 << 17


class Block(NamedTuple):
    """Whole lines, each ended by a line feed."""

    data: bytes
    first_line: int
    line_count: int

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def after(self, count: int) -> "Block":
        """The block without its first `count` lines."""
        return Block(self.data.split(b"\n", count)[-1], self.first_line + count, self.line_count - count)


def is_live(file: Any) -> bool:
    """Whether this is a pipe or a terminal, whose next line may not have been written yet."""
    try:
        return not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError:
        return False


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def decompressed(file: Any, stack: ExitStack) -> Any:
    """The file's content, by its first bytes rather than by its name. A workbook is left as it is."""
    magic = file.peek(10)[:10]
    if magic.startswith(b"\x1f\x8b"):
        return stack.enter_context(gzip.open(file))
    if magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        return stack.enter_context(bz2.open(file))
    if magic.startswith(b"\xfd7zXZ"):
        return stack.enter_context(lzma.open(file))
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
    if magic.startswith(b"PK\x03\x04") and file.seekable():
        archive = stack.enter_context(zipfile.ZipFile(file))
        if not is_workbook(archive):
            members = [
                name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
            ]
            if len(members) != 1:
                raise ConfideError(
                    f"it is an archive of {name_some(members, 3)}, not of one table. Unpack it."
                )
            return stack.enter_context(archive.open(members[0]))
        file.seek(0)
    return file


class LineBlocks:
    """Iterates over a file's blocks. From a live file, a block is whatever has arrived."""

    def __init__(self, file: Any, *, live: bool) -> None:
        self.block_bytes = BLOCK_BYTES
        self._live = live
        self._file = file
        self._blocks = self._numbered()

    def __iter__(self) -> Iterator[Block]:
        return self._blocks

    def fit_width(self, width: int) -> None:
        """Give blocks enough rows to repay the work that is done once for each column."""
        self.block_bytes = max(BLOCK_BYTES, min(width << 17, 8 << 20), min(width << 12, 128 << 20))

    def _numbered(self) -> Iterator[Block]:
        line, pending, ended_in_return = 1, b"", False
        for data in self._chunks():
            if ended_in_return:
                data = data.removeprefix(b"\n")
            ended_in_return = data.endswith(b"\r")
            more_is_ready = len(data) >= self.block_bytes // 4
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            data = pending + data
            end = data.rfind(b"\n") + 1
            if len(data) - end > MAX_LINE_BYTES:
                raise ConfideError(f"line {line} is longer than the limit of {MAX_LINE_BYTES >> 20} MB.")
            if more_is_ready:
                end = _outside_quotes(data, end)
            pending = data[end:]
            if end:
                block = _block(data[:end], line)
                line += block.line_count
                yield block
        if pending:
            yield _block(pending.removesuffix(b"\n") + b"\n", line)

    def _chunks(self) -> Iterator[bytes]:
        chunks = iter(self._read, b"")
        if self._file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            # Lines cannot be cut in UTF-16, where a line feed is two bytes.
            return (text.encode() for text in codecs.iterdecode(chunks, "utf_16"))
        return chunks

    def _read(self) -> bytes:
        if not self._live:
            return self._file.read(self.block_bytes)
        data = bytearray(self._file.read1(self.block_bytes))
        while 0 < len(data) < self.block_bytes and os.name == "posix":
            # The short wait lets a fast writer refill the pipe, so that `cat` gets large blocks.
            ready = select.select([self._file], [], [], 0.005 if len(data) >= 1 << 14 else 0)[0]
            if not ready or not (more := self._file.read1(1 << 16)):
                break
            data += more
        return bytes(data)


def _outside_quotes(data: bytes, end: int) -> int:
    """Move a cut back out of a quoted cell that spans lines. A stray quote further back is ignored."""
    if b'"' not in data or _count(data, '"', end) % 2 == 0:
        return end
    cut, quotes = end, 0
    while cut > max(0, end - _LONGEST_QUOTED_CELL):
        start = data.rfind(b"\n", 0, cut - 1) + 1
        quotes += data.count(b'"', start, cut)
        if quotes % 2:
            return start
        cut = start
    return end


def _count(data: bytes, character: str, end: int = -1) -> int:
    # Several times as fast as bytes.count, and other threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord(character)))


def _block(data: bytes, first_line: int) -> Block:
    if not data.isascii():
        from charset_normalizer import from_bytes

        # Numbers give the library no language to judge by, so every reading is kept and UTF-8 is preferred.
        readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
        text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))
        data = str(text).replace("\ufeff", "").encode()
    return Block(data, first_line, _count(data, "\n"))
