"""Score files and streams block by block, in flat memory: what `confide predict` does."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from confide.models.cluster import cluster_executor
from confide.models.table_model import TableModel
from confide.support.errors import ConfideError
from confide.support.progress import report
from confide.tables.columns import Spelling, as_strings
from confide.tables.conforming import Conformer, Findings, InputCheck
from confide.tables.dataset import Columns
from confide.tables.formats.source import Batch, Job, ReadOptions, Source, text_table
from confide.tables.labels import find_class
from confide.tables.names import find_columns
from confide.tables.pipeline import in_order
from confide.tables.reading import Data, is_in_memory, list_paths, open_sources
from confide.tables.writing import RowWriter, encode_rows, output_format, refuse_overwrite

_DRIFT_ROWS_PER_BLOCK = 2000


@dataclass
class PredictionSummary:
    """How a run of `predict_file` went."""

    rows: int = 0
    predictions: Counter[str] = field(default_factory=Counter)  # rows by answer
    alarms: int | None = None  # None where no class is known to be normal
    bad_lines: int = 0  # lines of a stream that were reported as malformed
    drifted: dict[str, float] = field(default_factory=dict)  # columns, with their share of rows out of place
    interrupted: bool = False  # whether Ctrl-C ended a stream

    def add(self, block: "_ScoredBlock") -> None:
        self.rows += block.findings.rows
        self.predictions += block.predictions
        self.alarms = None if self.alarms is None else self.alarms + block.alarms


def predict_file(
    model: TableModel,
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    format: str | None = None,
    passthrough: Columns = (),
    explain: bool = False,
    alarms_only: bool = False,
    false_alarm_rate: float | None = None,
    normal: Any = None,
    scheduler: Any = None,
    **reading: Any,
) -> PredictionSummary:
    """Write an answer for each row of `data`, in order, to `out` or to standard output.

    `data` is a file, several, a DataFrame, or "-" for standard input. A malformed line is an error in a
    file; in a stream it is logged and gets an empty answer. `passthrough` copies columns of the input.
    `alarms_only` keeps the rows whose answer is not `normal`, and numbers them. `scheduler` is the
    address or client of a Dask cluster to score on. `reading` takes the options of `read_table`.
    """
    if not is_in_memory(data):
        data = list_paths(data)
        refuse_overwrite(out, data)
    if false_alarm_rate is not None:
        model = model.with_false_alarm_rate(false_alarm_rate)
    if explain:
        model.require_budget("--explain")
    normal = normal_class(model, normal)
    if alarms_only and normal is None:
        raise ConfideError("--alarms-only needs to know the normal class. Name it with --normal.")
    passed = (passthrough,) if isinstance(passthrough, str | int) else tuple(passthrough)
    scorer = _Scorer(model, output_format(out, format), passed, explain, alarms_only, normal)
    sources = open_sources(data, ReadOptions(**reading), model.schema.expected(passed))
    summary = PredictionSummary(alarms=None if normal is None else 0)
    drift = model.estimator.drift_monitor() if model.has_budget else None
    workers = nullcontext() if scheduler is None else cluster_executor(scheduler, scorer)
    with RowWriter(out, scorer.format) as writer, workers as executor:
        position = 0
        for source in sources:
            check = InputCheck(model.schema, source)
            try:
                for block in _scored(source, scorer, executor):
                    check.add(block.findings)
                    summary.add(block)
                    writer.write(block.names, block.encoded(position, scorer.format), live=source.live)
                    position += block.findings.rows + len(block.findings.faults)
                    if drift and len(block.sample):
                        drift.update(block.sample)
                    if out is not None and not source.live:
                        report("Scoring rows", summary.rows, None)
            except KeyboardInterrupt:
                # Ctrl-C is how `tail -f` ends; what was answered so far is kept.
                if not source.live:
                    raise
                summary.interrupted = True
            check.finish()
            summary.bad_lines += check.bad_lines
        if position == 0:
            if not sources[-1].live:
                raise ConfideError(f"{sources[-1].name} has no rows of data.")
            if not writer.started:
                block = scorer.nothing()
                writer.write(block.names, block.encoded(0, scorer.format))
    report("Scoring rows", summary.rows, summary.rows)
    summary.drifted = dict(drift.drifted()) if drift and summary.rows else {}
    return summary


def normal_class(model: TableModel, normal: Any) -> Any:
    """The answer that is not an alarm: the one that the user names, or else the model's own."""
    if normal is None or model.schema.label is None:
        return model.normal_class
    named = find_class(normal, model.classes_.tolist())
    if model.has_budget and named != model.normal_class:
        raise ConfideError(f"This model's normal class is {model.normal_class!r}. Fit again to change it.")
    return named


@dataclass
class _ScoredBlock:
    names: list[str]
    rows: pa.Table | bytes
    alarm_rows: np.ndarray | None  # with alarms only, where each of `rows` was in the block
    findings: Findings
    predictions: Counter[str]
    alarms: int
    sample: pd.DataFrame

    def encoded(self, position: int, format: str) -> pa.Table | bytes:
        """The output, now that it is known how many rows came before."""
        if self.alarm_rows is None or isinstance(self.rows, bytes):
            return self.rows
        return encode_rows(self.rows.add_column(0, "row", pa.array(position + 1 + self.alarm_rows)), format)


