"""What training learned about a table's columns: all that is needed to read new rows the same way."""

from dataclasses import dataclass, field

from confide.tables.columns import Spelling
from confide.tables.formats.source import Expected

DROPPED = "dropped on request"


@dataclass
class Schema:
    columns: list[str]  # every column of the training table, in its order
    label: str | None
    features: list[str]
    # The values of each text feature. Every other feature holds numbers.
    categories: dict[str, list[str]] = field(default_factory=dict)
    # The format of each feature that is a date or a time, and is read as seconds.
    times: dict[str, str] = field(default_factory=dict)
    # The unit that each column's numbers were written with, if any.
    units: dict[str, str] = field(default_factory=dict)
    # Features with integers that a double would round.
    long_integers: list[str] = field(default_factory=list)
    # Features that had missing cells.
    gappy: list[str] = field(default_factory=list)
    # The reason for each column that is neither a feature nor the label.
    left_out: dict[str, str] = field(default_factory=dict)
    # The label and its restatements, which live rows do not have.
    answers: list[str] = field(default_factory=list)
    # The class that an empty label stands for, if any.
    blank_class: str | None = None
    decimal: str | None = None
    missing: list[str] = field(default_factory=list)

    def type_of(self, feature: str) -> str:
        return "text" if feature in self.categories else "time" if feature in self.times else "number"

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
        texts = {*self.categories, *self.times, *self.units, *self.long_integers}
        return Expected(
            orders=list(orders.values()),
            numbers=[name for name in self.features if name not in texts],
            texts=[name for name in self.features if name in texts],
            spelling=Spelling(self.decimal, tuple(self.missing)),
            verbatim=verbatim,
        )
