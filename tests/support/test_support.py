import pytest

from confide.support import extras
from confide.support.files import atomic_write
from confide.support.threads import row_blocks, thread_map


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("model", b"old")]


def test_a_write_keeps_the_link_and_the_permissions(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), private.read_bytes(), private.stat().st_mode & 0o777) == (True, b"new", 0o600)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pip install 'confide\[dask\]'"):
        extras.require("distributed.client")


def test_nested_maps_keep_their_order():
    table = thread_map(lambda row: thread_map(lambda column: row * column, range(40), 30), range(40), 30)
    assert table == [[row * column for column in range(40)] for row in range(40)]


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda item: 1 / item, range(50, -50, -1), 4)


@pytest.mark.parametrize("n_rows", [0, 1, 99, 1001])
def test_blocks_cover_each_row_once(n_rows):
    rows = list(range(n_rows))
    assert [row for block in row_blocks(n_rows, 3, least=10) for row in rows[block]] == rows
