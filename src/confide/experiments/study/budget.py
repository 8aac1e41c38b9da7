"""Share a time budget among the steps of a study, and predict what a fit will cost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

# Plans fill this share of their time. Predictions are rough, and a trial that is cut is wasted.
_PLANNED = 0.7
# Seconds that a running trial may overrun its step. Killing it costs as much, in starting a new worker.
_GRACE = 3.0


class Clock:
    """The time left, by the wall or by the work charged, whichever is less.

    Trials found in the log are charged what they first took. So a resumed study makes the plans that
    it made before, finds their trials done, and takes only the time that was still left.
    No trial starts after `deadline`, and any that still runs at `cutoff` is killed.
    """

    def __init__(self, seconds: float, workers: int, parent: "Clock | None" = None) -> None:
        self.workers = workers
        self.deadline = self.cutoff = time.monotonic() + seconds
        self._uncharged = seconds
        self._parent = parent

    @property
    def left(self) -> float:
        return max(0.0, min(self.deadline - time.monotonic(), self._uncharged))

    @property
    def work(self) -> float:
        """How many seconds of trials to plan for the time left."""
        return self.left * self.workers * _PLANNED

    def part(self, share: float) -> "Clock":
        """A clock for a step that may use `share` of the time left. What it does not use stays here."""
        part = Clock(self.left * share, self.workers, self)
        # Only the wall cuts trials: time that the log saved is there to be used if a plan runs over.
        part.deadline = time.monotonic() + max(0.0, self.deadline - time.monotonic()) * share
        part.cutoff = min(part.deadline + _GRACE, (part.deadline + self.cutoff) / 2, self.cutoff)
        return part

    def charge(self, seconds: float) -> None:
        self._uncharged -= seconds / self.workers
        if self._parent:
            self._parent.charge(seconds)


@dataclass(frozen=True)
class Speed:
    """One measurement of a model: its fit on `rows` rows, and its scoring of one row."""

    rows: int
    fit_seconds: float
    row_seconds: float

    def times(self, factor: float) -> "Speed":
        return Speed(self.rows, self.fit_seconds * factor, self.row_seconds * factor)


def fair_shares(wanted: Sequence[float], total: float) -> list[float]:
    """Give each what it wants, up to the one level at which the shares add up to `total`."""
    for served, want in enumerate(sorted(wanted)):
        level = total / (len(wanted) - served)
        if want > level:
            return [min(each, level) for each in wanted]
        total -= want
    return list(wanted)
