"""A file of every format version still loads, and gives the answers that it gave when it was written."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confide.models.file import describe, load
from confide.models.file.archive import VERSION

FOLDER = Path(__file__).parent / "formats"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_gives_its_recorded_answers(version):
    path = FOLDER / f"version-{version}.confide"
    expected = json.loads(path.with_suffix(".json").read_text())
    saved, rows = load(path), pd.DataFrame(expected["rows"])
    assert describe(path).format_version == version
    for name, answers in expected["answers"].items():
        found = saved["models"][name].score_rows(rows)
        pd.testing.assert_frame_equal(
            found[list(answers)], pd.DataFrame(answers), check_dtype=False, obj=name
        )
    prepared = saved["preprocessor"].transform(saved["models"]["default"].features(rows))
    np.testing.assert_allclose(prepared, expected["prepared"], atol=1e-6)
