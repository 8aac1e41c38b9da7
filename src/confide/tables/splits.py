"""Divide rows into training and held-out parts: stratified, by group, or in time order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confide.support.errors import ConfideError
from confide.tables.times import time_order


@dataclass(frozen=True)
class Split:
    """Row positions, each part in ascending order."""

    train: np.ndarray
    test: np.ndarray


def holdout(y: Any, share: float = 0.2, seed: int = 0, *, groups: Any = None, times: Any = None) -> Split:
    """Hold out about `share` of the rows: of each class, or whole `groups`, or the latest by `times`.

    When stratified, a class's only row goes to training, and any larger class is on both sides.
    """
    if not 0 < share < 1:
        raise ConfideError(f"The share of test rows must lie between 0 and 1, not {share}.")
    shares = np.array([1 - share, share])
    if times is not None:
        held = _parts_in_time(times, shares) == 1
    elif groups is not None:
        held = _parts_of_groups(_codes(y), _codes(groups), shares, seed) == 1
    else:
        codes = _codes(y)
        rank, size = _shuffled_rank(codes, seed), np.bincount(codes)[codes]
        held = rank < np.minimum(np.maximum(np.round(size * share), 1), size - 1)
    if not held.any():
        raise ConfideError("No class has two rows, so none can be held out. Is the label a class?")
    return Split(np.flatnonzero(~held), np.flatnonzero(held))


def folds(y: Any, count: int = 3, seed: int = 0, *, groups: Any = None, times: Any = None) -> list[Split]:
    """Cross-validation folds. In time order, each fold trains on all that came before its test rows."""
    if not 2 <= count <= len(y):
        raise ConfideError(f"{len(y):,} rows cannot make {count} folds. Use from 2 folds up to one a row.")
    if times is not None:
        part = _parts_in_time(times, np.full(count + 1, 1 / (count + 1)))
        return [Split(np.flatnonzero(part <= k), np.flatnonzero(part == k + 1)) for k in range(count)]
    codes = _codes(y)
    if groups is not None:
        part = _parts_of_groups(codes, _codes(groups), np.full(count, 1 / count), seed)
    else:
        # Dealing goes on from class to class, so that tiny classes do not all land in the first fold.
        sizes = np.bincount(codes)
        part = (_shuffled_rank(codes, seed) + (np.cumsum(sizes) - sizes)[codes]) % count
    return [Split(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in range(count)]


def stratified_order(y: Any, seed: int = 0, first: int = 3) -> np.ndarray:
    """Shuffle row positions so that every prefix is a stratified sample, led by `first` rows a class."""
    codes = _codes(y)
    rank = _shuffled_rank(codes, seed)
    position = np.where(rank < first, rank - first, (rank + 0.5) / np.bincount(codes)[codes])
    return np.argsort(position, kind="stable")


def _codes(values: Any) -> np.ndarray:
    values = values if isinstance(values, pd.Series) else np.asarray(values)
    return pd.factorize(values, use_na_sentinel=False)[0]


def _shuffled_rank(codes: np.ndarray, seed: int) -> np.ndarray:
    """Each row's place in a random order of its class."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    sizes = np.bincount(codes)
    rank = np.empty(len(codes), dtype=np.intp)
    rank[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank


def _parts_of_groups(codes: np.ndarray, groups: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """Give each group to the part that is furthest short of its share, those with rare classes first.

    scikit-learn's StratifiedGroupKFold takes minutes on 100,000 groups, and makes only equal parts.
    """
    sizes = np.bincount(groups)
    if len(sizes) < len(shares):
        raise ConfideError(
            f"{len(sizes)} groups cannot be split {len(shares)} ways. Use fewer folds or finer groups."
        )
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[codes])
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), rarest))
    part = np.empty(len(sizes), dtype=np.intp)
    short, wanted = [0.0] * len(shares), shares.tolist()
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        short = [rows + share * size for rows, share in zip(short, wanted, strict=True)]
        part[group] = chosen = short.index(max(short))
        short[chosen] -= size
    for empty in np.setdiff1d(np.arange(len(shares)), part):
        spare = np.flatnonzero(part == np.bincount(part).argmax())
        part[spare[sizes[spare].argmin()]] = empty
    return part[groups]


def _parts_in_time(times: Any, shares: np.ndarray) -> np.ndarray:
    """Cut the rows into consecutive parts. Rows of one moment stay together."""
    moment = time_order(times)
    ends = np.cumsum(np.bincount(moment))
    if len(ends) < len(shares):
        raise ConfideError(
            f"{len(ends)} distinct times cannot be split {len(shares)} ways. Use fewer folds or finer times."
        )
    cuts = [0]
    for done, wanted in enumerate(np.cumsum(shares)[:-1] * len(moment), start=1):
        nearest = int(np.abs(ends - wanted).argmin()) + 1
        cuts.append(min(max(nearest, cuts[-1] + 1), len(ends) - (len(shares) - done)))
    return np.searchsorted(cuts[1:], moment, side="right")
