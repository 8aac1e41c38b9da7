"""Written text stays text, and no input is overwritten."""

import csv
import os

import pandas as pd
import pytest

from confide import ConfideError
from confide.tables.writing import refuse_overwrite, spreadsheet_safe, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_formulas_are_marked_as_text(text):
    assert spreadsheet_safe(text) == "'" + text


@pytest.mark.parametrize("text", ["-1", "+2.5e-3", "-", "<=50K", "a=b", ""])
def test_other_text_is_left_alone(text):
    assert spreadsheet_safe(text) == text


def test_csv_holds_every_cell(tmp_path):
    frame = pd.DataFrame(
        {"=name": ['a,"b"\nc', "=1", None], "n": [2**53 + 1, -1, 0], "x": [1e308, 0.1, None]}
    )
    write_csv(frame, tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "n", "x"],
            ['a,"b"\nc', str(2**53 + 1), "1e+308"],
            ["'=1", "-1", "0.1"],
            ["", "0", ""],
        ]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_under_another_name(tmp_path, link):
    (tmp_path / "data.csv").write_text("a\n1\n")
    link(tmp_path / "data.csv", tmp_path / "alias.csv")
    with pytest.raises(ConfideError, match="also an input"):
        refuse_overwrite(tmp_path / "alias.csv", [tmp_path / "data.csv"])
