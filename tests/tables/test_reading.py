"""However a table was saved, it reads the same; what cannot be read is refused with its cause."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from confide import ConfideError, read_table
from confide.tables import reading
from confide.tables.formats import blocks

CLEAN = pd.DataFrame(
    {
        "bytes": [1200, 40, 5300, 7, 88, 19],
        "rate": [0.5, 1234.25, -3.0, np.nan, 0.125, 2.5],
        "site": ["Zürich", "a, b", "east", "east", "Zürich", "east"],
        "label": ["normal", "dos", "normal", "normal", "dos", "normal"],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines(keepends=True)


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


def workbook(**options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        pd.DataFrame({"notes": ["none"]}).to_excel(writer, sheet_name="About", index=False)
        CLEAN.to_excel(writer, sheet_name="Flows", index=False, **options)
    return buffer.getvalue()


SAVED = {
    "plain": lambda: CSV,
    "crlf": lambda: CSV.replace("\n", "\r\n"),
    "cr": lambda: CSV.replace("\n", "\r"),
    "no final newline": lambda: CSV.rstrip(),
    "byte-order mark": lambda: CSV.encode("utf-8-sig"),
    "utf-16": lambda: CSV.encode("utf-16"),
    "windows-1252": lambda: CSV.encode("cp1252"),
    "tabs": lambda: CLEAN.to_csv(index=False, sep="\t"),
    "pipes": lambda: CLEAN.to_csv(index=False, sep="|"),
    "decimal commas": lambda: CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands points": lambda: CLEAN.to_csv(index=False, sep=";", decimal=",").replace("1200", "1.200"),
    "thousands commas": lambda: CSV.replace("1200", '"1,200"').replace("1234.25", '"1,234.25"'),
    "typographic minus": lambda: CSV.replace("-3", "−3").replace("Zürich", "Zu\u0308rich"),
    "hexadecimal": lambda: CSV.replace("40,", "0x28,"),
    "all quoted": lambda: CLEAN.to_csv(index=False, quoting=1),
    "padded": lambda: CLEAN.to_csv(index=False, sep="|", quoting=1).replace("|", ", "),
    "separator hint": lambda: "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "trailing separator": lambda: CSV.replace("\n", ",\n"),
    "title": lambda: "Flows, March\n\n" + CSV,
    "padded title": lambda: "Flows,,,\n,,,\n" + CSV,
    "comments": lambda: "# Exported today\n# by a probe\n" + CSV,
    "units": lambda: HEADER + "B,1/s,,\n" + "".join(ROWS),
    "empty rows": lambda: CSV.replace("dos\n", "dos\n\n,,,\n  \n"),
    "repeated header": lambda: "".join([HEADER, *ROWS[:3], HEADER.upper(), *ROWS[3:]]),
    "totals": lambda: CSV + "Total,1234.375,,\n",
    "re-cased label": lambda: "".join([HEADER, *ROWS[:-1], ROWS[-1].replace("normal", " NORMAL ")]),
    **{
        sign: lambda sign=sign: CSV.replace("7,,", f"7,{sign},")
        for sign in ("NA", "n/a", "?", "-", "#DIV/0!")
    },
    "gzip": lambda: gzip.compress(CSV.encode()),
    "bzip2": lambda: bz2.compress(CSV.encode()),
    "xz": lambda: lzma.compress(CSV.encode()),
    "zstd": lambda: pa.compress(CSV.encode(), "zstd", asbytes=True),
    "zip": lambda: zipped(CSV),
    "parquet": lambda: CLEAN.to_parquet(),
    "workbook": workbook,
    "offset workbook": lambda: workbook(startrow=2, startcol=1),
    "json lines": lambda: CLEAN.to_json(orient="records", lines=True),
    "json array": lambda: CLEAN.to_json(orient="records", indent=1),
    "arff": lambda: (
        "% flows\n@RELATION flows\n@attribute bytes integer\n@attribute 'rate' real\n@attribute site string\n"
        "@attribute label {normal,dos}\n@data\n" + "".join(ROWS).replace("7,,", "7,?,")
    ),
    "zeek": lambda: (
        "#separator \\x09\n#unset_field\t-\n#fields\t"
        + CLEAN.to_csv(index=False, sep="\t", na_rep="-", lineterminator="\n")
        + "#close\t2024-01-01\n"
    ),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="table"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_the_same(write, way):
    pd.testing.assert_frame_equal(read_table(write(SAVED[way]())), CLEAN)


def test_a_file_with_no_header_keeps_its_first_row(write):
    frame = read_table(write("".join(ROWS)))
    pd.testing.assert_frame_equal(frame, CLEAN.set_axis([f"column_{i}" for i in (1, 2, 3, 4)], axis=1))


@pytest.mark.parametrize("header", ["0,1,2,label", "2019,2020,2021,class", "0,1,2,3"])
def test_numbers_may_be_names(write, header):
    frame = read_table(write(header + "\n5,6,7,0\n8,9,1,1\n5,5,5,0\n"))
    assert (list(frame), len(frame)) == (header.split(","), 3)


def test_one_row_and_one_column(write):
    assert read_table(write("a,b\n1,x\n")).to_dict("list") == {"a": [1], "b": ["x"]}
    assert read_table(write("flow size\n1\n2\n")).to_dict("list") == {"flow size": [1, 2]}
    assert read_table(write("site\nnew york\nlos angeles\n")).shape == (2, 1)


def test_files_are_stacked_by_column_name(write, tmp_path):
    write(CLEAN[:3].to_csv(index=False), "day1.csv")
    write(CLEAN[3:].iloc[:, ::-1].rename(columns=str.upper).to_parquet(index=False), "day2.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "day*"), CLEAN)
    with pytest.raises(ConfideError, match="only one of them has 'site'"):
        read_table([tmp_path / "day1.csv", write(CLEAN.drop(columns="site").to_csv(index=False))])


def test_a_stray_word_is_missing_and_named(write, caplog):
    frame = read_table(write(CSV.replace("5300", "oops")))
    assert frame["bytes"].isna().tolist() == [False, False, True, False, False, False]
    assert "'oops', first in data row 3" in caplog.text


def test_many_words_among_numbers_make_categories_with_a_notice(write, caplog):
    frame = read_table(write("port,n\n80,1\nhttp,2\n80,3\nssh,4\n22,5\n"))
    assert frame["port"].tolist() == ["80", "http", "80", "ssh", "22"]
    assert "read as categories" in caplog.text


def test_case_that_carries_meaning_is_kept(write):
    values = ["S", "s", "ShAD", "ShAd", "-", "None"]
    assert (
        read_table(write("n,history\n" + "".join(f"1,{v}\n" for v in values)))["history"].tolist() == values
    )


def test_extreme_numbers_stay_exact(write):
    frame = read_table(write(f"a,b,c,d\n{2**53 + 1},{2**53 + 1},{2**70 + 1},1e308\n1,,1,-Infinity\n"))
    assert frame.iloc[0].tolist() == [2**53 + 1, 2**53 + 1, str(2**70 + 1), 1e308]
    assert frame["d"][1] == -np.inf


def test_a_missing_sign_matches_by_value(write):
    frame = read_table(write("a;b\n-200;-200,0\n1;2,5\n"), missing=-200)
    assert frame.isna().to_numpy().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_an_ambiguous_number_is_not_guessed(write, cell, point, comma):
    path = write(f"a;b\n{cell};x\n5;y\n")
    with pytest.raises(ConfideError, match="--decimal"):
        read_table(path)
    assert [read_table(path, decimal=mark)["a"][0] for mark in ".,"] == [point, comma]


def test_json_keys_may_be_nested_absent_or_of_mixed_types(write):
    rows = [{"id": {"port": 1}, "tags": ["a", "b"]}, {"id": {"port": "2"}, "ok": True}]
    frame = read_table(write("\n".join(map(json.dumps, rows))))
    assert frame.fillna({"tags": "", "ok": 0}).to_dict("list") == {
        "id.port": [1, 2],
        "tags": ["a,b", ""],
        "ok": [0, 1],
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CSV + "\n1,2\n", "line 9: it has 2 field.*4 column"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: it has 3 field.*2 column"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2: a quote"),
        ('a,b\n1,x\n2,"y\n', "line 3: a quote"),
        ("a,b\n1,2\n3,4\nb,a\n5,6\n", "line 4 is a header with the columns in another order"),
        ('{"a": 1}\n{"a": \n', "line 2: it is not valid JSON"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nests more than"),
        (gzip.compress(CSV.encode())[:-12], "damaged or cut short"),
        (b"PAR1" + bytes(50), "damaged or cut short"),
        (b"\x7fELF\x02\x01" + bytes(90), "not a table"),
        ("@relation r\n@attribute a real\n@data\n1\n1,2\n", "line 5"),
        ("," * 300_000 + "a\n", "limit is 200,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(write, content, cause):
    with pytest.raises(ConfideError, match=cause):
        read_table(write(content))


def test_limits_of_size(write, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TABLE_BYTES", 50)
    with pytest.raises(ConfideError, match="over the limit"):
        read_table(write(CSV))
    monkeypatch.setattr(blocks, "MAX_LINE_BYTES", 50)
    with pytest.raises(ConfideError, match="longer than the limit"):
        read_table(write("x" * 100))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text('ab,"\né', max_size=6), min_size=1, max_size=30), st.integers(40, 90))
def test_blocks_may_be_cut_anywhere(tmp_path_factory, texts, block_bytes):
    frame = pd.DataFrame({"n": range(len(texts)), "text": [f"<{text}>" for text in texts]})
    path = tmp_path_factory.mktemp("blocks") / "table.csv"
    frame.to_csv(path, index=False, lineterminator="\r\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        patch.setattr(blocks.LineBlocks, "fit_width", lambda self, width: None)
        pd.testing.assert_frame_equal(read_table(path), frame)


def test_a_workbooks_text_cells_have_their_own_decimal_mark(tmp_path):
    path = tmp_path / "book.xlsx"
    pd.DataFrame({"typed": ["5.231", "900"], "real": [1.234, 2.5]}).to_excel(path, index=False)
    with pytest.raises(ConfideError, match=r"'5\.231' could be decimal"):
        read_table(path)
    assert read_table(path, decimal=",").to_dict("list") == {"typed": [5231, 900], "real": [1.234, 2.5]}
    assert read_table(path, decimal=".").to_dict("list") == {"typed": [5.231, 900], "real": [1.234, 2.5]}
    pd.DataFrame({"typed": ["5.231", "9,5"], "real": [1.234, 2.5]}).to_excel(path, index=False)
    assert read_table(path).to_dict("list") == {"typed": [5231, 9.5], "real": [1.234, 2.5]}


@pytest.mark.parametrize("separator", ["\t", ",", "|"])
def test_points_that_could_group_thousands_are_not_guessed(tmp_path, separator):
    def read(*cells, **options):
        (tmp_path / "t").write_text("".join(f"{cell}{separator}a\n" for cell in ("bytes", *cells)))
        return read_table(tmp_path / "t", **options)["bytes"].tolist()

    with pytest.raises(ConfideError, match=r"'102\.061' could be decimal"):
        read("950", "102.061")
    assert read("950", "102.061", decimal=",") == [950, 102_061]
    assert read("0", "102.061", "950.000") == [0, 102.061, 950]
