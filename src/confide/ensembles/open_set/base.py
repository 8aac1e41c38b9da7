"""What every alarm model shares: the frame of a fit, the threshold, explanations and drift."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from confide.ensembles.foreign_learners import take_rows
from confide.ensembles.open_set import budget
from confide.ensembles.open_set.columns import Space, codes_of, sample_rows, table_of
from confide.ensembles.open_set.drift import DriftMonitor, DriftReference
from confide.ensembles.open_set.explanation import Explanation, NormalProfiles, explain_rows
from confide.support.threads import row_blocks, thread_count, thread_map
from confide.tables.encoding import ColumnEncoder
from confide.trees import inputs

_CELLS_AT_A_TIME = 4_000_000

Result = TypeVar("Result")


class AlarmModel(BaseEstimator, metaclass=ABCMeta):
    """A score that rises with suspicion, and a threshold on it that keeps a false-alarm budget."""

    false_alarm_rate: float
    n_jobs: int | None
    random_state: Any
    classes_: np.ndarray
    _columns: list[Any] | None

    @abstractmethod
    def _score(self, X: Any, codes: np.ndarray) -> np.ndarray:
        """The alarm score of rows given in both forms."""

    @abstractmethod
    def _judge(self, X: Any, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's prediction, confidence and alarm score."""

    @property
    def threshold_(self) -> float:
        """An `alarm_score` above this raises an alarm. It follows `false_alarm_rate` with no refit."""
        check_is_fitted(self)
        return self.calibration_.threshold(self.false_alarm_rate)

    def alarm_score(self, X: Any) -> np.ndarray:
        """How suspicious each row is. One more means about ten times rarer among normal rows."""
        return np.concatenate(self._in_blocks(self._score, X))

    def predict(self, X: Any) -> np.ndarray:
        return self._judged(X)[0]

    def predict_confidence(self, X: Any) -> np.ndarray:
        """How sure each prediction is, from 0 to 1. It falls as the alarm score nears the threshold."""
        return self._judged(X)[1]

    def verdicts(self, X: Any) -> pd.DataFrame:
        """The columns prediction, confidence, alarm_score and alarm, from one pass over the rows."""
        prediction, confidence, score = self._judged(X)
        columns = {"prediction": prediction, "confidence": confidence, "alarm_score": score}
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({**columns, "alarm": score > self.threshold_}, index=index)

    def recalibrate(self, X: Any) -> Self:
        """Reset the threshold from a site's own normal rows, which the model must not have been fitted on."""
        X, codes = self._read(X)
        calibration = self._calibration(X, codes, np.arange(len(codes)), budget.Units.of(codes))
        calibration.threshold(self.false_alarm_rate)  # with too few rows, the model stays as it was
        self.calibration_ = calibration
        return self

    def explain(self, X: Any, top: int = 3) -> list[Explanation]:
        """For each row, up to `top` columns that raise its alarm score most, beside their normal values."""
        inputs.require("top", top, inputs.is_count(top), "an integer from 1")
        X, codes = self._read(X)

        return explain_rows(
            X, codes, self._score_codes, self.profiles_, self.space_, self.encoder_, self._names(), top
        )

    def drift_monitor(self) -> DriftMonitor:
        """A tally to `update` with batch after batch of rows, and then ask which columns have `drifted`."""
        check_is_fitted(self)
        return DriftMonitor(self.drift_reference_, self._names(), self._codes)

    def drifted_columns(self, X: Any) -> dict[Any, float]:
        """Columns of `X` that are far from training, with the share of rows out of place, worst first."""
        return self.drift_monitor().update(X).drifted()

    def _start_fit(self, X: Any) -> tuple[Any, np.ndarray, np.random.Generator]:
        inputs.forget_fit(self)
        budget.rows_needed(self.false_alarm_rate)
        inputs.check_jobs(self.n_jobs)
        X = inputs.check_table(self, X, reset=True)
        self.encoder_ = ColumnEncoder.of(X)
        return X, codes_of(self.encoder_, X), np.random.default_rng(inputs.draw_seeds(self.random_state, 1))

    def _learn_columns(
        self, codes: np.ndarray, normal: np.ndarray, others: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Describe the columns, given the positions of the normal training rows and of the attacks."""
        groups = [
            codes[sample_rows(rows, 20_000, codes.shape[1], rng)] for rows in (normal, others) if len(rows)
        ]
        self.space_ = Space.of(groups[0], self.encoder_)
        self.drift_reference_ = DriftReference.of(groups, self.encoder_)

    def _learn_profiles(self, codes: np.ndarray, normal: np.ndarray, rng: np.random.Generator) -> None:
        sample = codes[sample_rows(normal, 20_000, codes.shape[1], rng)]
        self.profiles_ = NormalProfiles.of(sample, self.space_, self._score_codes, rng)

    def _score_codes(self, codes: np.ndarray) -> np.ndarray:
        height = self._block_height()
        blocks = [codes[top : top + height] for top in range(0, len(codes), height)]
        return np.concatenate(
            [self._score(table_of(self.encoder_, rows, self._columns), rows) for rows in blocks]
        )

    def _calibration(
        self, X: Any, codes: np.ndarray, rows: np.ndarray, units: budget.Units
    ) -> budget.Calibration:
        return budget.Calibration.of(units, lambda at: self._score(take_rows(X, rows[at]), codes[rows[at]]))

    def _distance(self, boxes: Any, codes: np.ndarray) -> np.ndarray:
        threads = thread_count(self.n_jobs)
        blocks = [codes[rows] for rows in row_blocks(len(codes), threads, least=1000)]
        return np.concatenate(
            thread_map(lambda block: boxes.distance(self.space_.points(block)), blocks, threads)
        )

    def _in_blocks(self, work: Callable[[Any, np.ndarray], Result], X: Any) -> list[Result]:
        """Do `work` on a block of rows at a time, so that memory does not grow with the batch."""
        check_is_fitted(self)
        X = inputs.check_table(self, X, reset=False)
        n_rows, height = X.shape[0], self._block_height()
        if n_rows <= height:
            return [work(X, codes_of(self.encoder_, X))]
        blocks = (take_rows(X, np.arange(top, min(top + height, n_rows))) for top in range(0, n_rows, height))
        return [work(block, codes_of(self.encoder_, block)) for block in blocks]

    def _block_height(self) -> int:
        return max(1, _CELLS_AT_A_TIME // (self.n_features_in_ + len(self.classes_)))

    def _judged(self, X: Any) -> list[np.ndarray]:
        return [np.concatenate(parts) for parts in zip(*self._in_blocks(self._judge, X), strict=True)]

    def _sureness(self, score: np.ndarray) -> np.ndarray:
        """0.5 at the threshold, and odds of ten to one for each unit of score away from it."""
        return expit(np.log(10) * np.abs(score - self.threshold_))

    def _read(self, X: Any) -> tuple[Any, np.ndarray]:
        check_is_fitted(self)
        X = inputs.check_table(self, X, reset=False)
        return X, codes_of(self.encoder_, X)

    def _codes(self, X: Any) -> np.ndarray:
        return self._read(X)[1]

    def _names(self) -> list[Any]:
        return self._columns or [f"x{position}" for position in range(self.n_features_in_)]

    def __sklearn_is_fitted__(self) -> bool:
        return "calibration_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def seeded(estimator: Any, rng: np.random.Generator, n_jobs: int | None = None) -> Any:
    """An unfitted copy that takes its wrapper's seed and threads wherever it has none of its own."""
    copy, seed = clone(estimator), int(rng.integers(2**31))
    unset = [name for name, value in copy.get_params().items() if value is None]
    changes = dict.fromkeys(inputs.seed_names(unset), seed)
    return copy.set_params(**changes, **({"n_jobs": n_jobs} if "n_jobs" in unset else {}))
