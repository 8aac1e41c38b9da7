import numpy as np
import pandas as pd
import pytest

from confide import AnomalyDetector, OpenSetClassifier
from confide.tables.synthetic import disk_health, network_flows

FLOWS = network_flows(6000, seed=0)
LABELS = FLOWS.pop("label")
NEW = network_flows(3000, seed=1)
TRUTH = NEW.pop("label")
NORMAL = NEW[TRUTH == "normal"]


@pytest.fixture(scope="module")
def guard():
    return OpenSetClassifier(random_state=0).fit(FLOWS, LABELS)


@pytest.mark.parametrize(
    ("column", "value"), [("round_trip_ms", 9e3), ("bytes_received", 2**53 + 1), ("state", "odd")]
)
def test_a_planted_cell_comes_first_with_its_own_value(guard, column, value):
    firsts = [explanation[0] for explanation in guard.explain(NORMAL.head(100).assign(**{column: value}))]
    assert np.mean([(reason.column, reason.value) == (column, value) for reason in firsts]) > 0.95


def test_the_range_holds_99_percent_of_normal_rows(guard):
    (reason,) = guard.explain(NORMAL.head(1).assign(round_trip_ms=9000.0), top=1)[0]
    assert NORMAL["round_trip_ms"].dropna().between(reason.low, reason.high).mean() == pytest.approx(
        0.99, abs=0.006
    )
    assert str(reason) == f"round_trip_ms=9000 (normal {reason.low:g} to {reason.high:g})"


def test_every_alarm_has_a_reason_and_known_attacks_have_their_own(guard):
    alarms = NEW[guard.verdicts(NEW)["alarm"]]
    explanations = pd.Series(guard.explain(alarms), index=alarms.index)
    assert explanations.map(len).between(1, 3).all()
    for attack, column in [("dos", "connections_per_minute"), ("bruteforce", "failed_logins")]:
        assert explanations[attack == TRUTH].map(lambda reasons: reasons[0].column).mode()[0] == column
    assert guard.explain(alarms.tail(1)) == [explanations.iloc[-1]]
    assert guard.explain(alarms.head(0)) == []


def test_a_value_that_is_odd_only_for_its_kind_of_row_says_so(guard):
    lookups = NORMAL[NORMAL["service"] == "dns"].head(1).assign(duration=60.0)
    reason = guard.explain(lookups)[0][0]
    assert reason.column == "duration"
    assert reason.low < 60 < reason.high
    assert "in similar rows" in reason.normal


def test_outliers_among_unlabelled_rows_are_not_taken_for_a_kind_of_normal():
    fleet = disk_health(10_000).drop(columns=["serial_number", "status"])
    worn = fleet[fleet["reallocated_sectors"] > 50]
    firsts = [reasons[0].column for reasons in AnomalyDetector(random_state=0).fit(fleet).explain(worn)]
    assert np.isin(firsts, ["reallocated_sectors", "pending_sectors", "uncorrectable_errors"]).mean() > 0.9


def test_the_column_is_found_in_a_wide_array():
    X = np.random.default_rng(0).normal(size=(600, 300))
    guard = OpenSetClassifier(random_state=0).fit(X)
    X[0, 217] = 500
    assert guard.explain(X[:1])[0][0].column == "x217"


def test_only_changed_columns_have_drifted(guard):
    for unchanged in (NEW, NORMAL, NEW.head(5), NEW.head(0)):
        assert guard.drifted_columns(unchanged) == {}
    changed = NEW.assign(duration=NEW["duration"] * 1000, packets=np.nan, service="irc", round_trip_ms=25.0)
    drifted = guard.drifted_columns(changed)
    assert set(drifted) == {"duration", "packets", "service", "round_trip_ms"}
    assert drifted["packets"] == drifted["service"] == 1

    monitor = guard.drift_monitor()
    for start in range(0, len(changed), 700):
        monitor.update(changed[start : start + 700])
    assert monitor.drifted() == drifted
