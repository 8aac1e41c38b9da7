"""What a model file holds, read from its table alone."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from confide.models.file.archive import Contents
from confide.models.file.catalog import ARRAY, CALLABLE, OBJECT_ARRAY, Catalog
from confide.models.file.known_types import TRAINING_ROWS


@dataclass(frozen=True)
class ModelSummary:
    """A description of a model file. Types have their dotted names."""

    model_type: str
    format_version: int
    saved_with: dict[str, str]  # the versions of confide and of the libraries whose models it holds
    file_bytes: int
    types: dict[str, int]  # how many objects there are of each
    untrusted: list[str]  # what `load` refuses unless it is given in `trust`
    training_rows_in: list[str]  # the types that keep training rows; of untrusted ones nothing is known

    @property
    def holds_training_rows(self) -> bool:
        return bool(self.training_rows_in)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "holds_training_rows": self.holds_training_rows}


def summarize(contents: Contents, file_bytes: int) -> ModelSummary:
    header, table = contents.header, json.loads(contents.table)
    entries, root = table["entries"], table["model"]
    objects = [entry for entry in entries if entry["type"] not in (ARRAY, OBJECT_ARRAY, CALLABLE)]
    versions = {"confide": header["confide"], **header["libraries"]}
    is_object = isinstance(root, dict) and "entry" in root
    return ModelSummary(
        model_type=_printable(entries[root["entry"]]["type"]) if is_object else "plain data",
        format_version=header["version"],
        saved_with={_printable(library): _printable(version) for library, version in versions.items()},
        file_bytes=file_bytes,
        types=dict(Counter(_printable(entry["type"]) for entry in objects)),
        untrusted=[_printable(name) for name in Catalog().unknown(entries)],
        training_rows_in=sorted({entry["type"] for entry in objects if _keeps_rows(entry)}),
    )


def _keeps_rows(entry: dict[str, Any]) -> bool:
    attribute = TRAINING_ROWS.get(entry["type"])
    return attribute is not None and entry["state"]["dict"].get(attribute) is not None


def _printable(text: str) -> str:
    """The file's own words are shown on a terminal, so they are kept short and free of control codes."""
    return text[:200].encode("unicode_escape").decode()
