"""Read a data set in the layout of the TALENT benchmark.

Its folder holds info.json and, for each of train, val and test, y_PART.npy with N_PART.npy (numbers),
C_PART.npy (categories) or both. The parts are pooled: a campaign splits every table in the same way.
"""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confide.support.errors import ConfideError

_PARTS = ("train", "val", "test")
_ARRAY_BUILDERS = {"_reconstruct", "ndarray", "dtype", "scalar"}
_ARRAY_MODULES = {"numpy", "numpy.core.multiarray", "numpy._core.multiarray"}


def is_talent(folder: Path) -> bool:
    return (folder / "y_train.npy").is_file()


def is_regression(folder: Path) -> bool:
    info = folder / "info.json"
    try:
        return info.is_file() and json.loads(info.read_bytes()).get("task_type") == "regression"
    except ValueError as error:
        raise ConfideError(f"{info} is not JSON: {error}.") from error


def read_talent(folder: Path) -> pd.DataFrame:
    """The columns N1…, C1… and label."""
    labels = _pooled(folder, "y")
    blocks = []
    for kind, dtype in (("N", np.float64), ("C", "str")):
        if (folder / f"{kind}_train.npy").is_file():
            cells = _pooled(folder, kind)
            if len(cells) != len(labels):
                raise ConfideError(f"{folder} has {len(cells):,} rows of {kind} but {len(labels):,} labels.")
            names = [f"{kind}{position + 1}" for position in range(cells.shape[1])]
            blocks.append(pd.DataFrame(cells, columns=names).astype(dtype))
    return pd.concat([*blocks, pd.DataFrame({"label": labels[:, 0]}).infer_objects()], axis=1)


def _pooled(folder: Path, kind: str) -> np.ndarray:
    parts = [part for part in _PARTS if (folder / f"y_{part}.npy").is_file()]
    arrays = [_load(folder / f"{kind}_{part}.npy") for part in parts]
    return np.concatenate([array[:, None] if array.ndim == 1 else array for array in arrays])


def _load(path: Path) -> np.ndarray:
    """NumPy stores an array of text objects as a pickle, which we let build arrays and nothing else."""
    try:
        with open(path, "rb") as file:
            if (
                np.lib.format.read_magic(file) == (1, 0)
                and np.lib.format.read_array_header_1_0(file)[2].hasobject
            ):
                return _ArrayUnpickler(file).load()
        return np.load(path, allow_pickle=False)
    except (ValueError, EOFError, pickle.UnpicklingError) as error:
        raise ConfideError(f"{path} is not a plain NumPy array: {error}.") from error


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module not in _ARRAY_MODULES or name not in _ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)
