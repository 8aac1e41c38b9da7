import json

import pytest

from confide.models.file import save
from confide.models.file.archive import Contents, read_archive, write_archive
from confide.models.file.arrays import ArrayReader, write_array


class Forgery:
    """A saved model, open for editing. It is written back with true checksums, as a forger would write it."""

    def __init__(self, contents, path):
        self.path, self.header = path, contents.header
        self.table = json.loads(contents.table)
        self.entries = self.table["entries"]
        reader = ArrayReader(contents.arrays)
        self.arrays = {at: reader.read(e) for at, e in enumerate(self.entries) if e["type"] == "array"}

    def place(self, type_name):
        return next(at for at, entry in enumerate(self.entries) if type_name in entry["type"])

    def state(self, type_name):
        """The attributes, as JSON, of the first object whose type has this in its name."""
        return self.entries[self.place(type_name)]["state"]["dict"]

    def array(self, type_name, attribute):
        return self.arrays[self.state(type_name)[attribute]["entry"]]

    def replace(self, type_name, attribute, change):
        place = self.state(type_name)[attribute]["entry"]
        self.arrays[place] = change(self.arrays[place])

    def records(self, field):
        """The first array of records that has this field."""
        return next(array for array in self.arrays.values() if field in (array.dtype.names or ()))

    def contents(self):
        blob = bytearray()
        for place, array in self.arrays.items():
            self.entries[place] = {"type": "array", **write_array(array, blob)}
        return Contents(self.header, json.dumps(self.table).encode(), blob)

    def write(self):
        write_archive(self.contents(), self.path)
        return self.path


@pytest.fixture
def forge(tmp_path):
    """Give a Forgery of a model, or of a file's contents."""

    def open_for_editing(model):
        path = tmp_path / "forged.confide"
        if not isinstance(model, Contents):
            save(model, path)
            model = read_archive(path)
        return Forgery(model, path)

    return open_for_editing
