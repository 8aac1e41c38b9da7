"""Prediction reads as training did, and answers every row in order."""

import json

import numpy as np
import pandas as pd
import pytest

from confide import (
    ConfideError,
    OpenSetClassifier,
    TableModel,
    evaluate,
    fit_table,
    load_dataset,
    metrics,
    predict_file,
    read_table,
)
from confide.tables.formats import blocks
from confide.tables.synthetic import network_flows

TRAIN, NEW = network_flows(1500, seed=0), network_flows(300, seed=1)
SMALL = {"n_base": 5}


@pytest.fixture(scope="module")
def model():
    return fit_table(TRAIN, "label", params=SMALL)


@pytest.fixture(scope="module")
def guard():
    return fit_table(TRAIN[TRAIN["label"] != "exfiltration"], "label", normal="NORMAL")


RESAVED = {
    "reordered and re-cased": lambda path: (
        NEW.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, index=False)
    ),
    "extra columns": lambda path: NEW.assign(note="x").to_csv(path),
    "re-cased values": lambda path: NEW.assign(service=NEW["service"].str.upper() + " ").to_csv(
        path, index=False
    ),
    "no header": lambda path: NEW.to_csv(path, index=False, header=False),
    "no header or label": lambda path: NEW.iloc[:, :-1].to_csv(path, index=False, header=False, sep="\t"),
    "decimal commas": lambda path: NEW.to_csv(path, index=False, sep=";", decimal=","),
    "json lines": lambda path: NEW.to_json(path, orient="records", lines=True),
    "parquet": lambda path: NEW.to_parquet(path),
}


@pytest.mark.parametrize("way", RESAVED)
def test_new_rows_are_read_as_in_training(model, tmp_path, way):
    RESAVED[way](tmp_path / "new")
    expected = model.estimator.predict_proba(NEW.drop(columns="label"))
    np.testing.assert_array_equal(model.predict_proba(tmp_path / "new"), expected)


def test_a_missing_column_is_named(model, tmp_path):
    NEW.drop(columns="packets").to_csv(tmp_path / "new.csv", index=False)
    NEW.drop(columns="packets").to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    for path in list(tmp_path.iterdir()):
        with pytest.raises(ConfideError, match=r"lacks 1 column.*'packets'"):
            predict_file(model, path, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_types_come_from_the_model(tmp_path):
    codes = ["007", "80", "http", "ssh", "ftp"] * 20
    model = fit_table(
        pd.DataFrame({"port": codes, "label": ["a", "b", "c", "c", "c"] * 20}), "label", keep="port"
    )
    (tmp_path / "new.csv").write_text("port\n80\n007\n")
    assert model.predict(tmp_path / "new.csv").tolist() == ["b", "a"]
    assert model.predict(read_table(tmp_path / "new.csv")).tolist() == ["b", "a"]


def test_a_stray_word_is_reported_and_a_column_of_words_is_refused(model, caplog):
    frame = NEW.astype({"packets": object})
    frame.loc[4, "packets"] = "oops"
    assert model.features(frame)["packets"].isna().to_numpy().nonzero()[0].tolist() == [4]
    assert "row 5: 'packets' holds 'oops'" in caplog.text
    with pytest.raises(ConfideError, match="'packets' held numbers in training"):
        model.predict(NEW.assign(packets="many"))


def test_integers_past_float_precision_still_tell_classes_apart(tmp_path):
    steps = np.random.default_rng(0).integers(0, 100, 400)
    frame = pd.DataFrame({"counter": 2**62 + steps, "label": 2**53 + (steps >= 50)})
    frame.to_csv(tmp_path / "data.csv", index=False)
    model = fit_table(tmp_path / "data.csv", "label", method="single")
    predict_file(model, tmp_path / "data.csv", tmp_path / "out.csv", passthrough="counter")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written[["counter", "prediction"]].to_numpy().tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "csv.gz"])
