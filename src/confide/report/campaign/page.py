"""A campaign's page: the verdict first, then a section for each of the paper's questions."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version

import pandas as pd

from confide.report.campaign import plots
from confide.report.campaign.findings import Findings
from confide.report.campaign.tables import contender, from_frame, setting, title
from confide.report.page import Beside, Block, Callout, Folded, Page, Section, Stat, Stats
from confide.report.tables import Column, Table
from confide.report.terminal import counted

Blocks = Iterator[Block | str]
Tables = Mapping[str, Table]

_ENSEMBLES = ("ConfBag", "ConfBoost")
_MANY_REPEATS = 0.2
_ON_TEST = "Best on test, as the paper reports it"


def campaign_page(findings: Findings, tables: Tables) -> Page:
    parts = {
        "Verdict": _verdict,
        "RQ1. Do the ensembles beat their bases?": _gains,
        "Are the differences real?": _significance,
        "RQ2. Do they beat Bagging and AdaBoost?": _rivals,
        "RQ3. Which parameters matter?": _parameters,
        "RQ4. What do they cost?": _costs,
        "RQ5. Do they catch attacks never trained on?": _robustness,
        "Rank against training time": _ranks,
        "Diversity": _diversity,
        "Trials that did not finish": _failures,
        "Data and design": _design,
    }
    sections = [
        Section(name, blocks) for name, part in parts.items() if (blocks := list(part(findings, tables)))
    ]
    counts = (
        counted(len(findings.grids), "base"),
        counted(len(findings.data), "table"),
        counted(len(findings.seeds), "seed"),
    )
    subtitle = f"{', '.join(counts)}; {'the full' if findings.full else 'the quick'} design."
    return Page("Confidence ensembles against their bases", subtitle, sections, kicker="confide campaign")


def _verdict(findings: Findings, tables: Tables) -> Blocks:
    answers, stats = findings.answers, []
    for method in _ENSEMBLES if "verdicts" in tables else ():
        ours, theirs = (
            plots.gain_of(answers[name], method).mean() for name in ("gain_mcc", "gain_mcc_best_on_test")
        )
        if pd.notna(ours):
            stats.append(
                Stat(f"MCC gained by {method}", f"{ours:+.3f}", f"{theirs:+.3f} if chosen on test rows")
            )
    if "verdicts" in tables:
        total = answers["verdicts"].query("rule == 'paired'").iloc[-1]
        value = f"{total['better']} / {total['same']} / {total['worse']}"
        stats.append(Stat("Better / same / worse", value, "runs, against the base, at 95%"))
    if "ranks" in tables:
        first = answers["ranks"].iloc[0]
        stats.append(
            Stat("Best mean rank", f"{first['rank']:.1f}", contender(first["base"], first["method"]))
        )
    yield Stats(stats)
    if len(findings.failures):
        text = "A base is compared with its ensembles only on the runs that all of them finished."
        advice = "The same command tries them again."
        yield Callout(
            f"{len(findings.failures):,} of {findings.trials:,} trials did not finish",
            text,
            "warning",
            advice=advice,
        )
    repeating = findings.data[findings.data["repeats"] >= _MANY_REPEATS]
    if len(repeating):
        shares = ", ".join(f"{row.table} ({row.repeats:.0%})" for row in repeating.head(8).itertuples())
        text = f"Many test rows repeat a training row in {shares}. That favours models which memorise."
        yield Callout("Repeated rows", text, advice="RQ1 also gives the scores on the other rows.")


def _gains(findings: Findings, tables: Tables) -> Blocks:
    if "gain_mcc" not in tables:
        return
    honest, flattering = findings.answers["gain_mcc"], findings.answers["gain_mcc_best_on_test"]
    gaining = (f"{(plots.gain_of(honest, method) > 0).sum()} under {method}" for method in _ENSEMBLES)
    yield f"Of {counted(len(honest), 'base')}, the mean MCC is higher for {' and '.join(gaining)}."
    yield tables["gain_mcc"]
    yield Beside([plots.gains(honest, flattering, method) for method in _ENSEMBLES])
    yield from _folded(_ON_TEST, tables, "gain_mcc_best_on_test")
    yield from _folded("By accuracy", tables, "gain_accuracy", "gain_accuracy_best_on_test")
    yield from _folded("By F1", tables, "gain_f1", "gain_f1_best_on_test")
    yield from _folded("On test rows that repeat no training row", tables, "gain_mcc_new_rows")
    if "defaults" in tables:
        yield tables["defaults"]


def _significance(findings: Findings, tables: Tables) -> Blocks:
    if "verdicts" in tables:
        yield Beside(
            [
                plots.verdicts(findings.answers["verdicts"], rule)
                for rule in ("paired", "overlap_best_on_test")
            ]
        )
        yield tables["verdicts"]
        yield Folded("Examples", [Beside([plots.intervals(findings.comparisons)])])


def _rivals(findings: Findings, tables: Tables) -> Blocks:
    if "sizes" in tables:
        sizes = findings.answers["sizes"]
        if sizes["method"].isin(_ENSEMBLES).any():
            yield Beside([plots.sizes(sizes)])
        yield tables["sizes"]
        yield from _folded(_ON_TEST, tables, "sizes_best_on_test")


def _parameters(findings: Findings, tables: Tables) -> Blocks:
    if "parameters" in tables:
        frame = findings.answers["parameters"]
        yield Beside([plots.parameters(frame, method) for method in frame["method"].unique()])
        if not findings.full:
            yield "The quick design varies few of the settings that need training; the full one, all."
        yield from _folded("The figures", tables, "parameters")


def _costs(findings: Findings, tables: Tables) -> Blocks:
    if "costs" in tables:
        frame = findings.answers["costs"]
        yield Beside(
            [
                plots.costs(frame, "fit_seconds", "Fit"),
                plots.costs(frame, "predict_microseconds", "Prediction"),
            ]
        )
        yield from _folded("Times and model sizes", tables, "costs")


def _robustness(findings: Findings, tables: Tables) -> Blocks:
    if "robustness" not in tables:
        yield "No attack was left out. That takes two attack classes or more, one with ten test rows."
        return
    yield "An attack class is taken out of the training and validation rows. Always alarming would score 1."
    yield from _robustness_changes(findings.answers["robustness"])
    yield tables["robustness"]
    yield Beside([plots.robustness(findings.answers["robustness"])])
    yield from _folded("Best rec-unk on test", tables, "robustness_best_on_test")


def _robustness_changes(frame: pd.DataFrame) -> Blocks:
    scores = frame.set_index(["method", "base"])[["rec_unk", "false_alarm_rate"]]
    if {"Base", *_ENSEMBLES} <= set(frame["method"]):
        changes = {method: (scores.loc[method] - scores.loc["Base"]).mean() for method in _ENSEMBLES}
        yield " ".join(
            f"{method} moves rec-unk by {change.rec_unk:+.3f}, and false alarms by "
            f"{100 * change.false_alarm_rate:+.2f} points."
            for method, change in changes.items()
        )


def _ranks(findings: Findings, tables: Tables) -> Blocks:
    if "ranks" in tables:
        yield Beside([plots.ranks(findings.answers["ranks"])])
        yield from _folded("Every contender", tables, "ranks")


def _diversity(findings: Findings, tables: Tables) -> Blocks:
    if "diversity" in tables:
        yield "Learners that err on different rows have a low Q and kappa, and a high disagreement."
        yield from _folded("The measures", tables, "diversity")


def _failures(findings: Findings, tables: Tables) -> Blocks:
    if len(findings.failures):
        groups = findings.failures.groupby(["base", "method", "reason"], sort=False)
        frame = groups.agg(
            trials=("table", "size"), tables=("table", lambda names: ", ".join(names.unique()[:5]))
        )
        columns: dict[str, Column | str] = {"method": "Method", "trials": Column("Trials", ",d")}
        yield from_frame(frame.reset_index(), columns | {"reason": "Reason", "tables": "Tables"}, "")


def _design(findings: Findings, tables: Tables) -> Blocks:
    columns: dict[str, Column | str] = {
        "table": "Table",
        "rows": Column("Rows", ",d"),
        "features": Column("Features", ",d", optional=True),
        "normal": Column("Normal class", optional=True),
        "attack_classes": Column("Attack classes", ",d", optional=True),
        "attack_share": Column("Attacks", ".1%"),
        "majority_accuracy": Column("Majority's accuracy", ".3f"),
        "repeats": Column("Repeats", ".0%"),
    }
    caption = "Always answering with the majority scores an MCC of 0. Repeats: test rows seen in training."
    yield from_frame(findings.data, columns, caption)
    yield (
        "Every class but the normal one is an attack. Each seed splits each table into 50% training, "
        "20% validation and 30% test rows. Detectors train without labels, but labels set their "
        "contamination: the training rows' share of attacks, at most a half."
    )
    bases_of: dict[tuple[str, str], list[str]] = {}
    for base, grid in findings.grids.items():
        for kind, values in grid.items():
            text = "; ".join(
                f"{name} {', '.join(map(setting, given))}" for name, given in values.items() if given
            )
            bases_of.setdefault((kind, text), []).append(title(base))
    yield Table(
        ["Ensemble", "Grid", "Bases"], [(*grid, ", ".join(bases)) for grid, bases in bases_of.items()]
    )
    yield (
        f"{len(findings.results):,} results from {findings.trials:,} trials, which took "
        f"{findings.cpu_seconds:,.0f} s of CPU. Seeds {', '.join(map(str, findings.seeds))}; "
        f"confide {version('confide')}."
    )


def _folded(summary: str, tables: Tables, *names: str) -> Blocks:
    if shown := [tables[name] for name in names if name in tables]:
        yield Folded(summary, shown)
