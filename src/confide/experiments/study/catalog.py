"""The models that a study compares, their grids, and how to build each one."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

from confide.ensembles.member import Member
from confide.support.errors import ConfideError, name_some
from confide.support.extras import require
from confide.support.files import read_toml

BAGGING, BOOSTING, BAGGED_BOOSTING = "Bagging", "Boosting", "Bagged boosting"
STACKING, CONFIDENCE = "Stacking", "Confidence"
FAMILIES = (BAGGING, BOOSTING, BAGGED_BOOSTING, STACKING, CONFIDENCE)

MOST_CANDIDATES = 10_000

Params = Mapping[str, Any]
Grid = Mapping[str, list[Any]]


@dataclass(frozen=True, eq=False)
class Inducer:
    """A library's model: the thing that is tuned, before it is bagged or voted on."""

    name: str
    title: str
    family: str
    source: str  # module and class
    grid: Grid
    fixed: Params = field(default_factory=dict)
    restraint: Params = field(default_factory=dict)  # the remedy for overfitting
    # Only models that measure distances are scaled. scikit-learn's trees cannot part values closer than
    # 1e-7, which scaling makes of a long-tailed column, and Naive Bayes does better without.
    scaled: bool = False
    most_rows: int | None = None
    fit_growth: float = 1.1  # fit time grows as rows to this power
    predict_growth: float = 0.1  # and the time to score one row, as training rows to this

    @property
    def bag_size(self) -> int:
        return 10 if self.family == BAGGING else 5

    def make(self, params: Params, seed: int) -> Any:
        module, _, name = self.source.rpartition(".")
        model = getattr(require(module), name)(**self.fixed)
        own = {"random_state": seed} if "random_state" in model.get_params() else {}
        if "estimator" in self.fixed:  # setting its parameters must not change the catalog's copy
            own["estimator"] = DecisionTreeClassifier(**self.fixed["estimator"].get_params())
        return model.set_params(**own).set_params(**params)

    def candidates(self) -> list[Params]:
        """The library's defaults, then every other point of the grid."""
        defaults = self.make({}, 0).get_params()
        points = [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]
        return [{}, *(p for p in points if any(k not in defaults or defaults[k] != p[k] for k in p))]


