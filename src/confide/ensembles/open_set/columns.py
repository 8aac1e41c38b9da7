"""The three forms of a row: as given, as codes (all numbers), and as a point (comparable units)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from confide.support.errors import ConfideError
from confide.tables.encoding import ColumnEncoder, as_frame
from confide.tables.precision import Ruler
from confide.trees import inputs

_MOST_SPARSE_CELLS = 500_000_000
_TILE_CELLS = 1 << 15
_LARGEST = float(np.finfo(np.float32).max)


def codes_of(encoder: ColumnEncoder, X: Any) -> np.ndarray:
    """The encoder's float32 array, but an unseen category is one past the last rather than missing."""
    codes = inputs.encode(encoder, X)
    if sparse.issparse(codes):
        if codes.shape[0] * codes.shape[1] > _MOST_SPARSE_CELLS:
            raise ConfideError(
                f"Alarm models make a sparse matrix dense, up to {_MOST_SPARSE_CELLS:,} cells; this is "
                f"{codes.shape[0]:,} by {codes.shape[1]:,}. Pass fewer rows at a time, or select columns."
            )
        return codes.toarray(order="C")
    for position, names in encoder.categories.items():
        if (is_blank := np.isnan(codes[:, position])).any():
            codes[is_blank & as_frame(X).iloc[:, position].notna().to_numpy(), position] = len(names)
    return codes


def table_of(encoder: ColumnEncoder, codes: np.ndarray, columns: list[Any] | None) -> Any:
    """Rows that have these codes, in the form that the model was fitted on."""
    if columns is None and not encoder.changes_numbers:
        return codes
    frame = pd.DataFrame(codes)
    for position, names in encoder.categories.items():
        known = np.nan_to_num(codes[:, position], nan=-1).astype(np.int64)
        frame[position] = pd.Categorical.from_codes(known, [*names, "\0unseen"])
    for position, ruler in encoder.rulers.items():
        frame[position] = ruler.values(codes[:, position])
    return frame.to_numpy(object) if columns is None else frame.set_axis(columns, axis=1)


def sample_rows(rows: np.ndarray, most: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `most` of `rows`, ascending; fewer where the table has over a hundred columns."""
    most = min(most, max(256, 100 * most // n_columns))
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def column_quantiles(codes: np.ndarray, levels: Any) -> np.ndarray:
    """`[level, column]`: values that the columns really hold, ignoring missing cells; NaN if all are."""
    last = np.maximum(np.sum(~np.isnan(codes), axis=0) - 1, 0)
    return np.take_along_axis(
        np.sort(codes, axis=0), np.rint(np.outer(levels, last)).astype(np.int64), axis=0
    )


@dataclass(frozen=True, eq=False)
class Space:
    """Units in which columns compare, taken from normal rows.

    A number becomes the standard score of its signed logarithm, since counts and sizes span many powers of
    ten. A category becomes its rarity, so that a common one is far from one that normal rows never have.
    """

    centre: np.ndarray
    scale: np.ndarray
    shares: dict[int, np.ndarray]  # of each code of each text column among normal rows
    rarities: dict[int, np.ndarray]
    rulers: dict[int, Ruler]

    @classmethod
    def of(cls, normal: np.ndarray, encoder: ColumnEncoder) -> "Space":
        logs = _signed_log(normal, encoder.rulers)
        present = ~np.isnan(logs)
        counts = np.maximum(present.sum(axis=0), 1)
        centre = logs.sum(axis=0, where=present) / counts
        scale = np.sqrt(np.square(logs - centre).sum(axis=0, where=present) / counts)
        scale[scale <= 1e-9 * np.abs(centre)] = 1
        shares, rarities = {}, {}
        for position, names in encoder.categories.items():
            seen = np.bincount(
                normal[present[:, position], position].astype(np.int64), minlength=len(names) + 1
            )
            shares[position] = seen / len(normal)
            # The slope keeps equally common categories apart.
            slope = np.where(seen > 0, np.linspace(0, 0.5, len(seen)), 0)
            rarities[position] = slope - np.log((seen + 0.1) / len(normal))
        return cls(centre, scale, shares, rarities, encoder.rulers)

    def points(self, codes: np.ndarray) -> np.ndarray:
        points = np.empty(codes.shape, np.float32)
        height = max(1, _TILE_CELLS // codes.shape[1])
        for top in range(0, len(codes), height):  # a tile at a time stays in the cache
            tile = _signed_log(codes[top : top + height], self.rulers)
            tile -= self.centre
            tile /= self.scale
            points[top : top + height] = tile.clip(-1e30, 1e30, out=tile)
        for position, rarity in self.rarities.items():
            known = np.nan_to_num(codes[:, position], nan=-1).astype(np.int64)
            points[:, position] = np.where(known < 0, np.nan, rarity[known])
        return points


def _signed_log(codes: np.ndarray, rulers: dict[int, Ruler]) -> np.ndarray:
    if rulers:
        codes = codes.astype(np.float64)
        for position, ruler in rulers.items():  # a ruler's codes keep the order, but not the distances
            codes[:, position] = ruler.deviations(codes[:, position])
    size = np.abs(codes, dtype=np.float64)
    np.log1p(np.minimum(size, _LARGEST, out=size), out=size)
    return np.copysign(size, codes, out=size)
