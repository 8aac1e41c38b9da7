"""Scores of predictions and alarms, intervals for the MCC, and the diversity of an ensemble."""

from confide.metrics.diversity import DIVERSITY_MEASURES, diversity
from confide.metrics.intervals import (
    Interval,
    mcc_difference,
    mcc_difference_from_counts,
    mcc_interval,
    mcc_interval_from_confusion,
)
from confide.metrics.open_set import (
    LeaveOneAttackOut,
    OpenSetScores,
    RiskCoverage,
    open_set_scores,
    rec_unk,
    recall_at_false_alarms,
    risk_coverage,
)
from confide.metrics.scores import Scores, accuracy, confusion_from_codes, mcc, mcc_from_confusion, score

__all__ = [
    "DIVERSITY_MEASURES",
    "Interval",
    "LeaveOneAttackOut",
    "OpenSetScores",
    "RiskCoverage",
    "Scores",
    "accuracy",
    "confusion_from_codes",
    "diversity",
    "mcc",
    "mcc_difference",
    "mcc_difference_from_counts",
    "mcc_from_confusion",
    "mcc_interval",
    "mcc_interval_from_confusion",
    "open_set_scores",
    "rec_unk",
    "recall_at_false_alarms",
    "risk_coverage",
    "score",
]