def test_output_has_each_row_in_order(guard, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(blocks.LineBlocks, "fit_width", lambda self, width: None)
    NEW.assign(n=range(len(NEW))).to_csv(tmp_path / "new.csv", index=False)
    summary = predict_file(guard, tmp_path / "new.csv", tmp_path / f"out.{suffix}", passthrough="n")
    written, expected = read_table(tmp_path / f"out.{suffix}"), guard.score_rows(NEW)
    assert list(written) == ["n", "prediction", "confidence", "alarm_score"]
    assert written["n"].tolist() == list(range(len(NEW)))
    assert written["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(written["alarm_score"], expected["alarm_score"], rtol=1e-6)
    assert (summary.rows, summary.alarms) == (len(NEW), expected["alarm"].sum())


def test_alarms_are_numbered_and_explained(guard, tmp_path):
    predict_file(guard, NEW, tmp_path / "out.jsonl", alarms_only=True, explain=True)
    alarms = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [alarm["row"] for alarm in alarms] == (np.flatnonzero(guard.predict(NEW) != "normal") + 1).tolist()
    assert all(any(name in alarm["explanation"] for name in NEW) for alarm in alarms)


def test_another_rate_leaves_the_model_as_it_was(guard, tmp_path):
    loose = predict_file(guard, NEW, tmp_path / "out.csv", false_alarm_rate=0.3)
    assert loose.alarms > predict_file(guard, NEW, tmp_path / "out.csv").alarms + 20


def test_drift_is_told(guard, tmp_path):
    shifted = NEW.assign(duration=NEW["duration"] + 1e6)
    assert list(predict_file(guard, shifted, tmp_path / "out.csv").drifted) == ["duration"]


def test_evaluation_matches_the_metrics_however_labels_are_cased(model):
    result = evaluate(model, NEW.assign(label=NEW["label"].str.upper()))
    assert result["mcc"] == pytest.approx(metrics.mcc(NEW["label"], model.predict(NEW)))
    assert (result["rows"], result["unseen_classes"]) == (len(NEW), [])


def test_evaluation_separates_known_from_unseen_attacks(guard):
    alarms, raised = evaluate(guard, NEW)["alarms"], guard.predict(NEW) != "normal"
    assert alarms["false_alarm_rate"] == raised[NEW["label"] == "normal"].mean()
    assert alarms["unseen_recall"] == raised[NEW["label"] == "exfiltration"].mean()


def test_a_detector_is_scored_on_normal_against_the_rest():
    detector = fit_table(TRAIN[TRAIN["label"] == "normal"])
    expected = metrics.mcc((NEW["label"] != "normal").astype(int), detector.predict(NEW))
    assert evaluate(detector, NEW)["mcc"] == pytest.approx(expected)


def test_numbered_classes_stand_beside_unknown(tmp_path):
    coded = TRAIN.assign(label=(TRAIN["label"] == "dos").astype(float))[
        TRAIN["label"].isin(["normal", "dos"])
    ]
    guard = fit_table(coded, "label", normal="0")
    predict_file(guard, NEW, tmp_path / "out.parquet")
    assert set(pd.read_parquet(tmp_path / "out.parquet")["prediction"]) == {"0", "1", "unknown"}
    assert evaluate(guard, coded)["alarms"]["known_recall"] > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"base": "lda"},
        {"base": "dt", "method": "bagging"},
        {"base": "lda", "method": "single", "params": {}},
        {"base": "lda", "normal": "normal"},
    ],
)
def test_other_bases_take_text_and_gaps(options):
    assert evaluate(fit_table(TRAIN, "label", **{"params": SMALL} | options), NEW)["accuracy"] > 0.8


@pytest.mark.parametrize("base", ["hbos", "pca"])
def test_other_detectors_take_text_and_gaps(base):
    pytest.importorskip("pyod")
    detector = fit_table(TRAIN[TRAIN["label"] == "normal"], base=base, params={"n_base": 2})
    alarms = evaluate(detector, NEW)["alarms"]
    assert alarms["false_alarm_rate"] < 0.05
    assert (
        detector.score_rows(NEW)
        .groupby(NEW["label"] == "normal")["alarm_score"]
        .mean()
        .is_monotonic_decreasing
    )


