"""Which columns drive a row's alarm score.

The row is compared with the typical values of the normal rows most like it. A column's effect is the mean
of two changes in the score: from making that one cell of the row typical, and from putting that one cell
into the typical row. The first finds what the alarm needs, the second what is enough for it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

from confide.ensembles.open_set.columns import Space, column_quantiles, sample_rows
from confide.tables.encoding import ColumnEncoder, as_frame

_RANGE = (0.005, 0.995)
_CANDIDATES = 12  # the columns furthest from typical; only these are tried, whatever the table's width
_CELLS_AT_A_TIME = 4_000_000
_CALM_SCORE = 1.0

Score = Callable[[np.ndarray], np.ndarray]  # from codes to alarm scores


class Reason(NamedTuple):
    """One column's part in an alarm score."""

    column: Any
    value: Any
    normal: str  # what normal rows hold, in words
    low: float | None  # the range that holds 99% of normal rows; None for a text column
    high: float | None
    effect: float  # in units of the alarm score

    def __str__(self) -> str:
        return f"{self.column}={_spelled(self.value, beside=(self.low, self.high))} ({self.normal})"


class Explanation(tuple[Reason, ...]):
    """A row's reasons, strongest first. As a string, one line."""

    def __str__(self) -> str:
        return "; ".join(map(str, self)) or "no single column stands out"


