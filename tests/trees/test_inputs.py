import numpy as np
import pandas as pd
import polars as pl
import pytest

from confide import ConfideError, ConfidenceBoosting, DecisionTree
from confide.tables.encoding import ColumnEncoder

COLUMNS = {"service": ["web", "ssh", "web", None, "dns", "web"], "bytes": [1.0, None, 3.0, 4.0, 1e308, 6.0]}
LABELS = ["ok", "bad", "ok", "odd", "bad", "ok"]


@pytest.mark.parametrize("repeats", [1, 50, 1000])  # short, middling and long frames are copied differently
@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda columns: pd.DataFrame(columns).astype({"service": "category", "bytes": "Float64"}),
        lambda columns: pd.DataFrame(columns).to_numpy(object),
    ],
)
def test_text_becomes_codes_commonest_first(make, repeats):
    table = make({name: cells * repeats for name, cells in COLUMNS.items()})
    expected = [[0, 1], [2, np.nan], [0, 3], [np.nan, 4], [1, np.inf], [0, 6]]
    np.testing.assert_array_equal(ColumnEncoder.of(table).transform(table), expected * repeats)


def test_a_category_is_found_however_the_batch_typed_it():
    encoder = ColumnEncoder.of(pd.DataFrame({"port": ["80", "80", "http", "ftp", "ftp", "ftp"]}))
    np.testing.assert_array_equal(encoder.transform(pd.DataFrame({"port": [80.0, 22.0]})), [[1], [np.nan]])


def test_a_few_words_among_numbers_are_missing_and_a_new_word_is_refused(caplog):
    cells = pd.DataFrame({"bytes": [*map(str, range(30)), "?", "timeout"]})
    encoder = ColumnEncoder.of(cells)
    np.testing.assert_array_equal(encoder.transform(cells)[:, 0], [*range(30), np.nan, np.nan])
    assert "1 other cell(s) are read as missing: 'timeout'" in caplog.text
    np.testing.assert_array_equal(
        encoder.transform(pd.DataFrame({"bytes": ["N/A", "7.5"]})), [[np.nan], [7.5]]
    )
    with pytest.raises(ConfideError, match=r"'bytes' held numbers.*'many'"):
        encoder.transform(pd.DataFrame({"bytes": ["many"]}))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_raw_frames_go_in(frame):
    tree = DecisionTree().fit(frame(COLUMNS), LABELS)
    assert tree.predict(frame(COLUMNS)).tolist() == LABELS
    unseen, missing = (frame({"service": [name, "web"], "bytes": [4.0, 1.0]}) for name in ("new", None))
    np.testing.assert_array_equal(tree.predict_proba(unseen), tree.predict_proba(missing))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, "1", 2, 2], "mix text and numbers"),
        (["a", None, "b", "b"], "1 rows have no label"),
        ([0.5, 1, 2, 2], "no regression"),
        (["a"] * 4, "one class only"),
        ([0, 1], "4 rows but y has 2"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ConfideError, match=message):
        ConfidenceBoosting().fit(np.eye(4), labels)


def test_a_misspelt_class_weight_is_refused():
    with pytest.raises(ConfideError, match="class_weight names 'Bad'"):
        DecisionTree(class_weight={"Bad": 5}).fit(pd.DataFrame(COLUMNS), LABELS)
