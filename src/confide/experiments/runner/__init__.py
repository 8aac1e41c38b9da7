"""The one trial runner under both the study and the campaign: cache, resume, time limits and workers."""

from confide.experiments.runner.dispatch import Runner
from confide.experiments.runner.trials import Outcome, Table, Trial

__all__ = ["Outcome", "Runner", "Table", "Trial"]
