"""Turn the trials' stored alarms into tidy rows of scores, and choose among them on validation rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confide.experiments.campaign.design import Fit
from confide.experiments.campaign.problems import Problem
from confide.experiments.runner import Outcome
from confide.metrics.diversity import DIVERSITY_MEASURES
from confide.metrics.intervals import Interval, mcc_difference_from_counts, mcc_interval_from_confusion
from confide.metrics.scores import confusion_from_codes, mcc_from_confusion

METRICS = ("mcc", "accuracy", "f1")
PROBLEM = ["table", "seed", "left_out"]
CONTENDER = ["base", "method"]
SETTINGS = [
    "n_base",
    "weighted",
    "sampling_ratio",
    "max_features",
    "learning_rate",
    "conf_thr",
    "perc_decisors",
]
COSTS = ["fit_seconds", "predict_microseconds", "model_bytes"]
COLUMNS = [
    *PROBLEM,
    *CONTENDER,
    *SETTINGS,
    "selected",
    *(f"validation_{metric}" for metric in METRICS),
    *METRICS,
    *("mcc_new_rows", "false_alarm_rate", "rec_unk"),
    *COSTS,
    "timed_n_base",
    *DIVERSITY_MEASURES,
]


def best(rows: pd.DataFrame, by: Sequence[str], score: str = "validation_mcc") -> pd.DataFrame:
    """Each group's row with the highest `score`. Of equals it takes the one with the fewest learners."""
    ordered = rows.sort_values([score, "n_base"], ascending=[False, True], kind="stable")
    return ordered.drop_duplicates(list(by)).sort_index()


class ScoredProblem:
    """Every variant of every contender on one problem, with its alarms on the test rows."""

    def __init__(self, table: str, problem: Problem, finished: Iterable[tuple[Fit, Outcome]]) -> None:
        left_out = "" if problem.left_out is None else problem.source.classes[problem.left_out]
        self._names = {"table": table, "seed": problem.seed, "left_out": left_out}
        self._truth = problem.is_attack[problem.test]
        records: list[dict[str, Any]] = []
        packed = []
        for fit, outcome in finished:
            names = self._names | {"base": fit.base, "method": fit.method}
            records += [names | fit.settings | variant for variant in outcome["variants"]]
            packed.append(outcome["alarms"])
        alarms = np.unpackbits(np.concatenate(packed), axis=1, count=len(problem.held_out)).view(bool)
        on_validation, self._alarms = np.hsplit(alarms, [len(problem.validation)])
        rows = pd.DataFrame(records).assign(**_scores(problem, on_validation, self._alarms))
        # A fit made only for its time repeats a variant, and comes later.
        self.rows = rows.reindex(columns=COLUMNS).drop_duplicates(CONTENDER + SETTINGS, keep="last")
        self.rows["selected"] = self.rows.index.isin(best(self.rows, CONTENDER).index)

    def comparisons(self) -> Iterator[dict[str, Any]]:
        """For each base, whether its best confidence ensemble is better, the same or worse (section 6)."""
        for base, rows in self.rows.groupby("base", sort=False):
            alone, ensembles = rows[rows.method == "Base"], rows[rows.method.isin(["ConfBag", "ConfBoost"])]
            if alone.empty or ensembles.empty:
                continue
            chosen, on_test = (best(ensembles, ["base"], score) for score in ("validation_mcc", "mcc"))
            ours, luckiest, theirs = (self._alarms[one.index[0]] for one in (chosen, on_test, alone))
            cells = np.bincount(4 * ours + 2 * theirs + self._truth, minlength=8)
            difference = mcc_difference_from_counts(cells.reshape(2, 2, 2))
            own, other = self._interval(ours), self._interval(theirs)
            yield self._names | {
                "base": base,
                "method": chosen.method.iloc[0],
                **_ends("base", other),
                **_ends("ensemble", own),
                **_ends("difference", difference),
                "paired": difference.verdict,
                "overlap": _verdict_by_overlap(own, other),
                "overlap_best_on_test": _verdict_by_overlap(self._interval(luckiest), other),
            }

    def _interval(self, alarms: np.ndarray) -> Interval:
        """The paper takes the tightest of its intervals."""
        confusion = confusion_from_codes(self._truth.astype(int), alarms.astype(int), 2)
        intervals = [mcc_interval_from_confusion(confusion, method=method) for method in ("fisher", "simple")]
        return min(intervals, key=lambda interval: interval.high - interval.low)


def _ends(name: str, interval: Interval) -> dict[str, float]:
    return {f"{name}_mcc": interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _verdict_by_overlap(own: Interval, other: Interval) -> str:
    return "same" if own.overlaps(other) else "better" if own.value > other.value else "worse"


def _scores(problem: Problem, on_validation: np.ndarray, on_test: np.ndarray) -> dict[str, Any]:
    truth, new = problem.is_attack[problem.test], problem.is_new()
    validation = _binary_scores(problem.is_attack[problem.validation], on_validation)
    scores = {f"validation_{name}": values for name, values in validation.items()}
    scores |= _binary_scores(truth, on_test)
    scores["false_alarm_rate"] = on_test[:, ~truth].mean(axis=1)
    if len(np.unique(truth[new])) == 2:
        scores["mcc_new_rows"] = _binary_scores(truth[new], on_test[:, new])["mcc"]
    if problem.left_out is not None:
        scores["rec_unk"] = on_test[:, problem.source.y[problem.test] == problem.left_out].mean(axis=1)
    return scores


def _binary_scores(truth: np.ndarray, alarms: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of all of alarms[variant, row] at once. F1 is the attack class's."""
    attacks, normals = int(truth.sum()), int((~truth).sum())
    caught = np.count_nonzero(alarms & truth, axis=1)
    false = np.count_nonzero(alarms, axis=1) - caught
    confusion = np.stack([normals - false, false, attacks - caught, caught], axis=1).reshape(-1, 2, 2)
    return {
        "mcc": mcc_from_confusion(confusion).round(12),  # so that rounding breaks no tie
        "accuracy": (caught + normals - false) / len(truth),
        "f1": 2 * caught / np.maximum(caught + false + attacks, 1),
    }
