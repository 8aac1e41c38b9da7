"""Leaks are left out by evidence that any table can give, and strong features stay."""

import numpy as np
import pandas as pd
import pytest

from confide import ConfideError, inspect, load_dataset

ROWS = 400
rng = np.random.default_rng(0)
ATTACK = rng.choice(["normal", "normal", "dos", "scan", "worm"], ROWS)
IS_ATTACK = ATTACK != "normal"
TIMES = pd.Series(pd.date_range("2024-03-01", periods=ROWS, freq="61min"))


def table(label=ATTACK, **columns):
    return pd.DataFrame({"size": np.random.default_rng(1).normal(size=ROWS), **columns, "label": label})


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("x", np.arange(ROWS), "row number"),
        ("x", rng.permutation(ROWS) + 1, "row number"),
        ("x", np.cumsum(rng.integers(1, 9, ROWS)), "row number"),
        ("Unnamed: 0", rng.integers(0, 300, ROWS), "row number"),
        ("record_id", rng.integers(0, 10**9, ROWS), "identifier"),
        ("x", [f"C{n:x}" for n in rng.integers(0, 2**40, ROWS)], "identifier"),
        ("serial_number", [f"Z{n // 3}" for n in range(ROWS)], "identifier"),
        ("x", [f"10.0.0.{n % 7}" for n in range(ROWS)], "address"),
        ("x", [f"fe80::{n % 7}" for n in range(ROWS)], "address"),
        ("x", [f"00:1b:44:11:3a:0{n % 7}" for n in range(ROWS)], "address"),
        ("srcIP", 3_232_235_520 + rng.integers(0, 9, ROWS), "address"),
        ("x", TIMES, "timestamp"),
        *(
            ("x", TIMES.dt.strftime(form), "timestamp")
            for form in (
                "%d/%m/%Y",
                "%m/%d/%y %I:%M %p",
                "%d-%b-%y",
                "%H:%M:%S",
                "%b %d %H:%M:%S",
                "%d.%m.%Y",
            )
        ),
        ("x", 1.7e9 + rng.random(ROWS) * 1e5, "timestamp"),
        ("first_seen", 1.5e12 + rng.random(ROWS) * 2e11, "timestamp"),
        ("x", IS_ATTACK.astype(int), "second label"),
        ("x", pd.factorize(ATTACK)[0], "second label"),
        ("x", np.where(IS_ATTACK, ATTACK + rng.choice(["-a", "-b"], ROWS), None), "second label"),
        ("attack_type", np.where(np.arange(ROWS) < 3, "worm", ATTACK), "second label"),
        ("x", np.full(ROWS, np.nan), "no values"),
    ],
)
def test_leaks_are_left_out_and_named(caplog, name, values, reason):
    dataset = load_dataset(table(**{name: values}), "label")
    assert list(dataset.X) == ["size"]
    assert reason in dataset.schema.left_out[name]
    assert repr(name) in caplog.text


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("separates_perfectly", IS_ATTACK * 10 + rng.random(ROWS)),
        ("nearly_the_label", IS_ATTACK ^ (np.arange(ROWS) % 50 == 0)),
        ("marks_one_attack", (ATTACK == "worm").astype(int)),
        ("failed_logins", IS_ATTACK * rng.integers(1, 500, ROWS)),
        ("port", pd.Series(ATTACK).map({"normal": 443, "dos": 80, "scan": 23, "worm": 445})),
        ("sequence_number", rng.integers(0, 2**32, ROWS)),
        ("memory_used", 1.6e9 + rng.random(ROWS) * 1e6),
        ("hours_since_failure", np.arange(ROWS) % 90),
        ("response_time", rng.random(ROWS) * 9),
        ("id.orig_p", rng.integers(1024, 65536, ROWS)),
        ("event_id", rng.choice([4624, 4625, 4688], ROWS)),
        ("has_ip_address", rng.choice([-1, 1], ROWS)),
        ("protocol_type", rng.choice(["tcp", "udp"], ROWS)),
        ("firmware", rng.choice(["1.2.10", "2.10.31"], ROWS)),
        ("constant", np.zeros(ROWS)),
    ],
)
def test_features_are_kept(name, values):
    assert list(load_dataset(table(**{name: values}), "label").X) == ["size", name]


def test_a_finer_label_is_left_out_beside_a_binary_one():
    assert list(load_dataset(table(IS_ATTACK, kind=ATTACK), "label").X) == ["size"]


def test_a_detector_never_learns_from_labels():
    assert list(load_dataset(table(kind=IS_ATTACK)).X) == ["size"]


def test_keep_and_drop_overrule_by_name_or_position():
    frame = table(n=np.arange(ROWS), when=TIMES.astype(str))
    X = load_dataset(frame, 4, keep="N,when", drop=[1]).X
    assert X.iloc[0].to_dict() == {"n": 0, "when": TIMES[0].timestamp()}
    with pytest.raises(ConfideError, match="both kept and dropped"):
        load_dataset(frame, "label", keep="n", drop=2)
    with pytest.raises(ConfideError, match="Did you mean 'label'"):
        load_dataset(frame, "lable")


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%d-%b-%y %H:%M"]
)
def test_a_kept_timestamp_is_seconds_in_any_spelling(form):
    X = load_dataset(table(when=TIMES.dt.strftime(form)), "label", keep="when").X
    assert X["when"].tolist() == [moment.timestamp() for moment in TIMES]


@pytest.mark.parametrize("form", ["%H:%M:%S", "%H:%M", "%H.%M.%S"])
def test_a_kept_time_of_day_is_seconds_since_midnight(form):
    X = load_dataset(table(when=TIMES.dt.strftime(form)), "label", keep="when").X
    assert X["when"].tolist() == (TIMES - TIMES.dt.normalize()).dt.total_seconds().tolist()


def test_a_kept_timestamp_whose_day_and_month_could_swap_is_refused():
    with pytest.raises(ConfideError, match=r"'when' cannot be kept.*day or the month first"):
        load_dataset(table(when=["01/02/2024", "03/04/2024"] * 200), "label", keep="when")


def test_labels_of_mixed_types_are_all_classes():
    labels = np.array([0, 1.0, "1", "0"] * 99 + ["worm", "none", 0, 0], object)
    assert set(load_dataset(table(labels), "label").y) == {"0", "1", "worm", "none"}


def test_rows_with_no_label_are_left_out_with_a_notice(caplog):
    dataset = load_dataset(table(np.where(np.arange(ROWS) < 5, np.nan, IS_ATTACK)), "label")
    assert dataset.y.tolist() == IS_ATTACK[5:].astype(int).tolist()
    assert "Left out 5 of 400 rows" in caplog.text


@pytest.mark.parametrize(
    ("label", "cause"), [("a", "only one class"), (None, "is empty"), (rng.random(ROWS), "400 diff")]
)
def test_a_label_must_hold_classes(label, cause):
    with pytest.raises(ConfideError, match=cause):
        load_dataset(table(label), "label")


def test_inspect_counts_repeats_and_conflicts():
    frame = pd.DataFrame({"a": [1, 1, 1, 2, 2, None], "b": list("xxxyyz"), "label": list("ppqqqp")})
    facts = inspect(frame)
    assert (facts["repeated_rows"], facts["conflicting_rows"], facts["missing_cells"]) == (3, 3, 1)
    assert facts["classes"] == {"p": 3, "q": 3}
    assert [column["role"] for column in facts["columns"]] == ["feature", "feature", "label"]


def test_clean_public_tables_stay_whole(shared):
    for path in (shared / "data").glob("*.parquet"):
        assert load_dataset(path, "label").schema.left_out == {}, path.name