INDUCERS = (
    Inducer("naive_bayes", "Naive Bayes", BAGGING, "sklearn.naive_bayes.GaussianNB", grid={}),
    Inducer(
        "tree",
        "decision tree",
        BAGGING,
        "sklearn.tree.DecisionTreeClassifier",
        grid={"criterion": ["gini", "entropy"], "max_depth": [6, 12, None], "min_samples_leaf": [1, 3, 9]},
        restraint={"min_samples_leaf": 20},
    ),
    Inducer(
        "knn",
        "k-NN",
        BAGGING,
        "sklearn.neighbors.KNeighborsClassifier",
        grid={"n_neighbors": [1, 5, 15], "weights": ["uniform", "distance"], "p": [1, 2]},
        restraint={"n_neighbors": 25, "weights": "uniform"},
        scaled=True,
        most_rows=20_000,
        predict_growth=1.0,
    ),
    Inducer(
        "logistic",
        "logistic regression",
        BAGGING,
        "sklearn.linear_model.LogisticRegression",
        grid={"C": [0.01, 0.1, 1.0, 10.0, 100.0], "max_iter": [300]},
        restraint={"C": 0.01},
        scaled=True,
    ),
    Inducer(
        "svm",
        "SVM",
        BAGGING,
        "sklearn.svm.SVC",
        grid={"C": [1.0, 10.0, 100.0], "gamma": ["scale", 0.1, 1.0, 10.0]},
        restraint={"C": 0.3},
        scaled=True,
        most_rows=10_000,
        fit_growth=1.7,
        predict_growth=0.8,
    ),
    Inducer(
        "confidence_bagging",
        "ConfidenceBagging",
        CONFIDENCE,
        "confide.ensembles.bagging.ConfidenceBagging",
        grid={"sampling_ratio": [0.3, 0.6, 0.9], "max_features": [0.4, 0.7, 1.0], "n_base": [50]},
        fixed={"n_jobs": 1},
        restraint={"sampling_ratio": 0.1},
    ),
    Inducer(
        "confidence_boosting",
        "ConfidenceBoosting",
        CONFIDENCE,
        "confide.ensembles.boosting.ConfidenceBoosting",
        grid={"sampling_ratio": [0.15, 0.3, 0.6], "learning_rate": [1.5, 2.0, 3.0], "n_base": [100]},
        fixed={"n_jobs": 1},
        restraint={"sampling_ratio": 0.05},
    ),
    Inducer(
        "xgboost",
        "XGBoost",
        BOOSTING,
        "xgboost.XGBClassifier",
        grid={"learning_rate": [0.05, 0.1, 0.2], "max_depth": [3, 6, 9], "colsample_bytree": [0.5, 1.0]},
        fixed={"n_jobs": 1},
        restraint={"min_child_weight": 5, "subsample": 0.7, "reg_lambda": 10.0},
    ),
    Inducer(
        "lightgbm",
        "LightGBM",
        BOOSTING,
        "lightgbm.LGBMClassifier",
        grid={"learning_rate": [0.05, 0.1, 0.2], "num_leaves": [15, 31, 63], "reg_lambda": [0.0, 1.0]},
        # Left alone, it times two layouts and takes the faster, so that results depend on the machine's load.
        fixed={"n_jobs": 1, "verbose": -1, "force_col_wise": True},
        restraint={"num_leaves": 8, "reg_lambda": 10.0},
    ),
    Inducer(
        "adaboost",
        "AdaBoost",
        BOOSTING,
        "sklearn.ensemble.AdaBoostClassifier",
        grid={"estimator__max_depth": [3, 6, 9], "learning_rate": [0.5, 1.0]},
        fixed={"estimator": DecisionTreeClassifier(max_depth=1)},  # its default, spelled out to be tuned
        restraint={"estimator__min_samples_leaf": 20},
    ),
    Inducer(
        "hist_gradient_boosting",
        "histogram gradient boosting",
        BOOSTING,
        "sklearn.ensemble.HistGradientBoostingClassifier",
        grid={
            "learning_rate": [0.05, 0.1, 0.2],
            "max_leaf_nodes": [15, 31, 63],
            "l2_regularization": [0.0, 1.0],
        },
        restraint={"max_leaf_nodes": 8, "l2_regularization": 10.0},
    ),
    Inducer(
        "gradient_boosting",
        "gradient boosting",
        BOOSTING,
        "sklearn.ensemble.GradientBoostingClassifier",
        grid={"learning_rate": [0.05, 0.1, 0.2], "max_depth": [2, 4, 6], "max_features": ["sqrt"]},
        restraint={"min_samples_leaf": 20, "subsample": 0.7},
    ),
)
"""Quickest first, so that a short budget is spent on models that can finish."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that is needed to build one model."""

    inducer: Inducer
    params: Params
    bagged: bool = False
    balanced: bool = False

    @property
    def key(self) -> tuple[Any, ...]:
        return self.inducer.name, repr(sorted(self.params.items())), self.bagged, self.balanced

    @property
    def family(self) -> str:
        return BAGGED_BOOSTING if self.bagged and self.inducer.family == BOOSTING else self.inducer.family

    @property
    def title(self) -> str:
        title = self.inducer.title
        return f"Bagged {title}" if self.bagged else title.capitalize() if title.islower() else title

    @property
    def setting(self) -> str:
        parts = [f"{name}={value}" for name, value in self.params.items()] or ["defaults"]
        return ", ".join(parts + ["balanced classes"] * self.balanced)

    def build(self, seed: int) -> Any:
        model = Member(self.inducer.make(self.params, seed), self.balanced)
        if self.bagged:
            model = BaggingClassifier(model, self.inducer.bag_size, random_state=seed)
        return make_pipeline(MinMaxScaler(), model) if self.inducer.scaled else model


def entrants(inducer: Inducer, params: Params) -> list[Recipe]:
    """The forms in which a tuned model competes."""
    forms = {BAGGING: [True], BOOSTING: [False, True], CONFIDENCE: [False]}[inducer.family]
    return [Recipe(inducer, params, bagged) for bagged in forms]


def stacking_forest(seed: int) -> RandomForestClassifier:
    # Its few inputs are probabilities already, so leaves of one row would only learn their noise.
    return RandomForestClassifier(min_samples_leaf=5, random_state=seed)


def choose_inducers(names: Any, grids: Any) -> list[Inducer]:
    """The models called `names`, or all, with their grids replaced by those in a mapping or a TOML file."""
    known = {inducer.name: inducer for inducer in INDUCERS}
    grids = read_toml(grids) if isinstance(grids, str | os.PathLike) else grids or {}
    if unknown := [name for name in [*(names or ()), *grids] if name not in known]:
        raise ConfideError(f"There is no model {name_some(unknown)}. Choose from {name_some(known, 20)}.")
    for name, grid in grids.items():
        known[name] = _with_grid(known[name], grid)
    return [inducer for inducer in known.values() if not names or inducer.name in names]


def _with_grid(inducer: Inducer, grid: Any) -> Inducer:
    if not isinstance(grid, Mapping):
        raise ConfideError(
            f"The grid of {inducer.name} must be a table: [{inducer.name}], then name = [values]."
        )
    # TOML has no null.
    grid = {
        name: [None if value == "None" else value for value in (v if isinstance(v, list | tuple) else [v])]
        for name, v in grid.items()
    }
    allowed = inducer.make({}, 0).get_params()
    if unknown := [name for name in grid if name not in allowed]:
        raise ConfideError(
            f"{inducer.name} has no parameter {name_some(unknown)}. It has {name_some(sorted(allowed), 50)}."
        )
    size = math.prod(map(len, grid.values()))
    if not 1 <= size <= MOST_CANDIDATES:
        raise ConfideError(
            f"The grid of {inducer.name} has {size:,} points. Give from 1 to {MOST_CANDIDATES:,}."
        )
    return replace(inducer, grid=grid)
