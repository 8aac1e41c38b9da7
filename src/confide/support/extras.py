"""Import an optional dependency, or say how to install it."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from confide.support.errors import ConfideError

_EXTRA_OF_PACKAGE = {
    "pyod": "pyod",
    "xgboost": "xgboost",
    "lightgbm": "lightgbm",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "dask": "dask",
    "distributed": "dask",
}


class MissingExtraError(ConfideError, ImportError):
    """An optional dependency is not installed."""


def require(module: str) -> ModuleType:
    """Import `module`, such as "pyod.models.hbos", which may come with one of confide's extras."""
    package = module.partition(".")[0]
    if (extra := _EXTRA_OF_PACKAGE.get(package)) and find_spec(package) is None:
        raise MissingExtraError(f"{package} is not installed. Run: pip install 'confide[{extra}]'")
    return import_module(module)
