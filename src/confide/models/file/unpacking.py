"""Build a model from its table of entries, believing nothing that the table says."""

import json
import sys
from typing import Any, NamedTuple

import numpy as np

from confide.models.file.adapters.base import ensure
from confide.models.file.archive import Contents
from confide.models.file.arrays import ArrayReader, parse_shape, plain_dtype
from confide.models.file.catalog import ARRAY, CALLABLE, LIBRARIES, MOST_DEPTH, OBJECT_ARRAY, Catalog
from confide.support.progress import logger

# Thirty entries that each use the one before twice stand for a billion members. So the second and later
# uses of entries may add up to only so many times what the file stores.
_FREE_REUSE, _MOST_REUSE = 64_000_000, 100
_BYTES_OF_A_VALUE = 16


def unpack(contents: Contents, catalog: Catalog) -> Any:
    table = json.loads(contents.table)
    catalog.refuse_unknown(table["entries"])
    unpacker = _Unpacker(contents, catalog)
    for entry in table["entries"]:
        unpacker.add(entry)
    model = unpacker.root(table["model"])
    for library in LIBRARIES:
        saved_with = contents.header["libraries"].get(library)
        if saved_with and library in sys.modules and saved_with != sys.modules[library].__version__:
            logger.warning(
                "The model was saved with %s %.20r, which differs from this one.", library, saved_with
            )
    return model


class _Built(NamedTuple):
    item: Any
    size: int  # in bytes, with all that it refers to
    depth: int
    owners: tuple[str, ...]  # the only classes that may hold it, if it is unsafe in other hands


class _Unpacker:
    def __init__(self, contents: Contents, catalog: Catalog) -> None:
        self.catalog = catalog
        self.arrays = ArrayReader(contents.arrays)
        self.built: list[_Built] = []
        self.used: set[int] = set()
        self.reuse_left = max(_FREE_REUSE, _MOST_REUSE * (len(contents.table) + len(contents.arrays)))
        self._start(holder=type(None))

    def _start(self, holder: type) -> None:
        self.holder, self.size, self.depth = holder, 0, 0

    def add(self, entry: dict[str, Any]) -> None:
        name = entry["type"]
        owners: tuple[str, ...] = ()
        self._start(holder=type(None))
        if name == CALLABLE:
            item = self.catalog.find(entry["name"])
        elif name == ARRAY:
            item = self.arrays.read(entry)
            self.size = item.nbytes
        elif name == OBJECT_ARRAY:
            item = np.fromiter(self.values(entry["state"], 0), object).reshape(parse_shape(entry["shape"]))
        else:
            self.holder = self.catalog.find(name)
            adapter = self.catalog.adapter(self.holder)
            item, owners = adapter.build(self.holder, self.value(entry["state"], 0)), adapter.owners
            adapter.check(item)
        self.built.append(_Built(item, self.size, self.depth, owners))

    def root(self, node: Any) -> Any:
        ensure(len(self.arrays.unread) == 0, "it stores bytes that belong to no array")
        self._start(holder=type(None))
        return self.value(node, 0)

    def values(self, nodes: Any, depth: int) -> list[Any]:
        self.size += _BYTES_OF_A_VALUE * len(nodes)
        return [self.value(node, depth + 1) if type(node) in (list, dict) else node for node in nodes]

    def value(self, node: Any, depth: int) -> Any:
        self._reach(depth)
        if type(node) is list:
            return self.values(node, depth)
        if type(node) is not dict:
            return node
        ((tag, body),) = node.items()
        match tag:
            case "entry":
                return self._entry(body, depth)
            case "dict":
                return dict(zip(body, self.values(body.values(), depth), strict=True))
            case "pairs":
                return dict(zip(self.values(body[0], depth), self.values(body[1], depth), strict=True))
            case "tuple":
                return tuple(self.values(body, depth))
            case "float":
                return float(body)
            case "dtype":
                return np.dtype(object) if body == "|O" else plain_dtype(body)
            case "scalar":
                dtype, number = plain_dtype(body[0]), self.value(body[1], depth + 1)
                ensure(dtype.kind in "biufmM" and isinstance(number, int | float), "a scalar is no number")
                return np.array(number, dtype)[()]
        raise ValueError(f"a value has the unknown tag {tag!r}")

    def _entry(self, place: int, depth: int) -> Any:
        ensure(
            type(place) is int and 0 <= place < len(self.built),
            "an entry refers to one that is not before it",
        )
        built = self.built[place]
        if built.owners:
            held_rightly = self.catalog.descends_from(self.holder, built.owners)
            ensure(
                held_rightly, f"a {type(built.item).__name__} stands outside the model that it is a part of"
            )
        if place in self.used:
            self.reuse_left -= built.size
            ensure(
                self.reuse_left >= 0, "it uses the same parts over and over, far past the size of the file"
            )
        self.used.add(place)
        self.size += built.size
        self._reach(depth + 1 + built.depth)
        return built.item

    def _reach(self, depth: int) -> None:
        if depth > self.depth:
            ensure(depth <= MOST_DEPTH, f"it nests more than {MOST_DEPTH} levels deep")
            self.depth = depth
