"""Turn columns of labels of any type into integer codes over one shared list of classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from confide.support.errors import ConfideError, name_some

Labels = Any  # a list, an array, or a pandas, polars or Arrow column


def encode_labels(
    *columns: Labels, classes: Iterable[Any] | None = None
) -> tuple[list[Any], list[NDArray[np.intp]]]:
    """Give the classes and, for each column, every row's position among them.

    The classes are those in `classes`, in that order, and then all others found, sorted.
    """
    factored = [_factorize(column) for column in columns]
    lengths = [len(codes) for codes, _ in factored]
    if len(set(lengths)) > 1:
        raise ConfideError(f"The label columns have {name_some(lengths)} rows. Give one label for each row.")
    if lengths[0] == 0:
        raise ConfideError("There are no rows to score. Give at least one.")
    _check_comparable([found for _, found in factored])

    found_anywhere = {label for _, found in factored for label in found}
    ordered = [] if classes is None else [_plain(label) for label in classes]
    ordered += sorted(found_anywhere, key=lambda label: (isinstance(label, str), label))
    position = {label: index for index, label in enumerate(dict.fromkeys(ordered))}
    recoded = [np.array([position[label] for label in found], np.intp)[codes] for codes, found in factored]
    return list(position), recoded


def _factorize(column: Labels) -> tuple[NDArray[np.intp], list[Any]]:
    # Hashing finds the classes among millions of strings many times faster than np.unique's sort.
    import pandas as pd

    if not isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        # A list is kept as objects, or NumPy would turn the 1 of [1, "unknown"] into "1".
        column = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
        if column.ndim == 2 and column.shape[1] == 1:
            column = column[:, 0]
        if column.ndim != 1:
            raise ConfideError(f"Labels must be one column, but these have the shape {column.shape}.")
    codes, found = pd.factorize(column)
    if missing := np.count_nonzero(codes < 0):
        raise ConfideError(f"{missing:,} rows have no label. Label them or leave them out before scoring.")
    return codes, [_plain(label) for label in found]


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _check_comparable(found: list[list[Any]]) -> None:
    """Refuse "1" in one column against 1 in another, which would silently count as an error."""
    texts = [{label for label in labels if isinstance(label, str)} for labels in found]
    others = [{str(label) for label in labels if not isinstance(label, str)} for labels in found]
    for text, own in zip(texts, others, strict=True):
        if clash := text & set().union(*others) - own:
            raise ConfideError(
                f"The labels {name_some(sorted(clash))} are text in one column and numbers in another. "
                "Give both the same type."
            )
