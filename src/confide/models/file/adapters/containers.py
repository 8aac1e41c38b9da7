"""Adapters for containers and small values, each rebuilt by its public constructor."""

from collections import OrderedDict
from typing import Any

import numpy as np

from confide.models.file.adapters.base import Adapter, ensure, ensure_array, ensure_attributes, for_each

_BIT_GENERATORS = {"MT19937": np.random.MT19937, "PCG64": np.random.PCG64}


def _build_random(cls: Any, state: dict[str, Any]) -> Any:
    name = state["bit_generator"]
    ensure(
        name in _BIT_GENERATORS, f"it holds a random generator of the kind {name}. Give a number as the seed"
    )
    # NumPy copies this position unchecked, and reads its key there.
    ensure(name != "MT19937" or 0 <= int(state["state"]["pos"]) <= 624, "a random generator is out of range")
    generator = cls(_BIT_GENERATORS[name](0))
    if cls is np.random.RandomState:
        generator.set_state(state)
    else:
        generator.bit_generator.state = state
    return generator


def _build_sparse(cls: Any, state: dict[str, Any]) -> Any:
    data = ensure_array(state["data"], "biuf", (None,), "a sparse matrix")
    indices, starts = (
        ensure_array(state[name], "i", (None,), "a sparse matrix") for name in ("indices", "indptr")
    )
    # Copies, since SciPy sorts in place and another entry may share these arrays.
    matrix = cls((data, indices, starts), shape=state["shape"], copy=True)
    ensure(matrix.ndim == 2 and (np.diff(matrix.indptr) >= 0).all(), "a sparse matrix is out of order")
    matrix.check_format(full_check=True)
    return matrix


def _build_bunch(cls: Any, state: dict[str, Any]) -> Any:
    # A Bunch answers for any attribute from its keys. Those name the user's steps, so may be "items".
    ensure_attributes(object, state)
    return cls(**state)


def _build_index(cls: Any, state: dict[str, Any]) -> Any:
    values = ensure_array(state["values"], "biufmMO", (None,), "an index")
    return cls(values, dtype="str" if state["text"] else values.dtype, name=state["name"])


def _pack_partial(call: Any) -> list[Any]:
    # Positional arguments would let a file put values of its own in the place of the rows.
    ensure(not call.args, "it holds a partial function with positional arguments. Give them by keyword")
    return [call.func, call.keywords]


def _from_list(cls: Any, state: list[Any]) -> Any:
    ensure(type(state) is list, f"the state of a {cls.__name__} is not a list")
    return cls(state)


ADAPTERS = {
    **for_each("builtins", "set frozenset", Adapter(lambda items: sorted(items, key=repr), _from_list)),
    "builtins.bytes": Adapter(bytes.hex, lambda cls, text: cls.fromhex(text)),
    **for_each(
        "builtins",
        "range slice",
        Adapter(lambda span: [span.start, span.stop, span.step], lambda cls, ends: cls(*ends)),
    ),
    "collections.OrderedDict": Adapter(dict, lambda cls, items: cls(items.items())),
    # Only LightGBM's record of its scores is one, and that is its factory.
    "collections.defaultdict": Adapter(dict, lambda cls, items: cls(OrderedDict, items.items())),
    # With its subclasses, datetime and Timestamp.
    "datetime.date": Adapter(lambda day: day.isoformat(), lambda cls, text: cls.fromisoformat(text)),
    "decimal.Decimal": Adapter(str, lambda cls, text: cls(str(text))),
    "functools.partial": Adapter(_pack_partial, lambda cls, state: cls(state[0], **state[1])),
    "numpy.ma.MaskedArray": Adapter(
        lambda array: [array.filled(), np.ma.getmaskarray(array)],
        lambda cls, s: cls(s[0], ensure_array(s[1], "b", s[0].shape, "a mask")),
    ),
    "numpy.random.Generator": Adapter(lambda generator: generator.bit_generator.state, _build_random),
    "numpy.random.RandomState": Adapter(lambda generator: generator.get_state(legacy=False), _build_random),
    "pandas.Interval": Adapter(
        lambda span: [span.left, span.right, span.closed], lambda cls, state: cls(*state)
    ),
    "pandas.Index": Adapter(
        lambda index: {"values": index.to_numpy(), "text": index.dtype == "str", "name": index.name},
        _build_index,
    ),
    **for_each(
        "scipy.sparse",
        "csc_array csc_matrix csr_array csr_matrix",
        Adapter(
            lambda m: {"data": m.data, "indices": m.indices, "indptr": m.indptr, "shape": m.shape},
            _build_sparse,
        ),
    ),
    "sklearn.utils.Bunch": Adapter(dict, _build_bunch),
}
