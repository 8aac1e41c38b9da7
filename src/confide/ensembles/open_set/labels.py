"""An answer beside the classes, such as "unknown" or "abstain"."""

from typing import Any

import numpy as np

from confide.support.errors import ConfideError
from confide.support.progress import logger


def unused_label(wanted: Any, classes: np.ndarray) -> Any:
    """`wanted`, as text if the classes are, with "?" added if a class has that name in any letter case."""
    names = classes.tolist()
    if not (isinstance(wanted, str) or isinstance(names[0], str)):
        if wanted in names:
            raise ConfideError(f"{wanted!r} is a class. Give the model's own answer another label.")
        return wanted
    label, taken = str(wanted), {str(name).strip().lower() for name in names}
    while label.lower() in taken:
        label += "?"
    if label != str(wanted):
        logger.warning("A class is called %r, so the model's own answer of that name is %r.", wanted, label)
    return label


def answers_with(classes: np.ndarray, label: Any) -> np.ndarray:
    """The classes and `label`. Where text meets numbers, each keeps its type, as an object."""
    alike = classes.dtype.kind in ("U" if isinstance(label, str) else "iuf")
    return np.array([*classes.tolist(), label], dtype=None if alike else object)
