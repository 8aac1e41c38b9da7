"""The model file: a versioned zip of JSON and arrays that is safe to receive (docs/model-files.md).

`archive` is the zip, `packing` and `unpacking` turn objects into its table and back, `catalog` says which
types may appear, and `adapters/` holds what is particular to a type, above all what native code trusts.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confide.models.file.archive import is_model_file, read_archive, write_archive
from confide.models.file.catalog import Catalog, Trust, UntrustedTypeError
from confide.models.file.packing import pack
from confide.models.file.summary import ModelSummary, summarize
from confide.models.file.unpacking import unpack
from confide.support.errors import ConfideError
from confide.support.extras import MissingExtraError

__all__ = ["ModelSummary", "UntrustedTypeError", "describe", "is_model_file", "load", "save"]


def save(model: Any, path: str | os.PathLike[str], *, trust: Trust = ()) -> None:
    """Write `model` to `path`, atomically. Whatever this saves, `load` reads.

    A class or function of your own is refused by name unless it is in `trust`, here and in `load`.
    """
    catalog = Catalog(trust)
    with _explained("This model cannot be saved"):
        contents = pack(model, catalog)
        unpack(contents, catalog)  # a fault shows now, while the model still exists, and not at its next use
    write_archive(contents, path)


def load(path: str | os.PathLike[str], *, trust: Trust = ()) -> Any:
    """Read a model. No code from the file runs: only types on confide's lists or in `trust` are built."""
    catalog = Catalog(trust)
    contents = read_archive(path)
    with _explained(f"{path} cannot be loaded", " Get a new copy, or fit the model again."):
        return unpack(contents, catalog)


def describe(path: str | os.PathLike[str]) -> ModelSummary:
    """Say what a model file holds, without building or importing any of it."""
    contents = read_archive(path)
    with _explained(f"{path} cannot be read", " Get a new copy, or fit the model again."):
        return summarize(contents, os.path.getsize(path))


@contextmanager
def _explained(outcome: str, remedy: str = "") -> Iterator[None]:
    """Turn whatever malformed contents raise, here or in a library, into one line."""
    try:
        yield
    except MissingExtraError:
        raise
    except UntrustedTypeError as error:
        raise UntrustedTypeError(f"{outcome}: {error}") from None
    except Exception as error:
        cause = str(error) if isinstance(error, ConfideError) else f"{type(error).__name__}: {error}"
        # The text may quote the file, which must not reach a terminal as control codes or by the megabyte.
        line = "".join(letter if letter.isprintable() else " " for letter in cause[:400])
        raise ConfideError(f"{outcome}: {line.rstrip('. ')}.{remedy}") from error