@dataclass(frozen=True, eq=False)
class NormalProfiles:
    """Groups of similar normal rows, each as its columns' medians and ranges. No row itself is kept."""

    overall: np.ndarray  # [low or high, column]
    typical: np.ndarray  # [group, column], and likewise below
    low: np.ndarray
    high: np.ndarray
    missing_share: np.ndarray

    @classmethod
    def of(cls, normal: np.ndarray, space: Space, score: Score, rng: np.random.Generator) -> "NormalProfiles":
        sample = normal[sample_rows(np.arange(len(normal)), 4_000, normal.shape[1], rng)]
        points = space.points(sample)
        seeds = points[rng.choice(len(points), min(32, 1 + len(points) // 100), replace=False)]
        group = _nearest(points, seeds)
        sizes = np.bincount(group)
        members = [sample[group == number] for number in np.flatnonzero(sizes >= min(20, sizes.max()))]
        typical, low, high = np.stack([column_quantiles(rows, (0.5, *_RANGE)) for rows in members], axis=1)
        # A group that is suspicious itself would hide what is wrong with the rows like it.
        scores = score(typical)
        calm = scores <= max(_CALM_SCORE, scores.min())
        overall, missing_share = column_quantiles(normal, _RANGE), np.isnan(normal).mean(axis=0)
        return cls(overall, typical[calm], low[calm], high[calm], missing_share)


def explain_rows(
    X: Any,
    codes: np.ndarray,
    score: Score,
    profiles: NormalProfiles,
    space: Space,
    encoder: ColumnEncoder,
    names: list[Any],
    top: int,
) -> list[Explanation]:
    """Explain the rows `X`, whose `codes` are what `score` takes."""
    if not len(codes):
        return []
    n_tried = min(codes.shape[1], max(_CANDIDATES, top))
    height = max(1, _CELLS_AT_A_TIME // (2 * n_tried * codes.shape[1]))
    blocks = [
        _effects(codes[at : at + height], score, profiles, space, n_tried)
        for at in range(0, len(codes), height)
    ]
    group, columns, effects = map(np.concatenate, zip(*blocks, strict=True))
    rows, ranks = np.nonzero(effects[:, :top] > 0)
    found = pd.DataFrame({"row": rows, "column": columns[rows, ranks], "effect": effects[rows, ranks]})

    frame = as_frame(codes if sparse.issparse(X) else X)
    reasons = np.empty(len(found), dtype=object)
    for column, places in found.groupby("column").indices.items():
        at, is_text = rows[places], column in encoder.categories
        decode = encoder.rulers[column].values if column in encoder.rulers else np.asarray
        if is_text:
            words = _category_words(codes[at, column], space.shares[column], encoder.categories[column])
        else:
            words = _range_words(codes[at, column], group[at], profiles, column, decode)
        low, high = (None, None) if is_text else decode(profiles.overall[:, column]).tolist()
        if_missing = _share_words(profiles.missing_share[column])
        values, is_missing = frame.iloc[at, column].tolist(), np.isnan(codes[at, column]).tolist()
        for place, value, text, missing, effect in zip(
            places.tolist(), values, words, is_missing, effects[at, ranks[places]].tolist(), strict=True
        ):
            normal = if_missing if missing else text
            reasons[place] = Reason(names[column], None if missing else value, normal, low, high, effect)
    ends = np.searchsorted(rows, np.arange(len(codes) + 1)).tolist()
    return [Explanation(reasons[start:stop]) for start, stop in pairwise(ends)]


def _effects(
    codes: np.ndarray,
    score: Score,
    profiles: NormalProfiles,
    space: Space,
    n_tried: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's group, its tried columns from the strongest down, and their effects (0 if slight)."""
    points, centres = space.points(codes), space.points(profiles.typical)
    group = _nearest(points, centres)
    spreads = np.nan_to_num(np.abs(space.points(profiles.high) - space.points(profiles.low))) + 0.1
    # A cell that is missing on one side only is as odd as one at the edge of the range.
    oddness = np.nan_to_num(np.abs(points - centres[group]) / spreads[group], nan=1)
    oddness[np.isnan(points) & np.isnan(centres[group])] = 0
    tried = np.argsort(-oddness, axis=1, kind="stable")[:, :n_tried]

    pair = np.stack([codes, profiles.typical[group]])
    swapped = np.repeat(pair[:, :, None, :], n_tried + 1, axis=2)  # the last of each is left as it is
    row, slot = np.indices(tried.shape)
    swapped[:, row, slot, tried] = pair[::-1][:, row, tried]
    mended, spoiled = score(swapped.reshape(-1, codes.shape[1])).reshape(2, len(codes), -1)
    effects = (mended[:, -1:] - mended[:, :-1] + spoiled[:, :-1] - spoiled[:, -1:]) / 2
    # A slight effect is noise, and an ordinary value is worth a reader's time only if it matters much.
    cells, of_group = codes[row, tried], (group[:, None], tried)
    is_ordinary = (profiles.low[of_group] <= cells) & (cells <= profiles.high[of_group])
    effects[effects < effects.max(axis=1, keepdims=True) * np.where(is_ordinary, 0.5, 0.05)] = 0
    order = np.argsort(-effects, axis=1, kind="stable")
    return group, np.take_along_axis(tried, order, axis=1), np.take_along_axis(effects, order, axis=1)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return cdist(np.nan_to_num(points), np.nan_to_num(centres), "cityblock").argmin(axis=1)


def _range_words(
    values: np.ndarray,
    group: np.ndarray,
    profiles: NormalProfiles,
    column: int,
    decode: Callable[[Any], np.ndarray],
) -> list[str]:
    """The normal range, and that of similar rows too where the value is odd only among them."""
    low, high = profiles.overall[:, column]
    if np.isnan(low):
        return ["missing in normal rows"] * len(values)

    def span(*ends: float) -> str:
        least, most = decode(np.array(ends)).tolist()
        return " to ".join(dict.fromkeys((_spelled(least, beside=[most]), _spelled(most, beside=[least]))))

    overall, lows, highs = f"normal {span(low, high)}", profiles.low[:, column], profiles.high[:, column]
    odd_locally = (low <= values) & (values <= high) & ((values < lows[group]) | (values > highs[group]))
    local = {g: f"{overall}, but {span(lows[g], highs[g])} in similar rows" for g in set(group[odd_locally])}
    return [local[g] if odd else overall for g, odd in zip(group.tolist(), odd_locally.tolist(), strict=True)]


def _category_words(codes: np.ndarray, shares: np.ndarray, categories: list[str]) -> list[str]:
    commonest = int(shares[:-1].argmax())
    usual = f", most often {categories[commonest]}" if shares[commonest] else ""
    known = np.nan_to_num(codes).astype(np.int64).tolist()
    return [_share_words(shares[code]) + (usual if code != commonest else "") for code in known]


def _share_words(share: float) -> str:
    return (
        f"in {_spelled(float(f'{100 * share:.2g}'))}% of normal rows" if share else "not seen in normal rows"
    )


def _spelled(value: Any, beside: Iterable[Any] = ()) -> str:
    """Six digits, or as many more as tell the value from those that it stands `beside`."""
    if not isinstance(value, float | np.floating):
        return "missing" if value is None else str(value)
    if value.is_integer() and abs(float(value)) < 1e15:
        return str(int(value))
    others = [other for other in beside if other is not None and other != value]
    apart = (n for n in range(6, 17) if all(f"{value:.{n}g}" != f"{other:.{n}g}" for other in others))
    return f"{value:.{next(apart, 17)}g}"
