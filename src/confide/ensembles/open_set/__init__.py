"""Models that raise alarms within a false-alarm budget, and explain them."""

from confide.ensembles.open_set.anomaly import AnomalyDetector
from confide.ensembles.open_set.base import AlarmModel
from confide.ensembles.open_set.classifier import OpenSetClassifier
from confide.ensembles.open_set.drift import DriftMonitor
from confide.ensembles.open_set.explanation import Explanation, Reason

__all__ = ["AlarmModel", "AnomalyDetector", "DriftMonitor", "Explanation", "OpenSetClassifier", "Reason"]
