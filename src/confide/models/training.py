"""From raw files to a fitted TableModel: what `confide fit` does."""

import math
from collections.abc import Mapping
from typing import Any

from confide.models.table_model import TableModel
from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.dataset import Columns, load_dataset
from confide.tables.labels import find_class
from confide.tables.reading import Data
from confide.tables.repeats import remember_rows, row_hashes

METHODS = ("boosting", "bagging", "single")
DEFAULT_FALSE_ALARM_RATE = 0.01
_SCALED_CLASSIFIERS = ("lda", "lr")


def fit_table(
    data: Data,
    label: str | int | None = None,
    *,
    normal: Any = None,
    false_alarm_rate: float | None = None,
    method: str | None = None,
    base: str | None = None,
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    keep: Columns = (),
    drop: Columns = (),
    **reading: Any,
) -> TableModel:
    """Fit a model on files or a DataFrame, with the leaking columns left out.

    With a `label` it is a classifier; with `normal` too, an `OpenSetClassifier` that keeps
    `false_alarm_rate`; with no label, a detector that keeps it. `method` is one of "boosting", "bagging"
    and "single", `base` names the learner, and `params` go to the ensemble. `reading` takes the options
    of `read_table`.
    """
    if normal is not None and label is None:
        raise ConfideError("--normal names a class of the label column. Give that column with --label.")
    if false_alarm_rate is not None and label is not None and normal is None:
        raise ConfideError("A false-alarm rate needs to know the normal class. Name it with --normal.")
    rate = DEFAULT_FALSE_ALARM_RATE if false_alarm_rate is None else false_alarm_rate
    if not 0 < rate < 1:
        raise ConfideError(f"The false-alarm rate must lie between 0 and 1, as 0.01 does for 1%, not {rate}.")
    # A model with a budget has a default learner of its own, which stands unless the user chooses one.
    chosen = method or base or params or (label is not None and normal is None)
    method = method or ("boosting" if normal is None else "bagging")
    learner = _learner(method, base, params or {}, label is not None, seed, n_jobs) if chosen else None
    dataset = load_dataset(
        data, label, keep=keep, drop=drop, least_classes=2 if normal is None else 1, **reading
    )
    remembered = remember_rows(row_hashes(dataset.X))
    if label is None and false_alarm_rate is None:
        rate = _smallest_rate_that_fits(len(remembered))
    estimator: Any
    shared: dict[str, Any] = {"false_alarm_rate": rate, "random_state": seed, "n_jobs": n_jobs}
    if dataset.y is None:
        from confide.ensembles.open_set import AnomalyDetector

        estimator = AnomalyDetector(detector=learner, **shared)
    elif normal is not None:
        from confide.ensembles.open_set import OpenSetClassifier

        classes = list(dict.fromkeys(dataset.y.tolist()))
        estimator = OpenSetClassifier(normal_label=find_class(normal, classes), clf=learner, **shared)
    else:
        estimator = learner
    try:
        estimator.fit(dataset.X, dataset.y)
    except ConfideError:
        raise
    except (ValueError, TypeError) as error:
        if not (base or params):
            raise
        cause = " ".join(str(error).split()).rstrip(".")
        raise ConfideError(f"Fitting failed: {cause}. Change --base or --param.") from error
    return TableModel(dataset.schema, estimator, remembered)


def _smallest_rate_that_fits(distinct: int) -> float:
    """The default rate, or a looser one for a table with too few rows to promise it."""
    rate = math.ceil(150 / distinct) / 100
    if rate <= DEFAULT_FALSE_ALARM_RATE or rate > 0.25:
        return DEFAULT_FALSE_ALARM_RATE
    logger.warning(f"With {distinct} distinct rows, the false-alarm rate is set to {rate:.0%} instead of 1%.")
    return rate


def _learner(
    method: str, base: str | None, params: Mapping[str, Any], labelled: bool, seed: int, n_jobs: int | None
) -> Any:
    from confide.ensembles.bagging import ConfidenceBagging
    from confide.ensembles.boosting import ConfidenceBoosting
    from confide.ensembles.catalog import BASES, make_base

    if method not in METHODS:
        raise ConfideError(f"The method must be one of {name_some(METHODS)}, not {method!r}.")
    if base is None and not labelled:
        raise ConfideError("With no label, --method and --param need a detector as --base, such as hbos.")
    is_tree = base is None or base.casefold() == "tree"
    clf = make_base(base or "tree")
    if BASES[(base or "tree").lower()].is_detector == labelled:
        need = "a classifier, such as tree or lda" if labelled else "a detector, such as hbos, or a --label"
        raise ConfideError(f"The base {base!r} does not suit this data, which needs {need}.")
    if method == "single":
        learner = clf
    else:
        ensemble = ConfidenceBoosting if method == "boosting" else ConfidenceBagging
        learner = ensemble(clf=None if is_tree else clf, n_jobs=n_jobs)
    known = learner.get_params()
    if unknown := [name for name in params if name not in known]:
        offered = [name for name in known if name != "clf"]
        raise ConfideError(
            f"There is no parameter {name_some(unknown)}. Choose from {name_some(offered, 30)}."
        )
    learner.set_params(**({"random_state": seed} if "random_state" in known else {}) | dict(params))
    if is_tree:
        return learner
    from sklearn.pipeline import Pipeline

    from confide.ensembles.member import Member
    from confide.tables.preprocessing import Preprocessor

    if method == "single" and labelled:
        learner = Member(learner)  # XGBoost by itself takes only numbered classes
    scale = not labelled or str(base).lower() in _SCALED_CLASSIFIERS
    return Pipeline([("prepare", Preprocessor(scale=scale)), ("model", learner)])
