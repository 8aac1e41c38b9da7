"""Public files, as they are published, go through fit and predict with no cleaning."""

import json

import pytest
from click.testing import CliRunner

from confide.cli import main

TIMES = {"ts", "date", "time"}
ZEEK = {"ts", "uid", "id.orig_h", "id.resp_h", "detailed-label", "local_orig", "local_resp", "tunnel_parents"}

# File, options, rows and columns, the columns left out, and a class with its rows.
FILES = [
    ("KDDTest+.txt", "--label 42 --drop 43", (1834, 43), {"column_43"}, ("normal", 826)),
    ("adult.data", "--label 15", (984, 15), set(), ("<=50K", 757)),
    ("cicids2017_MachineLearningCVE.csv", "--label Label", (723, 79), set(), ("BENIGN", 716)),
    ("cicids2018_validation.csv", "--label label", (180, 81), {"unnamed_1", "timestamp"}, None),
    ("unsw_nb15_training-set.csv", "--label attack_cat", (1497, 45), {"id", "label"}, None),
    ("unsw_nb15_training-set.csv", "--label label", (1497, 45), {"id", "attack_cat"}, None),
    ("Train_Test_IoT_Fridge.csv", "--label type", (2398, 7), {*TIMES, "label"}, ("normal", 1400)),
    ("RT_IOT2022", "--label Attack_type", (560, 85), {"unnamed_1"}, None),
    ("iot23_conn.log.labeled", "--label label", (1929, 23), ZEEK, ("Benign", 167)),
    ("slips_test4-malicious.binetflow", "", (394, 15), {"StartTime", "SrcAddr", "DstAddr"}, None),
    ("phishing_Training Dataset.arff", "--label Result", (2053, 31), set(), ("-1", 899)),
    ("skab_valve1_0.csv", "--label anomaly", (1147, 11), {"datetime"}, ("1", 401)),
    ("AirQualityUCI.csv", "--missing -200", (919, 15), {"Date", "Time"}, None),
    ("MechFailure_ElectricComponent_scikit.csv", "--label multilabel", (2505, 19), set(), ("Yes", 22)),
]


def confide(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(("name", "options", "shape", "left_out", "a_class"), FILES)
def test_reading_fitting_and_predicting(shared, tmp_path, name, options, shape, left_out, a_class):
    path, model = shared / "raw" / name, tmp_path / "model"
    facts = json.loads(confide("inspect", path, *options.split(), "--json").stdout)
    assert (facts["rows"], len(facts["columns"])) == shape
    assert {column["name"] for column in facts["columns"] if column["role"] == "left out"} == left_out
    assert a_class is None or a_class in facts["classes"].items()
    assert confide("fit", path, *options.split(), "--out", model).exit_code == 0
    predicted = confide("predict", model, path)
    assert (predicted.exit_code, predicted.stdout.count("\n")) == (0, shape[0] + 1)


def test_a_normal_class_written_as_a_float_is_matched(shared, tmp_path):
    path = shared / "raw" / "skab_valve1_0.csv"
    confide("fit", path, "--label", "anomaly", "--normal", "0", "--out", tmp_path / "model")
    assert (
        json.loads(confide("evaluate", tmp_path / "model", path, "--json").stdout)["alarms"]["known_rows"]
        == 401
    )


@pytest.mark.parametrize(
    ("name", "label", "cause"),
    [
        ("reload_KDDTrain+_cr_only.csv", "42", "43 field(s), but the table has 42"),
        ("slips_test4-malicious.binetflow", "Label", "'Label' is empty"),
    ],
)
def test_refusals(shared, tmp_path, name, label, cause):
    result = confide("fit", shared / "raw" / name, "--label", label, "--out", tmp_path / "model")
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_zeek_log_is_scored_from_its_middle_with_no_labels(shared, tmp_path):
    path = shared / "raw" / "iot23_conn.log.labeled"
    confide("fit", path, "--label", "label", "--out", tmp_path / "model")
    rows = [line for line in path.read_text().splitlines() if not line.startswith("#")][-10:]
    expected = confide("predict", tmp_path / "model", path).stdout.splitlines()[-10:]
    for tail in (rows, [row.split("   ")[0] for row in rows]):
        stream = "\n".join([*tail, "#close\t2019-03-15\n"])
        result = CliRunner().invoke(main, ["predict", str(tmp_path / "model")], input=stream)
        assert (result.exit_code, result.stdout.splitlines()[1:]) == (0, expected)
