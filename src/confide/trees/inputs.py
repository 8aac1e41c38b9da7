"""Check what a caller hands an estimator: its table, labels, weights and parameters."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from confide.support.errors import ConfideError, name_some
from confide.tables.encoding import ColumnEncoder, row_major


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def check_table(estimator: Any, X: Any, *, reset: bool, allow_nd: bool = False) -> Any:
    """X as a frame, an array or a sparse matrix, with the columns that `estimator` was fitted on."""
    if is_frame(X):
        names = list(X.columns)
        if reset:
            if 0 in X.shape:
                raise ConfideError(
                    f"The table has {X.shape[0]} rows and {X.shape[1]} columns: nothing to fit."
                )
            estimator._columns = names
        elif names == estimator._columns:
            return X
        elif estimator._columns is not None:
            raise ConfideError(_column_mismatch(estimator._columns, names))
    else:
        if isinstance(X, list | tuple) and np.asarray(X[:1]).dtype.kind == "U":
            X = np.array(X, dtype=object)  # or NumPy would spell the numbers beside the text
        X = check_array(
            X,
            accept_sparse=["csr", "csc"],
            dtype=None,
            ensure_all_finite=False,
            allow_nd=allow_nd,
            ensure_min_samples=int(reset),
            estimator=estimator,
        )
        if reset:
            estimator._columns = None
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X


def _column_mismatch(trained: list[Any], given: list[Any]) -> str:
    trained_set, given_set = set(trained), set(given)
    faults = []
    if missing := [name for name in trained if name not in given_set]:
        faults.append(f"it lacks {name_some(missing)}")
    if unknown := [name for name in given if name not in trained_set]:
        faults.append(f"training did not have {name_some(unknown)}")
    if not faults:
        moved = [name for name, due in zip(given, trained, strict=False) if name != due]
        faults.append(f"{name_some(moved or given[len(trained) :])} are out of order or repeated")
    return f"The frame's columns differ from training: {'; '.join(faults)}. Pass those of feature_names_in_."


def encode(encoder: ColumnEncoder, X: Any) -> Any:
    """A checked table as the engine reads it: a C-ordered float32 array or a float32 sparse matrix."""
    if sparse.issparse(X) and not encoder.changes_numbers:
        return sparse.csr_array(X, dtype=np.float32)
    return encoder.transform(X.toarray() if sparse.issparse(X) else X)


def engine_input(estimator: Any, encoder: ColumnEncoder, X: Any) -> Any:
    """Check and encode rows to predict. A plain array is checked here, in under a microsecond."""
    if not (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.shape[1] == estimator.n_features_in_
        and X.dtype.kind == "f"
        and estimator._columns is None
        and not encoder.changes_numbers
    ):
        return encode(encoder, check_table(estimator, X, reset=False))
    return row_major(X)


def check_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    if y is None:
        raise ConfideError("A classifier requires y to be passed, but the target y is None. Give labels.")
    if not isinstance(y, pd.Series):
        if isinstance(y, list | tuple) and len(set(map(type, y))) > 1 and np.asarray(y).dtype.kind == "U":
            y = np.array(y, dtype=object)
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ConfideError(f"X has {n_rows} rows but y has {len(y)}: inconsistent numbers of samples.")
    labels, distinct = pd.factorize(y)
    if (labels < 0).any():
        raise ConfideError(
            f"Input y contains NaN: {(labels < 0).sum()} rows have no label. Label or drop them."
        )
    classes = np.asarray(distinct)
    if classes.dtype == object and not all(isinstance(name, str) for name in classes):
        if any(isinstance(name, str) for name in classes):
            raise ConfideError(f"The labels mix text and numbers ({name_some(classes)}). Make them one type.")
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == np.floor(classes))).all():
        raise ConfideError(
            "Unknown label type: continuous. Labels must be classes; confide does no regression."
        )
    order = np.argsort(classes)
    return classes[order], np.argsort(order).astype(np.uint32)[labels]


def check_weights(
    sample_weight: Any, n_rows: int, class_weight: Any = None, classes: Any = None, labels: Any = None
) -> np.ndarray | None:
    """Each row's weight, from its own and its class's, or None where neither is given."""
    if sample_weight is None and class_weight is None:
        return None
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ConfideError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {n_rows} rows."
        )
    weights = np.broadcast_to(weights, n_rows).copy()
    # Only their proportions can be meant, and a base's sums of such weights would overflow or vanish.
    if abs(exponent := int(np.frexp(weights.max())[1])) > 50:
        weights = np.ldexp(weights, -exponent)
    if class_weight is not None:
        weights *= _class_factors(class_weight, classes, np.bincount(labels, weights, len(classes)))[labels]
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ConfideError("Sample and class weights must be finite and not negative.")
    if not weights.any():
        raise ConfideError("Sample weights are all zero. Give at least one row a non-zero weight.")
    return weights


def require_two_classes(classes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> None:
    if len(seen := classes[np.bincount(labels, weights) > 0]) < 2:
        raise ConfideError(f"There is one class only, {name_some(seen)}. Add another, or use a detector.")


def _class_factors(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        strangers = [name for name in class_weight if name not in names]
        # A training fold may lack a class; a stranger beside a class with no weight is a misspelling.
        if strangers and any(name not in class_weight for name in names):
            raise ConfideError(
                f"class_weight names {name_some(strangers)}; the classes are {name_some(names)}."
            )
        return np.array([class_weight.get(name, 1.0) for name in names], np.float64)
    require("class_weight", class_weight, class_weight == "balanced", "None, 'balanced' or a dict")
    return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)


def require(name: str, value: Any, holds: bool, expected: str) -> None:
    """Refuse a parameter, saying what it may be."""
    if not holds:
        raise ConfideError(f"{name} must be {expected}, not {value!r}.")


def check_jobs(n_jobs: Any) -> None:
    is_jobs = n_jobs is None or (isinstance(n_jobs, int | np.integer) and n_jobs != 0)
    require("n_jobs", n_jobs, is_jobs, "None or an integer other than 0")


def forget_fit(estimator: Any) -> None:
    """Drop every fitted attribute, so that a refit keeps nothing of the last."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def is_share(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) <= 1


def seed_names(parameters: Iterable[str]) -> list[str]:
    """Those of an estimator's parameters that seed it or, at any depth, a part of it."""
    return [name for name in parameters if name.rpartition("__")[2] == "random_state"]


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Seeds for `count` learners. The first few are the same whatever the count."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif random_state is None:
        random_state = np.random.randint(2**31)  # so that np.random.seed takes effect, as in scikit-learn
    is_seed = isinstance(random_state, Integral) and int(random_state) >= 0
    is_generator = isinstance(random_state, np.random.Generator)
    require("random_state", random_state, is_seed or is_generator, "None, an integer from 0, or a generator")
    seeds: list[int] = np.random.default_rng(random_state).integers(2**31, size=count).tolist()
    return seeds
