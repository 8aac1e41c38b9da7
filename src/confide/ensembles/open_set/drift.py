"""Find the columns whose values no longer look like training's, from counts that add up over batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from confide.ensembles.open_set.columns import column_quantiles
from confide.tables.encoding import ColumnEncoder

_FAR = 0.2  # the share of rows that must be out of place, over and above sampling noise
_TILE_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class DriftReference:
    """Each column's bins (below training, its tenths, above it, missing), and the rows due in each."""

    edges: np.ndarray
    shares: np.ndarray
    rows: int

    @classmethod
    def of(cls, groups: list[np.ndarray], encoder: ColumnEncoder) -> "DriftReference":
        """`groups` are samples of normal rows and of attacks. Any mixture of them is no drift."""
        edges = column_quantiles(groups[0], np.linspace(0, 1, 11))
        edges = np.nan_to_num(edges, nan=0, posinf=np.inf, neginf=-np.inf)
        least = np.nextafter(edges[:1], np.float32(-np.inf))
        everything = np.concatenate([column_quantiles(group, [0, 1]) for group in groups])
        outer = [np.nextafter(np.fmin.reduce(everything), np.float32(-np.inf)), np.fmax.reduce(everything)]
        edges = np.sort(
            np.vstack([edges[1:], least, np.nan_to_num(outer, posinf=np.inf, neginf=-np.inf)]), axis=0
        )
        shares = np.max([_bin_counts(group, edges) / len(group) for group in groups], axis=0)
        for position, names in encoder.categories.items():
            if len(names) > len(groups[0]) / 20:
                shares[:, position] = 1  # in a column of mostly rare values, new ones are expected
        return cls(edges, shares, len(groups[0]))


class DriftMonitor:
    """A running tally of rows, in constant memory. Get one from a model's `drift_monitor()`."""

    def __init__(
        self, reference: DriftReference, names: list[Any], encode: Callable[[Any], np.ndarray]
    ) -> None:
        self._reference, self._names, self._encode = reference, names, encode
        self.counts = np.zeros(reference.shares.shape, np.int64)  # those of several monitors may be added

    def update(self, X: Any) -> Self:
        self.counts += _bin_counts(self._encode(X), self._reference.edges)
        return self

    def drifted(self) -> dict[Any, float]:
        """Columns far from training, worst first, each with the share of rows that are out of place."""
        if not (rows := self.counts[:, 0].sum()):
            return {}
        surplus = np.maximum(self.counts / rows - self._reference.shares, 0).sum(axis=0)
        noise = 2.5 * np.sqrt(1 / rows + 1 / self._reference.rows)
        far = [column for column in np.argsort(-surplus, kind="stable") if surplus[column] > _FAR + noise]
        return {self._names[column]: float(surplus[column]) for column in far}


def _bin_counts(codes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    at_most = np.zeros((len(edges) + 1, codes.shape[1]), np.int64)
    bounds = np.vstack([edges, np.full_like(edges[:1], np.inf)])[:, :, None]
    height = min(max(64, _TILE_CELLS // codes.shape[1]), 2**15)
    for top in range(0, len(codes), height):
        columns = np.ascontiguousarray(codes[top : top + height].T)
        for count, bound in zip(at_most, bounds, strict=True):
            count += (columns <= bound).view(np.uint8).sum(axis=1, dtype=np.uint16)
    return np.diff(at_most, axis=0, prepend=0, append=len(codes))
