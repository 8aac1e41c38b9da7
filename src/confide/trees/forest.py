"""Stage 4: any number of fitted trees, in flat arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from confide.support.errors import ConfideError

if TYPE_CHECKING:
    from confide.trees.growing import Tree


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as arrays of their inner nodes. Tree t has the nodes from `roots[t]` up to `roots[t + 1]`.

    At node i, a row goes right if its value of `feature[i]` is above `threshold[i]`, or is missing and
    `missing_right[i]` is set. It leaves by slot 2i (left) or 2i + 1 (right) of `children`, which holds a
    later node of the same tree or, for a leaf, `~v`, where `values[v]` are the leaf's class probabilities.
    The first rows of `values`, one for each class, are shared by all the leaves that hold that class alone.
    """

    n_features: int
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    children: np.ndarray
    values: np.ndarray

    @classmethod
    def of_trees(cls, trees: Sequence["Tree"], n_features: int, n_classes: int) -> "Forest":
        """Join grown trees, renumbering their nodes and mixed leaves."""
        *nodes, mixed, _ = zip(*trees, strict=True)
        feature, threshold, missing_right, children = map(np.concatenate, nodes)
        roots = np.cumsum([0, *(len(tree.feature) for tree in trees)])
        n_mixed = 0
        for root, tree in zip(roots.tolist(), trees, strict=False):
            own = children[2 * root : 2 * root + len(tree.children)]
            own += (own >= 0) * np.int32(root) - (own < -n_classes) * np.int32(n_mixed)
            n_mixed += len(tree.mixed_leaves)
        values = np.concatenate((np.eye(n_classes), *mixed))
        return cls(n_features, roots, feature, threshold, missing_right, children, values)

    @property
    def n_trees(self) -> int:
        return len(self.roots) - 1

    @property
    def n_classes(self) -> int:
        return int(self.values.shape[1])

    def tree(self, index: int) -> "Forest":
        """One of the trees, as a forest of its own."""
        start, stop = self.roots[index : index + 2].tolist()
        children = self.children[2 * start : 2 * stop].copy()
        is_leaf = children < 0
        used = np.union1d(np.arange(self.n_classes), ~children[is_leaf])
        children[is_leaf] = ~np.searchsorted(used, ~children[is_leaf])
        children[~is_leaf] -= start
        nodes = self.feature[start:stop], self.threshold[start:stop], self.missing_right[start:stop]
        return Forest(self.n_features, np.array([0, stop - start]), *nodes, children, self.values[used])

    def __setstate__(self, state: dict[str, Any]) -> None:
        if set(state) != {field.name for field in fields(self)}:
            raise ConfideError("The model's trees are damaged: they lack an array or have a strange one.")
        self.__dict__.update(state)
        if fault := self._fault():
            raise ConfideError(f"The model's trees are damaged: {fault}. Use an intact copy, or fit again.")

    def _fault(self) -> str | None:
        """Kernels check no bounds, so a forest that comes from outside is checked whole."""
        if mistyped := ready_for_kernels(vars(self), _LAYOUT):
            return f"{mistyped} has the wrong type"
        n_nodes, sizes = len(self.feature), np.diff(self.roots)
        if not (len(self.threshold) == len(self.missing_right) == n_nodes == len(self.children) / 2):
            return "their arrays differ in length"
        if len(sizes) == 0 or self.roots.min() < 0 or self.roots[0] != 0 or self.roots[-1] != n_nodes:
            return "the trees do not cover the nodes"
        if sizes.min() < 1:
            return "a tree has no node"
        if type(self.n_features) is not int or self.feature.max() >= self.n_features:
            return "a node reads a column that does not exist"
        if self.missing_right.max() > 1:
            return "a node sends missing cells nowhere"
        pairs = self.children.reshape(-1, 2)
        leads_on = (pairs > np.arange(n_nodes)[:, None]) & (pairs < np.repeat(self.roots[1:], sizes)[:, None])
        if not np.where(pairs < 0, ~pairs < len(self.values), leads_on).all():
            return "a node has a child that does not exist"
        if not 1 <= self.n_classes <= len(self.values):
            return "a class has no leaf values"
        if not ((self.values >= 0).all() and np.allclose(self.values.sum(axis=1), 1)):
            return "a leaf does not hold probabilities"
        return None


def ready_for_kernels(state: dict[str, Any], layout: Mapping[str, tuple[type, int]]) -> str | None:
    """Make loaded arrays plain and contiguous, in place. Returns the name of one of another type or rank."""
    for name, (dtype, ndim) in layout.items():
        array = state[name]
        if not isinstance(array, np.ndarray) or array.dtype != dtype or array.ndim != ndim:
            return name
        state[name] = np.require(array, requirements=("C", "A", "W", "E"))
    return None


_LAYOUT = {
    "roots": (np.int64, 1),
    "feature": (np.uint32, 1),
    "threshold": (np.float32, 1),
    "missing_right": (np.uint8, 1),
    "children": (np.int32, 1),
    "values": (np.float64, 2),
}
