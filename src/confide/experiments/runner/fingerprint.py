"""Name data and settings by their content, so that a stored result answers only the question it was asked."""

import dataclasses
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pickle import PicklingError
from types import CodeType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from confide.support.errors import ConfideError

_NOT_BEHAVIOUR = ("__doc__", "__firstlineno__")


def fingerprint(value: Any) -> str:
    """A digest that is the same in every process for equal data, parameters and library versions."""
    digest = hashlib.sha256()
    try:
        for part in _parts(value):
            encoded = part.encode(errors="surrogatepass") if isinstance(part, str) else part
            digest.update(len(encoded).to_bytes(8))
            digest.update(encoded)
    except (PicklingError, TypeError, RecursionError) as error:
        raise ConfideError(
            f"A model's settings cannot be copied to a worker ({str(error)[:200]}). "
            "Keep them to plain values, and open files or connections in its fit."
        ) from error
    return digest.hexdigest()[:32]


def _parts(value: Any) -> Iterator[str | bytes | memoryview]:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str | bytes):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"array {value.dtype} {value.shape}"
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif isinstance(value, pd.DataFrame):
        yield from _frame_parts(value)
    elif isinstance(value, pd.Series | pd.Index):
        yield f"series {value.dtype}"
        yield from _parts(pd.util.hash_pandas_object(value, index=False).to_numpy())
    elif isinstance(value, np.ndarray):
        yield f"objects {value.shape}"
        yield from _parts(pd.Series(value.ravel(), dtype=object))
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: repr(item[0])))
    elif isinstance(value, set | frozenset):
        yield from _parts(sorted(value, key=repr))
    elif isinstance(value, list | tuple):
        yield f"sequence {len(value)}"
        for item in value:
            yield from _parts(item)
    elif isinstance(value, CodeType):
        yield from _parts((value.co_code, value.co_names, value.co_consts))
    elif inspect.isclass(value) or inspect.isfunction(value):
        yield from _definition_parts(value, set())
    elif hasattr(value, "get_params"):
        yield from _parts((type(value), value.get_params(deep=False)))
    elif dataclasses.is_dataclass(value):
        yield from _parts((type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]))
    elif hasattr(value, "__dict__") and not _release_of(type(value)):
        yield from _parts((type(value), vars(value)))
    else:
        yield joblib.hash(value)


def _frame_parts(frame: pd.DataFrame) -> Iterator[str | bytes | memoryview]:
    dtypes = frame.dtypes.tolist()
    yield repr((frame.columns.tolist(), dtypes))
    # Columns of one plain type go as one block: a table may have 30,000 of them.
    positions: dict[Any, list[int]] = {}
    for position, dtype in enumerate(dtypes):
        positions.setdefault(dtype, []).append(position)
    for dtype, columns in positions.items():
        if isinstance(dtype, np.dtype) and not dtype.hasobject:
            yield from _parts(frame.iloc[:, columns].to_numpy().T)
        else:
            yield from _parts([frame.iloc[:, column] for column in columns])


def _definition_parts(definition: Any, seen: set[Any]) -> Iterator[str | bytes | memoryview]:
    """A library's class or function is known by its release; the user's own, by the code that it runs."""
    yield f"{definition.__module__}.{definition.__qualname__}"
    if release := _release_of(definition):
        yield release
    elif definition not in seen:
        seen.add(definition)
        if inspect.isfunction(definition):
            yield from _parts((definition.__code__, definition.__defaults__))
            named = [definition.__globals__.get(name) for name in _names_in(definition.__code__)]
            used = named + [cell.cell_contents for cell in definition.__closure__ or ()]
        else:
            members = (item for name, item in sorted(vars(definition).items()) if name not in _NOT_BEHAVIOUR)
            used = [*definition.__bases__, *members]
        for item in used:
            item = item.__func__ if isinstance(item, staticmethod | classmethod) else item
            if inspect.isclass(item) or inspect.isfunction(item):
                yield from _definition_parts(item, seen)
            elif isinstance(item, int | float | str | tuple | np.ndarray):
                yield from _parts(item)


def _names_in(code: CodeType) -> list[str]:
    inner = (name for item in code.co_consts if isinstance(item, CodeType) for name in _names_in(item))
    return [*code.co_names, *inner]


def _release_of(definition: Any) -> str:
    return _release(str(definition.__module__).partition(".")[0])


@cache
def _release(package: str) -> str:
    if package == "confide":
        return version("confide")
    if package in sys.stdlib_module_names:
        return "standard library"
    return "" if package == "__main__" else str(getattr(sys.modules.get(package), "__version__", ""))
