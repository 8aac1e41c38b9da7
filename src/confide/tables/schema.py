"""What training learned about a table's columns: all that is needed to read new rows the same way."""

from dataclasses import dataclass

from confide.tables.columns import Spelling
from confide.tables.formats.source import Expected

DROPPED = "dropped on request"


@dataclass
class Schema:
    columns: list[str]  # every column of the training table, in its order
    label: str | None
    features: list[str]
    categories: dict[str, list[str]]  # the values of each text feature; every other feature holds numbers
    times: list[str]  # features that are dates, read as seconds since 1970
    gappy: list[str]  # features that had missing cells
    left_out: dict[str, str]  # the reason for each column that is neither a feature nor the label
    answers: list[str]  # the label and its restatements, which live rows do not have
    decimal: str | None
    missing: list[str]

    def role(self, name: str) -> str:
        if name == self.label:
            return "label"
        return "left out" if name in self.left_out else "feature"

    def expected(self, verbatim: tuple[str | int, ...] = ()) -> Expected:
        """What a reader needs to find these columns in a new file, even in rows with no header."""
        dropped = [name for name, reason in self.left_out.items() if reason == DROPPED]
        absent: list[set[str | None]] = [
            set(),
            {self.label},
            {*self.answers},
            {*self.answers, *dropped},
            {self.label, *self.left_out},
        ]
        orders = {
            len(order): order for order in ([c for c in self.columns if c not in gone] for gone in absent)
        }
        texts = {*self.categories, *self.times}
        return Expected(
            orders=list(orders.values()),
            numbers=[name for name in self.features if name not in texts],
            texts=[name for name in self.features if name in texts],
            spelling=Spelling(self.decimal, tuple(self.missing)),
            verbatim=verbatim,
        )
