"""Read new rows as training read its own: columns by name, and types from the schema."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import NamedTuple, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confide.support.errors import ConfideError, name_some
from confide.support.progress import logger
from confide.tables.cells import AmbiguousNumberError, parse_number, text_key
from confide.tables.columns import (
    Column,
    Numbers,
    Spelling,
    read_numbers,
    read_text,
    read_times,
    recode,
    whole,
)
from confide.tables.formats.source import Batch, Fault, Job, ReadOptions, Source
from confide.tables.names import find_column, match_names
from confide.tables.pipeline import in_order
from confide.tables.precision import EXACT_INTEGERS
from confide.tables.reading import Data, is_in_memory, open_sources, tell_of_skipped
from confide.tables.schema import Schema
from confide.tables.units import without_unit

Result = TypeVar("Result")


class Stray(NamedTuple):
    """A word in a column of numbers, which is read as missing, or a JSON key that training never lacked."""

    line: int
    column: str
    word: str | None

    @property
    def problem(self) -> str:
        return f"{self.column!r} " + (
            "has no value." if self.word is None else f"holds {self.word!r}, not a number."
        )


@dataclass
class Findings:
    """What was amiss in one batch."""

    rows: int
    faults: list[Fault]
    strays: list[Stray]
    skipped: dict[str, int]
    absent: list[str]  # features of which a batch of JSON has no key


class Conformer:
    """Turns batches of cells into the feature frame of one schema. Safe to share between threads."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._gappy, self._long = set(schema.gappy), set(schema.long_integers)
        self._vocabularies = {name: _Vocabulary(values) for name, values in schema.categories.items()}

    def __call__(self, batch: Batch) -> tuple[pd.DataFrame, Findings]:
        schema, cells = self.schema, batch.cells
        matches = match_names(schema.columns, batch.names)
        absent = [name for name in schema.features if name not in matches]
        if absent and not batch.sparse:
            raise missing_columns(absent)
        spelling = batch.spelling.also_missing(schema.missing)
        present = dict(zip(cells.column_names, cells.columns, strict=True))
        features, strays = [], []
        for name in schema.features:
            column = present[matches[name]] if name in matches else pa.nulls(cells.num_rows)
            if batch.sparse and column.null_count and name not in self._gappy:
                rows = pc.indices_nonzero(pc.is_null(whole(column))).to_pylist()
                strays += [Stray(batch.lines[row], name, None) for row in rows]
            if name in self._vocabularies:
                features.append(self._vocabularies[name].read(column, spelling))
                continue
            numbers = self._read_numbers(name, column, spelling)
            stays = numbers.values.type == pa.float64() or (
                name in self._long and numbers.values.type in EXACT_INTEGERS
            )
            features.append(numbers.values if stays else numbers.values.cast(pa.float64(), safe=False))
            if numbers.words:
                words = zip(numbers.word_rows, column.take(numbers.word_rows).to_pylist(), strict=True)
                strays += [Stray(batch.lines[row], name, str(word).strip()[:80]) for row, word in words]
        is_narrow = len(features) < len(batch.lines) // 20  # then sharing each column beats copying them all
        X = pa.table(features, names=schema.features).to_pandas(
            use_threads=False, split_blocks=is_narrow, types_mapper=EXACT_INTEGERS.get if self._long else None
        )
        return X, Findings(
            len(X), batch.faults, sorted(strays, key=lambda stray: stray.line), batch.skipped, absent
        )

    def labels(self, batch: Batch, label: str | int) -> list[str | None]:
        """Each row's class, as the file spells it."""
        schema, name = self.schema, find_column(label, batch.names)
        truth = read_text(batch.cells[name], batch.spelling.also_missing(schema.missing)).dictionary_decode()
        if schema.blank_class and match_names([str(schema.label)], [name]):
            truth = truth.fill_null(schema.blank_class)
        return truth.to_pylist()

    def each_batch(
        self,
        work: Callable[[pd.DataFrame, Batch], Result],
        data: Data,
        options: ReadOptions,
        verbatim: tuple[str | int, ...] = (),
    ) -> Iterator[Result]:
        """Do `work` on each batch of `data` that has rows. A malformed line is an error."""

        def do(job: Job) -> tuple[list[Result], Findings]:
            X, findings = self(batch := job())
            return [work(X, batch)] if len(X) else [], findings

        for source in open_sources(data, options, self.schema.expected(verbatim)):
            check = InputCheck(self.schema, source, lenient=False)
            jobs = (partial(do, job) for job in source.jobs)
            # Threads would cost a few rows in memory more than their answers do.
            for results, findings in map(call, jobs) if is_in_memory(data) else in_order(jobs):
                check.add(findings)
                yield from results
            check.finish()

    def _read_numbers(self, name: str, column: Column, spelling: Spelling) -> Numbers:
        if name in self.schema.times:
            return read_times(column, spelling, self.schema.times[name])
        unit = self.schema.units.get(name)
        try:
            return read_numbers(without_unit(column, unit) if unit else column, spelling)
        except AmbiguousNumberError as error:
            raise ConfideError(f"In column {name!r}, {error}") from None


