"""Damaged, altered, oversized and newer files are refused in one line."""

import json
import random
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from confide import ConfideError
from confide.models.file import archive, describe, is_model_file, load, save

MODEL = {"weights": np.arange(50.0), "name": "a model"}


@pytest.fixture
def path(tmp_path):
    save(MODEL, tmp_path / "m.confide")
    return tmp_path / "m.confide"


def rezip(path, change, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", method, compresslevel=9) as new:
        for name, data in (members | change(members)).items():
            new.writestr(name, data)


def assert_refused(path, cause):
    for read in (load, describe):
        with pytest.raises(ConfideError, match=cause) as refusal:
            read(path)
        assert path.name in str(refusal.value) and str(refusal.value).isprintable()


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert_refused(path, "cut off" if length >= 4 else "not a confide model")


def test_a_change_to_any_byte_is_refused_or_changes_nothing(path):
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ rng.randrange(1, 256)]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(load(path), MODEL)  # as when only a date in the zip changed
        except ConfideError:
            refused += 1
    assert refused > len(whole) * 0.7


def test_an_edit_is_refused_though_the_zip_is_sound(path):
    rezip(path, lambda members: {"model.json": members["model.json"].replace(b"a model", b"another")})
    assert_refused(path, "checksums")


def test_a_newer_version_is_named_whatever_else_has_changed(path):
    header = json.dumps({"format": "confide-model", "version": archive.VERSION + 1})
    rezip(path, lambda _: {"header.json": header, "more.bin": b"?"})
    assert_refused(path, "newer format version 2.*Upgrade")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"header.json": "[]"}, "not a confide model"),
        ({"header.json": "[" * 50_000}, "damaged"),
        ({"header.json": b"\xff\xfe\xfd"}, "damaged"),
        ({"header.json": '{"format": "confide-model", "version": "1"}'}, "no format version"),
        ({"../extra": "x"}, "nothing else"),
        ({str(number): "" for number in range(2000)}, "more members"),
        ({"header.json": " " * 100_000}, "past the limit"),
    ],
)
def test_strange_members_are_refused(path, members, cause):
    rezip(path, lambda _: members)
    assert_refused(path, cause)


def test_other_packing_methods_are_refused(path):
    rezip(path, lambda _: {}, zipfile.ZIP_BZIP2)
    assert_refused(path, "other than deflate")


@pytest.mark.parametrize(
    "declared", [None, 400, 2_100_000_000], ids=["true size", "too small", "past the limit"]
)
def test_a_zip_bomb_is_refused_without_being_unpacked(path, declared):
    rezip(path, lambda _: {"arrays.bin": bytes(20_000_000)})
    if declared:
        whole = bytearray(path.read_bytes())
        struct.pack_into("<I", whole, whole.rindex(b"PK\x01\x02") + 24, declared)
        path.write_bytes(whole)
    tracemalloc.start()
    try:
        assert_refused(path, "damaged" if declared == 400 else "too large")
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_bomb_of_json_is_refused(path):
    rezip(path, lambda _: {"model.json": "[]," * 1_000_000})
    assert_refused(path, "over 30 times")


@pytest.mark.parametrize("make", [lambda: np.zeros(20_000_000, np.uint8), lambda: "0" * 3_000_000])
def test_a_model_that_packs_like_a_bomb_still_saves_and_loads(make, path):
    save(make(), path)
    assert np.all(load(path) == make())


def test_limits_bind_saving_as_they_bind_loading(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(archive, "MOST_VALUES", 5)
    assert_refused(path, "values, past the limit")
    with pytest.raises(ConfideError, match=r"cannot be saved.*past the limit"):
        save(MODEL, path)
    assert path.read_bytes() == before


def test_other_files_are_told_from_models(path, tmp_path):
    table, workbook, renamed = tmp_path / "a.csv", tmp_path / "a.xlsx", path.rename(tmp_path / "model.bin")
    table.write_text("a,b\n1,2\n")
    with zipfile.ZipFile(workbook, "w") as sheets:
        sheets.writestr("xl/workbook.xml", "<workbook/>")
    assert [is_model_file(file) for file in (renamed, table, workbook)] == [True, False, False]
    assert_refused(table, "not a confide model")
    assert_refused(workbook, "not a confide model")
