"""What a campaign fits on each problem: every base alone, under both ensembles, and under their rivals."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from confide.ensembles.boosting import ConfidenceBoosting
from confide.ensembles.catalog import BASES, PAPER_BASES, make_base
from confide.ensembles.detectors import is_detector
from confide.ensembles.foreign_learners import check_bases
from confide.ensembles.open_set.classifier import OpenSetClassifier
from confide.experiments.campaign import fitting, grid
from confide.experiments.campaign.grid import Grid, Settings
from confide.experiments.campaign.problems import Form
from confide.support.errors import ConfideError, name_some
from confide.support.extras import MissingExtraError
from confide.support.progress import logger

# confide as it comes, on the table as it was read. These names stand where a base's would.
_OWN = {"confide": ConfidenceBoosting(), "open_set": OpenSetClassifier(normal_label=0)}

_TREE_ENSEMBLES = ("rf", "et", "logitboost", "xgboost")
_TREE_ENSEMBLE_SIZES = (5, 10, 20, 100)
# Each of these is a hundred learners or more by itself, and together they are nine tenths of the cost.
_SLOW = (*_TREE_ENSEMBLES, "iforest", "inne")
# These need no scaling, and scikit-learn's trees cannot part values that it brings within 1e-7.
_UNSCALED = (*_TREE_ENSEMBLES, "tree", "dt", "gnb", "iforest")


@dataclass(frozen=True)
class Fit:
    """One training run, which may yield many variants. `settings` are those that all of them share."""

    base: str
    method: str
    function: Callable[..., dict[str, Any]]
    arguments: Mapping[str, Any]
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    """The bases by name, and the user's changes to the grid. `full` is the paper's design."""

    bases: Mapping[str, Any]
    changes: Grid
    full: bool
    defaults: bool = True

    def grid_of(self, base: str) -> Grid:
        quick = grid.QUICK_FOR_SLOW_BASES if self._family(base) in _SLOW else grid.QUICK
        return grid.overlay({} if self.full else quick, self.changes)

    def fits(self, *, whole: bool, timed: bool) -> list[Fit]:
        """The fits for one problem. Rivals run only if it is `whole`, with no attack left out.

        If `timed`, the smaller sizes of each fast ensemble are also fitted by themselves, for their cost.
        """
        fits = [_single(name, "Default", model, "raw") for name, model in _OWN.items() if self.defaults]
        for name, base in self.bases.items():
            family = self._family(name)
            form: Form = "numbers" if family in _UNSCALED else "scaled"
            fits.append(_single(name, "Base", base, form))
            fits += self._ensembles(name, form, timed and family not in _SLOW)
            if self.defaults and family not in _SLOW:
                fits.append(_single(name, "Default", ConfidenceBoosting(base), form))
            if whole and _is_classifier(base) and (self.full or family not in _SLOW):
                fits += self._rivals(name, form)
            if whole and family in _TREE_ENSEMBLES:
                for size in _TREE_ENSEMBLE_SIZES:
                    resized = clone(base).set_params(n_estimators=size)
                    fits.append(_single(name, "Resized", resized, form, {"n_base": size}))
        return fits

    def _family(self, name: str) -> str | None:
        """The catalog's name for a base's class, whatever the user calls the base."""
        class_name = type(self.bases[name]).__name__
        return next((family for family, entry in BASES.items() if entry.name == class_name), None)

    def _ensembles(self, name: str, form: Form, timed: bool) -> Iterator[Fit]:
        own = self.grid_of(name)
        for method, kind in (("ConfBag", "bagging"), ("ConfBoost", "boosting")):
            sizes, trainings = own[kind]["n_base"], grid.trainings(own, kind)
            runs = [(training, sizes) for training in trainings]
            runs += [(trainings[-1], [size]) for size in sizes[:-1] if timed]
            for training, scored in runs:
                arguments = {"base": self.bases[name], "form": form, "kind": kind, "training": training}
                arguments |= {"sizes": scored, "fusions": grid.fusions(own, kind)}
                yield Fit(name, method, fitting.fit_confidence_ensemble, arguments, training)

    def _rivals(self, name: str, form: Form) -> Iterator[Fit]:
        own, shared = self.grid_of(name), {"base": self.bases[name], "form": form}
        for training in grid.trainings(own, "bagging"):
            arguments = shared | training | {"sizes": own["bagging"]["n_base"]}
            yield Fit(name, "Bagging", fitting.fit_bagging, arguments, training)
        if has_fit_parameter(self.bases[name], "sample_weight"):
            yield Fit(name, "AdaBoost", fitting.fit_adaboost, shared | {"sizes": own["boosting"]["n_base"]})


def _is_classifier(base: Any) -> bool:
    """Whether scikit-learn's ensembles take `base`. Ours ask less of one."""
    return isinstance(base, ClassifierMixin | Pipeline) and hasattr(base, "predict") and not is_detector(base)


def _single(base: str, method: str, model: Any, form: Form, settings: Settings | None = None) -> Fit:
    return Fit(base, method, fitting.fit_single, {"model": model, "form": form}, settings or {})


def choose_bases(bases: Mapping[str, Any] | Iterable[Any] | str | None) -> dict[str, Any]:
    """Unfitted bases by name, from catalog names, estimators or a dict of either. None is the paper's 13."""
    if bases is None:
        return _installed_paper_bases()
    if isinstance(bases, Mapping):
        named = [(str(name), base) for name, base in bases.items()]
    else:
        listed = [bases] if isinstance(bases, str) or hasattr(bases, "fit") else bases
        named = [(base.lower() if isinstance(base, str) else type(base).__name__, base) for base in listed]
    chosen = {name: make_base(base) if isinstance(base, str) else base for name, base in named}
    if len(chosen) < len(named) or chosen.keys() & _OWN or not chosen:
        raise ConfideError(
            f"Give one base or more, each with a name of its own but {name_some(_OWN)}. A dict names them."
        )
    for base in chosen.values():
        check_bases([base])
    return {name: clone(base, safe=False) for name, base in chosen.items()}


def _installed_paper_bases() -> dict[str, Any]:
    bases = {}
    for name in PAPER_BASES:
        try:
            bases[name] = make_base(name)
        except MissingExtraError as error:
            logger.warning(f"Left out the base {name}: {error}")
    return bases
