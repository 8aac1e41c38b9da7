import json
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports each run to its maker

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from confide import (
    ConfideError,
    ConfidenceBagging,
    ConfidenceBoosting,
    DecisionTree,
    LogitBoost,
    OpenSetClassifier,
    load,
    save,
)
from confide.cli import main
from confide.models.onnx import export_onnx
from confide.models.training import fit_table
from confide.tables.synthetic import network_flows


def noisy_table(rows, seed, n_classes=3):
    """Few distinct values and noisy labels give mixed leaves, ties in confidence and ties between classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).round(1).astype(np.float32)
    y = (X[:, 0] + X[:, 1] + rng.normal(size=rows)).argsort().argsort() * n_classes // rows
    X[(rng.random(X.shape) < 0.15) & [True, True, False, False]] = np.nan
    return X, y


def run(path, frame):
    """Feed the graph as docs/onnx.md says to: by the columns that its metadata lists."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    columns = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    precision = np.float64 if session.get_inputs()[0].type == "tensor(double)" else np.float32
    feed = {
        "numbers": frame[columns["numbers"]].to_numpy(precision),
        "text": frame[columns["text"]].astype(object).fillna("").to_numpy(object),
    }
    return session.run(
        ["label", "probabilities"], {wanted.name: feed[wanted.name] for wanted in session.get_inputs()}
    )


def assert_same_answers(model, X, path):
    export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    labels, proba = run(path, pd.DataFrame(X))
    np.testing.assert_allclose(proba, model.predict_proba(X), atol=1e-6)
    assert labels.tolist() == model.predict(X).tolist()


FUSIONS = [
    {},
    {"weighted": True},
    {"n_decisors": 3},
    {"n_decisors": 8},
    {"perc_decisors": 0.5, "weighted": True, "confidence": "entropy"},
    {"conf_thr": 0.7, "confidence": "margin"},
    {"conf_thr": 1.0, "weighted": True},
    {"n_decisors": 2, "confidence": lambda proba: 1 - proba[:, 0]},
]


@pytest.mark.parametrize("fusion", FUSIONS, ids=lambda fusion: " ".join(fusion))
@pytest.mark.parametrize(
    "base", [DecisionTree(min_samples_leaf=3), DecisionTreeClassifier(max_depth=4)], ids=repr
)
@pytest.mark.parametrize("ensemble", [ConfidenceBagging, ConfidenceBoosting])
def test_every_fusion_gives_the_same_answers(ensemble, base, fusion, tmp_path):
    model = ensemble(clf=base, n_base=8, random_state=0, **fusion).fit(*noisy_table(300, seed=0))
    X, _ = noisy_table(2000, seed=1)
    X[:50, 2] = np.nan  # a column that had no gap in training
    assert_same_answers(model, X, tmp_path / "m.onnx")


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "model", [ConfidenceBoosting(random_state=0), DecisionTree(random_state=0), LogitBoost(20)], ids=repr
)
def test_default_models_agree_on_extreme_cells_too(model, n_classes, tmp_path):
    X, y = noisy_table(2300, seed=2, n_classes=n_classes)
    X[::7, 3] = np.resize([np.inf, -np.inf, 3e38, 1e-45, -0.0], len(X[::7]))
    assert_same_answers(clone(model).fit(X[:300], y[:300]), X, tmp_path / "m.onnx")


@pytest.mark.parametrize("base", [None, DecisionTreeClassifier()], ids=repr)
def test_trees_of_one_leaf_and_a_class_of_no_weight(base, tmp_path):
    X, y = np.ones((30, 2)), np.arange(30) % 3
    model = ConfidenceBagging(clf=base, n_base=3, random_state=0).fit(X, y, sample_weight=y != 0)
    assert_same_answers(model, X, tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "classes", [[True, False], [2.0, 7.0], ["größe", "<b>"], np.array([3, 200], np.uint8)]
)
def test_labels_keep_their_type(classes, tmp_path):
    X, y = noisy_table(100, seed=3, n_classes=2)
    assert_same_answers(DecisionTree().fit(X, np.asarray(classes)[y]), X, tmp_path / "m.onnx")


@pytest.mark.parametrize("columns", [["size", "protocol", "rate", "flag"], ["flag", "protocol"]])
def test_text_goes_in_as_strings_even_if_missing_or_unseen(columns, tmp_path):
    X, y = noisy_table(400, seed=4)
    protocol = np.array(["tcp", "üdp", None], object)[(y + (X[:, 2] > 1)) % 3]
    frame = pd.DataFrame(
        {"size": X[:, 0], "protocol": protocol, "rate": X[:, 1], "flag": np.where(X[:, 3] > 0, "S", "R")}
    )
    model = ConfidenceBoosting(n_base=6, random_state=0).fit(frame[columns], y)
    frame.loc[::5, ["protocol", "flag"]] = "never seen"
    assert_same_answers(model, frame[columns], tmp_path / "m.onnx")


def test_a_column_that_varies_in_its_last_digits_goes_in_as_doubles(tmp_path):
    steps = np.random.default_rng(0).integers(40, size=400)
    frame = pd.DataFrame({"level": 10**12 + steps, "label": np.where(steps % 10 < 5, "normal", "fault")})
    model = fit_table(frame, "label", keep=["level"])
    export_onnx(model, tmp_path / "m.onnx")
    assert (
        run(tmp_path / "m.onnx", frame)[0].tolist()
        == model.predict(frame).tolist()
        == frame["label"].tolist()
    )
    between = frame.assign(level=frame["level"] + 0.5)  # each is on a threshold or beside one
    assert run(tmp_path / "m.onnx", between)[0].tolist() == model.predict(between).tolist()
    frame["level"] += 2**60
    with pytest.raises(ConfideError, match="'level' have more digits than a double"):
        export_onnx(fit_table(frame, "label", keep=["level"]), tmp_path / "m.onnx")


def test_the_command_exports_what_fit_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flows = network_flows(1500, 0)
    flows[:500].to_csv("train.csv", index=False)
    for command in ("fit train.csv --label label --out m.confide", "export m.confide --onnx m.onnx"):
        result = CliRunner().invoke(main, command)
        assert result.exit_code == 0, result.output
    labels, proba = run("m.onnx", flows)
    assert labels.tolist() == load("m.confide").predict(flows).tolist()
    np.testing.assert_allclose(proba, load("m.confide").predict_proba(flows), atol=1e-6)
    assert CliRunner().invoke(main, "export m.confide --onnx m.confide").exit_code == 2


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ConfidenceBoosting(clf=GaussianNB(), n_base=2), "base is not a single decision tree"),
        (ConfidenceBagging(clf=[DecisionTreeClassifier()] * 2, n_base=2), "mixes bases"),
        (OpenSetClassifier(normal_label=0, false_alarm_rate=0.1), "distances from normal rows"),
        (make_pipeline(StandardScaler(), DecisionTree()), "its step StandardScaler"),
        (GaussianNB(), "not one of confide's tree models"),
    ],
)
def test_other_models_are_refused_with_the_reason_and_no_file(model, reason, tmp_path):
    X, y = noisy_table(300, seed=5)
    save(model.fit(np.nan_to_num(X), y), tmp_path / "m.confide")
    result = CliRunner().invoke(
        main, ["export", str(tmp_path / "m.confide"), "--onnx", str(tmp_path / "m.onnx")]
    )
    assert result.exit_code == 2 and reason in result.output
    assert not (tmp_path / "m.onnx").exists()


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(ConfideError, match="not fitted"):
        export_onnx(ConfidenceBoosting(), tmp_path / "m.onnx")