def missing_columns(names: list[str]) -> ConfideError:
    return ConfideError(
        f"The data lacks {len(names):,} column(s) that the model was trained on: {name_some(names)}. "
        "Add them, or fit again with --drop."
    )


class InputCheck:
    """Judges one source's findings, in order. In a stream, a lenient check reports a bad line and goes on."""

    def __init__(self, schema: Schema, source: Source, *, lenient: bool = True) -> None:
        self.bad_lines = 0
        self._schema, self._source, self._lenient = schema, source, lenient
        self._skipped: Counter[str] = Counter()
        self._stray_counts: Counter[str] = Counter()
        self._first_strays: dict[str, Stray] = {}
        self._never_seen: set[str] | None = None

    def add(self, findings: Findings) -> None:
        self._skipped.update(findings.skipped)
        if findings.rows:
            self._check_absent(findings.absent)
        if self._lenient and self._source.live:
            firsts = {stray.line: Fault(stray.line, stray.problem) for stray in reversed(findings.strays)}
            for fault in sorted([*findings.faults, *firsts.values()]):
                logger.error(self._source.describe(fault))
                self.bad_lines += 1
            return
        self._source.refuse(findings.faults)
        counts = Counter(stray.column for stray in findings.strays)
        for stray in findings.strays:
            self._first_strays.setdefault(stray.column, stray)
            # Mostly words: another column under the same name, not a few bad cells.
            if stray.word and counts[stray.column] > max(1, findings.rows // 2):
                is_time = stray.column in self._schema.times
                held, wanted = ("times", "times spelled as then") if is_time else ("numbers", "plain numbers")
                raise ConfideError(
                    f"Column {stray.column!r} held {held} in training, but in {self._source.name} it holds "
                    f"text such as {stray.word!r}. Give {wanted}, or use --missing if that means none."
                )
        self._stray_counts += counts

    def _check_absent(self, absent: list[str]) -> None:
        if self._never_seen is not None:
            self._never_seen.intersection_update(absent)
            return
        # JSON leaves out a key that has no value, which can excuse only a column that had gaps in training.
        self._never_seen = set(absent)
        gappy = set(self._schema.gappy)
        if required := [name for name in absent if name not in gappy]:
            raise missing_columns(required)

    def finish(self) -> None:
        source = self._source
        tell_of_skipped(source, self._skipped)
        for column, stray in self._first_strays.items():
            logger.warning(
                f"{source.describe(Fault(stray.line, stray.problem))} "
                f"{self._stray_counts[column]:,} such cell(s) were read as missing."
            )
        if self._never_seen:
            logger.warning(
                f"No row of {source.name} has {name_some(sorted(self._never_seen))}: read as missing."
            )


class _Vocabulary:
    """A text feature's training values, found again when they are re-cased or saved as numbers."""

    def __init__(self, values: list[str]) -> None:
        self._known = set(values)
        self._values = values
        self._by_key: dict[object, str] | None = None

    def read(self, column: Column, spelling: Spelling) -> pa.DictionaryArray:
        text = read_text(column, spelling)
        values = text.dictionary.to_pylist()
        if self._known.issuperset(values):
            return text
        if self._by_key is None:
            by_key = {_key(value): value for value in self._values}
            # Where training told "S" from "s", case is part of the value.
            self._by_key = by_key if len(by_key) == len(self._known) else {}
        by_key = self._by_key
        respelled = [value if value in self._known else by_key.get(_key(value), value) for value in values]
        return recode(text.indices, pa.array(respelled, pa.string()))


def _key(text: str) -> object:
    number = parse_number(text) if text[:1].isdigit() else None
    return text_key(text) if number is None else number