def _scored(source: Source, scorer: "_Scorer", executor: Any) -> Iterator[_ScoredBlock]:
    jobs = (partial(scorer, job) for job in source.jobs)
    with closing(in_order(jobs, executor, ahead=getattr(executor, "jobs_in_flight", None))) as blocks:
        yield from blocks


class _Scorer:
    """Takes one block from its bytes to the bytes of its answers, on whichever thread or worker it runs."""

    def __init__(
        self,
        model: TableModel,
        format: str,
        passed: tuple[str | int, ...],
        explain: bool,
        alarms_only: bool,
        normal: Any,
    ) -> None:
        self.format = format
        self._model, self._conform = _on_one_thread(model), Conformer(model.schema)
        self._passed, self._explain, self._alarms_only, self._normal = passed, explain, alarms_only, normal

    def __call__(self, job: Job) -> _ScoredBlock:
        batch = job()
        X, findings = self._conform(batch)
        answers = self._model.answer(X, explain=self._explain)
        codes, classes = pd.factorize(answers.pop("prediction"))
        alarm = answers.pop("alarm", None)
        if alarm is None and self._normal is not None:
            alarm = np.array([name != self._normal for name in classes.tolist()], bool)[codes]
        columns = {"prediction": self._prediction_column(codes, classes)}
        columns |= {name: self._column(values) for name, values in answers.items()}
        table = pa.table(self._passed_columns(batch, {*columns, "row"}) | columns)
        counts = Counter(dict(zip(map(str, classes.tolist()), np.bincount(codes).tolist(), strict=True)))
        places = _places(batch)
        alarm_rows = None
        if self._alarms_only:
            table, alarm_rows = table.filter(alarm), places[alarm]
        elif batch.faults:
            rows = np.full(len(places) + len(batch.faults), -1)
            rows[places] = np.arange(len(places))
            table = table.take(pa.array(rows, mask=rows < 0))
        return _ScoredBlock(
            names=["row"] * self._alarms_only + table.column_names,
            rows=table if self._alarms_only else encode_rows(table, self.format),
            alarm_rows=alarm_rows,
            findings=findings,
            predictions=counts,
            alarms=0 if alarm is None else int(alarm.sum()),
            sample=X.iloc[:: 1 + len(X) // _DRIFT_ROWS_PER_BLOCK]
            if self._model.has_budget
            else pd.DataFrame(),
        )

    def nothing(self) -> _ScoredBlock:
        """The answer to an empty stream: a header."""
        return self(partial(Batch, text_table(self._model.schema.columns, []), [], Spelling()))

    def _prediction_column(self, codes: np.ndarray, classes: np.ndarray) -> pa.Array:
        # Beside "unknown" or "abstain", classes that are numbers must be text, in every block alike.
        estimator = self._model.estimator
        has_extra_answer = hasattr(estimator, "unknown_label_") or hasattr(estimator, "abstain_label_")
        if has_extra_answer or classes.dtype.kind not in "biuf":
            names = pa.array([str(name) for name in classes.tolist()], pa.string())
            return (
                names.take(codes)
                if self.format == "parquet"
                else pa.DictionaryArray.from_arrays(codes, names)
            )
        return pa.array(classes[codes])

    def _column(self, values: np.ndarray) -> pa.Array:
        if values.dtype == object:
            return pa.array(values, pa.string())
        # Seven digits say all that a score can, and take half the time to write.
        return pa.array(values.astype(np.float64 if self.format == "parquet" else np.float32))

    def _passed_columns(self, batch: Batch, taken: set[str]) -> dict[str, Any]:
        if not self._passed:
            return {}
        cells = dict(zip(batch.cells.column_names, batch.cells.columns, strict=True))
        if not batch.sparse:
            columns = {name: cells[name] for name in find_columns(self._passed, batch.names)}
        else:
            # JSON leaves out keys that have no value, and its types may differ from block to block.
            known = list(dict.fromkeys([*self._model.schema.columns, *batch.names]))
            names = known if "*" in self._passed else find_columns(self._passed, known)
            absent = pa.nulls(batch.cells.num_rows, pa.string())
            columns = {name: as_strings(cells.get(name, absent)) for name in names}
        return {f"input_{name}" if name in taken else name: column for name, column in columns.items()}


def _on_one_thread(model: TableModel) -> TableModel:
    """Blocks already run on every core, so threads within a block would only contend."""
    if not hasattr(model.estimator, "n_jobs"):
        return model
    return model.with_params(n_jobs=1)


def _places(batch: Batch) -> np.ndarray:
    """Where each row stands among the block's rows and malformed lines."""
    places = np.arange(batch.cells.num_rows)
    return (
        places + np.searchsorted([fault.line for fault in batch.faults], batch.lines)
        if batch.faults
        else places
    )
