"""The adapter of a plain class, which is stored as its attributes, and the checks that adapters share."""

import copyreg
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from confide.support.errors import ConfideError

_MOST_TREE_DEPTH = 1000
_MOST_THREADS = 4096  # OpenMP aborts the process when it cannot start as many as it is asked for
_THREAD_COUNTS = ("n_jobs", "_n_threads", "n_threads", "nthread", "nthreads", "num_thread", "num_threads")
# scikit-learn calls the methods that these attributes name. A free choice would reach any code at all.
_METHOD_NAMES = ("stack_method", "stack_method_", "response_method", "_response_method", "importance_getter")
_HARMLESS_METHODS = (
    None,
    "auto",
    "drop",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
)


def ensure(condition: object, fault: str) -> None:
    if not condition:
        raise ConfideError(fault)


def ensure_array(value: Any, kinds: str, shape: tuple[int | None, ...], what: str) -> NDArray[Any]:
    """Insist on a plain array of one of NumPy's dtype kinds, and of a shape in which None is any length."""
    sound = type(value) is np.ndarray and value.dtype.kind in kinds and value.ndim == len(shape)
    sound = sound and all(wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True))
    ensure(sound, f"{what} has the wrong type or shape")
    return value


def ensure_below(indices: NDArray[Any], limit: int, what: str) -> None:
    ensure(indices.size == 0 or (indices.min() >= 0 and indices.max() < limit), f"{what} is out of range")


def ensure_tree(left: NDArray[Any], right: NDArray[Any], splits: NDArray[np.bool_]) -> None:
    """Insist that every walk from node 0 ends at a leaf: each child comes after its one parent."""
    parents = np.flatnonzero(splits)
    children = np.concatenate([left[parents], right[parents]]).astype(np.int64).reshape(2, -1)
    in_range = len(left) > 0 and (children > parents).all() and (children < len(left)).all()
    ensure(in_range and np.bincount(children.ravel(), minlength=1).max() <= 1, "a tree's nodes form no tree")


def ensure_shallow(left: NDArray[Any], right: NDArray[Any], splits: NDArray[np.bool_]) -> None:
    """For a tree that has passed `ensure_tree`, and that a library will walk by recursion on the C stack."""
    level = np.zeros(1 if len(left) > 2 * _MOST_TREE_DEPTH else 0, np.intp)
    for _ in range(_MOST_TREE_DEPTH):
        if len(level := level[splits[level]]) == 0:
            return
        level = np.concatenate([left[level], right[level]])
    raise ConfideError(f"a boosted tree is over {_MOST_TREE_DEPTH} levels deep")


def ensure_thread_counts(settings: dict[str, Any]) -> None:
    for name in settings.keys() & _THREAD_COUNTS:
        count = settings[name]
        ensure(count is None or int(count) <= _MOST_THREADS, f"{name} asks for over {_MOST_THREADS} threads")


def pack_attributes(item: Any) -> Any:
    cls: Any = type(item)
    if isinstance(item, Enum):
        return item.value
    if isinstance(item, tuple):
        return list(item)
    maker, arguments, *rest = item.__reduce_ex__(2)
    state, *items = rest or [None]
    plain = maker is getattr(copyreg, "__newobj__") and arguments == (cls,) and not any(items)  # noqa: B009
    ensure(plain, f"a {cls.__name__} is more than its attributes, and only those can be stored")
    if type(state) is dict:
        return {name: value for name, value in state.items() if name not in _caches(cls)}
    return state


def pack_without(leftover: str) -> Callable[[Any], dict[str, Any]]:
    """Pack all attributes but one that fitting leaves behind and prediction does not read."""
    return lambda item: {name: value for name, value in pack_attributes(item).items() if name != leftover}


def build_from_attributes(cls: Any, state: Any) -> Any:
    if issubclass(cls, Enum):
        return cls(state)
    if issubclass(cls, tuple):
        return tuple.__new__(cls, state)
    item = cls.__new__(cls)
    # A class with __slots__ gives the pair of its ordinary and its slotted attributes.
    ordinary, slotted = state if type(state) is tuple and hasattr(cls, "__slots__") else (state, None)
    for attributes in (ordinary, slotted):
        # A frozen dataclass with slots gives a list, which its __setstate__ pairs with its own fields.
        if attributes is not None and not (
            type(attributes) is list and is_dataclass(cls) and hasattr(cls, "__slots__")
        ):
            ensure_attributes(cls, attributes)
    if hasattr(cls, "__setstate__"):
        item.__setstate__(state or {})  # even with no state, since this is where our classes check themselves
    else:
        getattr(item, "__dict__", {}).update(**(ordinary or {}))
        for name, value in (slotted or {}).items():
            object.__setattr__(item, name, value)
    if is_dataclass(cls):
        ensure(
            all(hasattr(item, field.name) for field in fields(cls)), f"a {type(item).__name__} lacks a field"
        )
    if type(state) is dict and cls.__module__.startswith("confide."):
        # What a class leaves out of its state is a cache, which it fills after its checks and then believes.
        ensure(state.keys() <= (item.__getstate__() or {}).keys(), f"it sets a cache of {cls.__name__}")
    return item


def ensure_attributes(cls: type, attributes: dict[str, Any]) -> None:
    """A file sets data only: it may not replace a method, nor add a hook such as __array_interface__."""
    ensure(type(attributes) is dict, f"the state of a {cls.__name__} is not a dict of its attributes")
    behaviour = _behaviour(cls)
    if overridden := [name for name in attributes if name.startswith("__") or name in behaviour]:
        raise ConfideError(f"it overrides {cls.__name__}.{overridden[0]}")
    for name in attributes.keys() & _METHOD_NAMES:
        methods = attributes[name] if type(attributes[name]) in (list, tuple) else [attributes[name]]
        harmless = all(
            type(method) in (str, type(None)) and method in _HARMLESS_METHODS for method in methods
        )
        ensure(harmless, f"{cls.__name__}.{name} names something other than a way to predict")
    ensure_thread_counts(attributes)


@cache
def _behaviour(cls: type) -> frozenset[str]:
    """The names by which a class behaves. A library's constants count: some choose its compiled code."""
    names = set()
    for ancestor in cls.__mro__:
        constants_count = ancestor.__module__.startswith(("sklearn.", "pyod."))
        for name, member in vars(ancestor).items():
            if not inspect.isdatadescriptor(member) and (constants_count or hasattr(member, "__get__")):
                names.add(name)
    return frozenset(names)


@cache
def _caches(cls: type) -> frozenset[str]:
    members = (pair for ancestor in cls.__mro__ for pair in vars(ancestor).items())
    return frozenset(name for name, member in members if isinstance(member, cached_property))


@dataclass(frozen=True)
class Adapter:
    """`pack` gives an object's state, `build` makes it again, and `check` refuses an unsafe one."""

    pack: Callable[[Any], Any] = pack_attributes
    build: Callable[[Any, Any], Any] = build_from_attributes
    check: Callable[[Any], None] = lambda item: None
    # For a part that is safe only behind its owner's checks: the only classes that may hold it.
    owners: tuple[str, ...] = ()


def for_each(module: str, names: str, adapter: Adapter) -> dict[str, Adapter]:
    return {f"{module}.{name}": adapter for name in names.split()}
