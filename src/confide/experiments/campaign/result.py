"""What a campaign found, as frames and as files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confide.experiments.campaign.answers import answers
from confide.experiments.campaign.design import Design, Fit
from confide.experiments.campaign.problems import Problem, Source
from confide.experiments.campaign.scoring import CONTENDER, PROBLEM, ScoredProblem
from confide.experiments.runner import Outcome
from confide.report.campaign.findings import Findings
from confide.report.campaign.page import campaign_page
from confide.report.campaign.tables import campaign_tables
from confide.report.latex import latex
from confide.report.tables import Table
from confide.support.errors import ConfideError
from confide.support.files import atomic_write
from confide.tables.writing import write_csv


class Finished(NamedTuple):
    """How each fit on one problem ended."""

    table: str
    seed: int
    left_out: int | None
    outcomes: list[tuple[Fit, Outcome]]


@dataclass(repr=False)
class CampaignResult(Findings):
    """A campaign's findings. It shows its report in a notebook."""

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The answers as they are printed; each has `markdown()`, and `latex(name)` gives its LaTeX."""
        return campaign_tables(self)

    def markdown(self, name: str = "gain_mcc") -> str:
        """One of `tables` in Markdown; by default the paper's Table III."""
        return self._table(name).markdown()

    def latex(self, name: str = "gain_mcc") -> str:
        """One of `tables` in LaTeX, for the booktabs package."""
        return latex(self._table(name))

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write results.csv, report.html, and each table as tables/NAME.md and tables/NAME.tex."""
        tables = Path(folder, "tables")
        tables.mkdir(parents=True, exist_ok=True)
        write_csv(self.results, Path(folder, "results.csv"))
        for name in self.answers:
            for suffix, form in ((".md", self.markdown), (".tex", self.latex)):
                path = tables / f"{name}{suffix}"
                if name in self.tables:
                    with atomic_write(path) as file:
                        file.write(form(name).encode(errors="replace"))
                else:  # an earlier run's answer must not pass for this one's
                    path.unlink(missing_ok=True)
        campaign_page(self, self.tables).write(Path(folder, "report.html"))

    def _table(self, name: str) -> Table:
        if name not in self.tables:
            raise ConfideError(f"This campaign has no table {name!r}. It has {', '.join(self.tables)}.")
        return self.tables[name]

    def _repr_html_(self) -> str:
        return campaign_page(self, self.tables)._repr_html_()

    def __repr__(self) -> str:
        return f"<CampaignResult: {len(self.data)} tables, {len(self.results):,} results>"


def collect(
    design: Design, sources: Mapping[str, Source], finished: list[Finished], seeds: list[int]
) -> CampaignResult:
    rows, failures = [], []
    comparisons: list[dict[str, Any]] = []
    data: dict[str, dict[str, Any]] = {}
    for table, seed, left_out, outcomes in finished:
        source = sources[table]
        problem = source.problem(seed, left_out)
        data.setdefault(table, _describe(table, problem))
        place = (table, seed, "" if left_out is None else source.classes[left_out])
        failures += [(*place, fit.base, fit.method, o.status, o.reason) for fit, o in outcomes if not o.ok]
        if done := [(fit, outcome) for fit, outcome in outcomes if outcome.ok]:
            scored = ScoredProblem(table, problem, done)
            rows.append(scored.rows)
            comparisons += scored.comparisons() if left_out is None else []
    if not rows:
        raise ConfideError(f"No trial finished. The first one's reason: {failures[0][-1].rstrip('.')}.")
    results, compared = pd.concat(rows, ignore_index=True), pd.DataFrame(comparisons)
    distinct = {id(outcome): outcome for problem in finished for _, outcome in problem.outcomes}
    return CampaignResult(
        results=results,
        answers=answers(results, compared),
        comparisons=compared,
        failures=pd.DataFrame(failures, columns=[*PROBLEM, *CONTENDER, "status", "reason"]),
        data=pd.DataFrame(data.values()),
        grids={base: design.grid_of(base) for base in design.bases},
        full=design.full,
        seeds=seeds,
        trials=len(distinct),
        cpu_seconds=sum(outcome.cpu_seconds for outcome in distinct.values()),
    )


def _describe(table: str, problem: Problem) -> dict[str, Any]:
    source = problem.source
    attack_share = float(np.mean(problem.is_attack))
    return {
        "table": table,
        "rows": len(source.y),
        "features": source.X.shape[1],
        "normal": source.classes[source.normal],
        "attack_classes": len(source.classes) - 1,
        "attack_share": attack_share,
        "majority_accuracy": max(attack_share, 1 - attack_share),
        "repeats": 1 - float(problem.is_new().mean()),
    }