@pytest.mark.parametrize(("benign", "attack", "name"), [(0, 1, "normal"), ("Benign", "Malicious", "Benign")])
def test_an_attack_name_left_empty_for_benign_rows_is_a_class(benign, attack, name):
    is_normal = TRAIN["label"] == "normal"
    frame = TRAIN.assign(kind=TRAIN["label"].mask(is_normal), label=np.where(is_normal, benign, attack))
    model = fit_table(frame, "kind", params=SMALL)
    assert (model.normal_class, list(model.schema.left_out)) == (name, ["label"])
    assert evaluate(model, frame)["alarms"]["normal_rows"] == is_normal.sum()


def test_boolean_classes_are_written_as_json_booleans(tmp_path):
    model = fit_table(TRAIN.assign(label=TRAIN["label"] == "dos"), "label", params=SMALL)
    predict_file(model, NEW, tmp_path / "out.jsonl")
    assert read_table(tmp_path / "out.jsonl")["prediction"].tolist() == model.predict(NEW).tolist()


def test_awkward_columns_and_a_class_of_one_row():
    frame = TRAIN.assign(
        empty=None, constant=1, huge=np.where(TRAIN["label"] == "dos", 1e308, TRAIN["duration"])
    )
    frame.loc[0, "label"] = "unknown"
    model = fit_table(frame, "label", params=SMALL)
    assert evaluate(model, frame)["accuracy"] > 0.95
    assert len(model.score_rows(frame[:1])) == 1


@pytest.mark.parametrize("written", ["{} ms", "{}%", "${}"])
def test_numbers_with_a_unit_give_the_model_of_plain_numbers(tmp_path, written):
    dressed = TRAIN.assign(duration=TRAIN["duration"].map(written.format))
    dressed.to_csv(tmp_path / "train.csv", index=False)
    expected = fit_table(TRAIN, "label").predict_proba(TRAIN)
    for data in (tmp_path / "train.csv", read_table(tmp_path / "train.csv")):
        model = fit_table(data, "label")
        np.testing.assert_array_equal(model.predict_proba(tmp_path / "train.csv"), expected)
    np.testing.assert_array_equal(model.predict_proba(TRAIN), expected)
    with pytest.raises(ConfideError, match="holds text such as '3 h'"):
        model.predict(TRAIN.assign(duration="3 h"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_last_row_of_totals_gets_no_answer(guard, tmp_path, suffix):
    rows = NEW.head(150)
    totals = rows.select_dtypes("number").sum().to_frame().T.assign(**{rows.columns[0]: "Total"})
    write = pd.DataFrame.to_csv if suffix == "csv" else pd.DataFrame.to_excel
    write(pd.concat([rows, totals]), tmp_path / f"new.{suffix}", index=False)
    assert predict_file(guard, tmp_path / f"new.{suffix}", tmp_path / "out.csv").rows == len(rows)


def test_evaluate_scores_the_rows_that_training_never_saw_apart(tmp_path):
    noisy = [
        frame.assign(label=frame["label"].sample(frac=1, random_state=0).tolist()) for frame in (TRAIN, NEW)
    ]
    model = fit_table(noisy[0], "label", method="single")
    pd.concat(noisy).to_csv(tmp_path / "both.csv", index=False)
    both, new = evaluate(model, tmp_path / "both.csv"), evaluate(model, noisy[1])
    assert both["mcc"] > 0.3 > new["mcc"]
    assert (both["new_rows"]["rows"], both["new_rows"]["mcc"]) == (len(NEW), new["mcc"])
    assert evaluate(model, noisy[0])["new_rows"] == {
        "rows": 0,
        "mcc": None,
        "mcc_interval": None,
        "accuracy": None,
    }


@pytest.mark.parametrize("options", [{"label": "label", "normal": "normal"}, {}])
def test_recalibrating_leaves_out_attacks_and_refuses_the_training_rows(options):
    model = fit_table(TRAIN, **options)
    expected = model.recalibrate(NEW[NEW["label"] == "normal"].drop(columns="label")).estimator.threshold_
    assert model.recalibrate(NEW).estimator.threshold_ == expected
    with pytest.raises(ConfideError, match="was in training"):
        model.recalibrate(TRAIN)


def test_the_normal_class_that_a_guard_found_by_itself_is_the_models():
    dataset = load_dataset(TRAIN, "label")
    assert TableModel(dataset.schema, OpenSetClassifier().fit(dataset.X, dataset.y)).normal_class == "normal"
