"""Flatten a model into a table of entries, each of which refers only to those before it."""

import json
import math
import sys
from typing import Any

import numpy as np

from confide.models.file.archive import Contents
from confide.models.file.arrays import dtype_name, write_array
from confide.models.file.catalog import ARRAY, CALLABLE, LIBRARIES, MOST_DEPTH, OBJECT_ARRAY, Catalog
from confide.support.errors import ConfideError

_AS_IN_JSON = (type(None), bool, int, str)


def pack(model: Any, catalog: Catalog) -> Contents:
    from importlib.metadata import version

    packer = _Packer(catalog)
    root = packer.value(model, 0)
    table = json.dumps({"entries": packer.entries, "model": root}, separators=(",", ":"), allow_nan=False)
    used = {entry["type"].partition(".")[0] for entry in packer.entries}
    libraries = {name: sys.modules[name].__version__ for name in LIBRARIES if name in used}
    return Contents({"confide": version("confide"), "libraries": libraries}, table.encode(), packer.arrays)


class _Packer:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.entries: list[dict[str, Any]] = []
        self.arrays = bytearray()
        # Each object is kept beside its place, or a temporary one's id could pass to another.
        self.places: dict[int, tuple[int, Any]] = {}

    def value(self, item: Any, depth: int) -> Any:
        """Give JSON for `item`: itself where JSON has such a value, else an object of one tag."""
        kind = type(item)
        if kind in _AS_IN_JSON:
            return item
        if kind is float:
            return item if math.isfinite(item) else {"float": repr(item)}
        if depth > MOST_DEPTH:
            raise ConfideError(f"it refers to itself, or nests more than {MOST_DEPTH} levels deep")
        if kind is list:
            return self.values(item, depth)
        if kind is tuple:
            return {"tuple": self.values(item, depth)}
        if kind is dict and all(type(key) is str for key in item):
            return {"dict": dict(zip(item, self.values(item.values(), depth), strict=True))}
        if kind is dict:
            return {"pairs": [self.values(item, depth), self.values(item.values(), depth)]}
        if isinstance(item, np.str_):
            return str(item)
        if isinstance(item, np.generic) and item.dtype.kind in "biufmM":
            number = item.astype(np.int64) if item.dtype.kind in "mM" else item
            return {"scalar": [dtype_name(item.dtype), self.value(number.item(), depth + 1)]}
        if isinstance(item, np.dtype):
            return {"dtype": dtype_name(item)}
        if id(item) not in self.places:
            self.entries.append(self.entry(item, depth))
            self.places[id(item)] = len(self.entries) - 1, item
        return {"entry": self.places[id(item)][0]}

    def values(self, items: Any, depth: int) -> list[Any]:
        return [item if type(item) in _AS_IN_JSON else self.value(item, depth + 1) for item in items]

    def entry(self, item: Any, depth: int) -> dict[str, Any]:
        if callable(item) and hasattr(item, "__name__"):
            return {"type": CALLABLE, "name": self.catalog.callable_name(item)}
        if type(item) in (np.ndarray, np.memmap):  # joblib hands large arrays to workers as memory maps
            if item.dtype.kind not in "OT":  # NumPy's variable-width text comes back as objects
                return {"type": ARRAY, **write_array(np.asarray(item), self.arrays)}
            return {
                "type": OBJECT_ARRAY,
                "shape": list(item.shape),
                "state": self.value([*item.flat], depth + 1),
            }
        name = self.catalog.class_name(type(item))
        return {"type": name, "state": self.value(self.catalog.adapter(type(item)).pack(item), depth + 1)}
