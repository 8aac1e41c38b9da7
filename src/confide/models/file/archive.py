"""The zip around a model: its header, version, checksums and limits of size."""

import hashlib
import io
import json
import os
import struct
import zipfile
import zlib
from typing import Any, BinaryIO, NamedTuple

from confide.support.errors import ConfideError
from confide.support.files import atomic_write

FORMAT = "confide-model"
VERSION = 1

HEADER, TABLE, ARRAYS = "header.json", "model.json", "arrays.bin"
MOST_BYTES = {HEADER: 65_536, TABLE: 128_000_000, ARRAYS: 2_000_000_000}
MOST_VALUES = 8_000_000  # in model.json; parsed, a value takes up to 100 bytes however short its text
# Past its free size, a member may be at most so many times the file, so a small file costs little to load.
FREE_BYTES = {HEADER: 65_536, TABLE: 2_000_000, ARRAYS: 16_000_000}
MOST_EXPANSION = {HEADER: 1, TABLE: 30, ARRAYS: 250}


class Contents(NamedTuple):
    """The three members of a model file."""

    header: dict[str, Any]
    table: bytes
    arrays: bytes | bytearray


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Tell a model, even a damaged one, from a table, by its name or else its first bytes."""
    if os.fspath(path).lower().endswith(".confide"):
        return True
    if not os.path.isfile(path):  # looking into a pipe would use up its first bytes
        return False
    with open(path, "rb") as file:
        start = file.read(30 + len(HEADER))
    return start.startswith(b"PK\x03\x04") and start.endswith(HEADER.encode())


def write_archive(contents: Contents, path: str | os.PathLike[str]) -> None:
    members = {TABLE: contents.table, ARRAYS: contents.arrays}
    for name, data in members.items():
        if excess := _excess(name, len(data)) or (name == TABLE and _excess_values(data)):
            raise ConfideError(f"This model cannot be saved: {excess}. Fit fewer or smaller members.")
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    header = {"format": FORMAT, "version": VERSION, **contents.header, "sha256": digests}
    members = {HEADER: json.dumps(header, indent=1).encode(), **members}
    # Rows that are nearly all zero pack better than a reader allows, so fall back to weaker packing.
    for level in (4, 1, 0):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in members.items():
                # ZipInfo has a fixed date, so one model always gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, level)
        if not any(_is_bomb(member, packed.tell()) for member in archive.infolist()):
            break
    with atomic_write(path) as file:
        file.write(packed.getbuffer())


def read_archive(path: str | os.PathLike[str]) -> Contents:
    with open(path, "rb") as file:
        try:
            return _read(file)
        except ConfideError as error:
            raise ConfideError(f"{path} {error}") from None
        # zipfile reports damage in all these ways; OSError is a seek to a negative offset.
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise ConfideError(f"{path} {_damaged('its zip or its header is broken')}") from error


def _read(file: BinaryIO) -> Contents:
    if not file.seekable():
        raise ConfideError("is a pipe, and a model must be a file. Save it to disk first.")
    if file.read(4) != b"PK\x03\x04":
        raise _not_a_model()
    size = file.seek(0, os.SEEK_END)
    _check_directory(file, size)
    with zipfile.ZipFile(file) as archive:
        if HEADER not in archive.namelist():
            raise _not_a_model()
        header = json.loads(_read_member(archive, HEADER, size))
        _check_version(header)
        if sorted(archive.namelist()) != sorted(MOST_BYTES):
            raise _damaged(f"it must hold {HEADER}, {TABLE} and {ARRAYS}, and nothing else")
        members = {name: _read_member(archive, name, size) for name in (TABLE, ARRAYS)}
    if header.get("sha256") != {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}:
        raise _damaged("its contents do not match their checksums")
    if excess := _excess_values(members[TABLE]):
        raise _oversized(excess)
    return Contents(header, members[TABLE], members[ARRAYS])


def _check_directory(file: BinaryIO, size: int) -> None:
    """Look at the zip's last record first, or zipfile would list millions of members unasked."""
    file.seek(max(size - 42, 0))
    tail = file.read().rjust(42)
    signature, directory_bytes = struct.unpack("<4s8xI6x", tail[20:])
    if signature != b"PK\x05\x06":
        raise _damaged("its end is cut off or has been added to")
    if directory_bytes > 65_536 or tail.startswith(b"PK\x06\x07"):  # the second marks a zip past 4 GB
        raise _oversized("it has more members or bytes than any model has")


def _check_version(header: Any) -> None:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _not_a_model()
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise _damaged("it has no format version")
    if version > VERSION:
        raise ConfideError(
            f"has the newer format version {version}; this confide reads up to {VERSION}. Upgrade confide."
        )


def _read_member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    member = archive.getinfo(name)
    if excess := _excess(name, member.file_size):
        raise _oversized(excess)
    if _is_bomb(member, file_size):
        raise _oversized(f"{name} would unpack to over {MOST_EXPANSION[name]} times the size of the file")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _damaged(f"{name} is packed by a method other than deflate")
    with archive.open(member) as stream:
        # Given no count, zipfile would unpack a gigabyte before it looked at the declared size.
        return stream.read(member.file_size + 1)


def _is_bomb(member: zipfile.ZipInfo, file_size: int) -> bool:
    return member.file_size > max(FREE_BYTES[member.filename], MOST_EXPANSION[member.filename] * file_size)


def _excess(name: str, size: int) -> str | None:
    return (
        f"{name} has {size:,} bytes, past the limit of {MOST_BYTES[name]:,}"
        if size > MOST_BYTES[name]
        else None
    )


def _excess_values(table: bytes | bytearray) -> str | None:
    values = sum(map(table.count, (b",", b"[", b"{")))
    return (
        f"{TABLE} has {values:,} values, past the limit of {MOST_VALUES:,}" if values > MOST_VALUES else None
    )


def _not_a_model() -> ConfideError:
    return ConfideError("is not a confide model. Give a file made by `confide fit` or `confide.save`.")


def _damaged(cause: str) -> ConfideError:
    return ConfideError(f"is damaged or altered: {cause}. Get a new copy, or fit the model again.")


def _oversized(cause: str) -> ConfideError:
    return ConfideError(f"is too large to load: {cause}. confide writes no such file, so get a new copy.")
