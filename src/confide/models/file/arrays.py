"""Arrays as bytes: one after another, each split into byte planes, which pack better than numbers."""

import math
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from confide.models.file.adapters.base import ensure

# Little-endian numbers, text and times; never objects, whose bytes would be pointers.
_PLAIN_DTYPE = re.compile(
    r"\|(b1|[iu]1|S[1-9]\d{0,6})|<([iuf][248]|c8|c16|U[1-9]\d{0,6}|[mM]8\[\d*[A-Za-z]+\])"
)


def write_array(array: NDArray[Any], blob: bytearray) -> dict[str, Any]:
    """Append the array's bytes to `blob`, and give the description from which `ArrayReader` rebuilds it."""
    dtype = array.dtype
    spec: Any = (
        [[name, dtype_name(dtype[name])] for name in dtype.names] if dtype.names else dtype_name(dtype)
    )
    # The memory order is kept because BLAS rounds differently for each.
    fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    flat = array.ravel("F" if fortran else "C").astype(_parse_dtype(spec), copy=False)
    blob += flat.view(np.uint8).reshape(flat.size, flat.itemsize).T.tobytes()
    padded = dtype.itemsize > flat.itemsize
    return {"dtype": spec, "shape": list(array.shape), "fortran": fortran, "padded": padded}


class ArrayReader:
    """Hands out the arrays of a blob in order. No byte is read twice, so they take no more than the blob."""

    def __init__(self, blob: bytes | bytearray) -> None:
        self.unread = np.frombuffer(blob, np.uint8)

    def read(self, description: dict[str, Any]) -> NDArray[Any]:
        dtype, shape = _parse_dtype(description["dtype"]), parse_shape(description["shape"])
        count = math.prod(shape)
        ensure(count * dtype.itemsize <= len(self.unread), "an array is longer than the bytes stored for it")
        planes, self.unread = self.unread[: count * dtype.itemsize], self.unread[count * dtype.itemsize :]
        flat = np.empty(count, dtype)
        flat.view(np.uint8).reshape(count, dtype.itemsize)[:] = planes.reshape(dtype.itemsize, count).T
        for column in [flat[name] for name in dtype.names] if dtype.names else [flat]:
            _check_bytes(column)
        if description["padded"]:
            flat = flat.astype(np.dtype(dtype.descr, align=True))
        return flat.reshape(shape, order="F" if description["fortran"] else "C")


def dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.newbyteorder("<").str


def plain_dtype(name: str) -> np.dtype[Any]:
    ensure(_PLAIN_DTYPE.fullmatch(name), f"arrays of the type {name!r} are not supported")
    return np.dtype(name)


def parse_shape(shape: list[int]) -> tuple[int, ...]:
    sound = len(shape) <= 8 and all(type(length) is int and 0 <= length < 2**31 for length in shape)
    ensure(sound, "an array has an impossible shape")
    return tuple(shape)


def _parse_dtype(spec: str | list[list[str]]) -> np.dtype[Any]:
    if isinstance(spec, str):
        return plain_dtype(spec)
    ensure(0 < len(spec) <= 100, "an array of records has no fields or too many")
    return np.dtype([(str(name), plain_dtype(field)) for name, field in spec])


def _check_bytes(column: NDArray[Any]) -> None:
    """Truth values and text have invalid bit patterns, which compiled code assumes never occur."""
    if column.dtype.kind in "bU":
        unit, most = ("u1", 1) if column.dtype.kind == "b" else ("<u4", sys.maxunicode)
        ensure(
            np.ascontiguousarray(column).view(unit).max(initial=0) <= most, "an array holds invalid values"
        )
