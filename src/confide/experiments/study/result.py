"""What `confide.study` returns, and the files that it leaves in its folder."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from confide.report.study import study_page, study_text
from confide.support.files import atomic_write
from confide.tables.writing import write_csv

CLASS_MODELS = "per-class"


@dataclass(frozen=True, repr=False)
class StudyResult:
    """`model` is the winner, which takes raw rows. `summary` is all of results.json.

    With `per_class`, `class_models` has each class's own winner against the rest.
    """

    model: Any
    summary: dict[str, Any]
    class_models: dict[Any, Any] = field(default_factory=dict)

    @property
    def winner(self) -> str:
        return self.summary["winner"]["name"]

    @property
    def mcc(self) -> float:
        """The winner's MCC on the test rows."""
        return self.summary["test"]["mcc"]

    @property
    def findings(self) -> list[dict[str, Any]]:
        return self.summary["findings"]

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Every model with its validation scores, best first."""
        return pd.DataFrame(
            {"name": entry["name"], "family": entry["family"], **entry["validation"]}
            | {name: entry[name] for name in ("rows", "fit_seconds", "row_seconds", "undecided")}
            for entry in self.summary["leaderboard"]
        )

    @property
    def classes(self) -> pd.DataFrame:
        """The winner's test scores for each class."""
        return pd.DataFrame(self.summary["test"]["classes"]).astype({"class": "str"})

    def __repr__(self) -> str:
        return study_text(self.summary)

    def _repr_html_(self) -> str:
        return study_page(self.summary)._repr_html_()

    def write_reports(self, folder: Path) -> None:
        """Write the report, results.json and the tables for spreadsheets."""
        with atomic_write(folder / "results.json") as file:
            file.write(json.dumps(self.summary, indent=1, default=_as_json).encode())
        write_csv(self.leaderboard, folder / "leaderboard.csv")
        write_csv(self.classes, folder / "classes.csv")
        study_page(self.summary).write(folder / "report.html")


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield a folder of drafts, which replace those in `folder` only once all are whole.

    So a kill or a full disk never leaves one study's model beside another's report.
    """
    drafts = folder / ".drafts"
    shutil.rmtree(drafts, ignore_errors=True)
    (drafts / CLASS_MODELS).mkdir(parents=True)
    try:
        yield drafts
        for stale in (folder / CLASS_MODELS).glob("*.confide"):
            if re.fullmatch(r"class-\d+", stale.stem):
                stale.unlink()
        for draft in sorted(path for path in drafts.rglob("*") if path.is_file()):
            target = folder / draft.relative_to(drafts)
            target.parent.mkdir(exist_ok=True)
            draft.replace(target)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _as_json(value: Any) -> Any:
    """A user's grid may hold NumPy numbers, or any object."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)
