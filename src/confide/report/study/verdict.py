"""Which model won, how good it is, what to distrust, and how to get the same again."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

from confide.report import terminal
from confide.report.page import Blocks, Callout, Code, Folded, Stat, Stats
from confide.report.tables import Column, Table

Summary = Mapping[str, Any]


def metric_name(summary: Summary) -> str:
    return summary["metric"].upper() if summary["metric"] in ("mcc", "f1") else summary["metric"]


def verdict(summary: Summary) -> Blocks:
    winner, test, unseen = summary["winner"], summary["test"], summary["test"]["unseen"]
    parts = (
        f" It combines {_listed([m['name'] for m in winner['members']])}."
        if len(winner["members"]) > 1
        else ""
    )
    if unseen is None or unseen["one_class"]:
        novel = Stat("MCC on unseen rows", "–", "too few test rows are new")
    else:
        novel = Stat(
            "MCC on unseen rows",
            _score(unseen["mcc"]),
            f"{unseen['rows']:,} rows that repeat no training row",
        )
    baseline = (
        f"always answering “{test['majority']['class']}” scores {_percent(test['majority']['accuracy'])}"
    )
    stats = [
        Stat("Test MCC", _score(test["mcc"]), f"95% interval {_interval(test)}"),
        novel,
        Stat("Accuracy", _percent(test["accuracy"]), baseline),
        Stat(
            "Mean recall",
            _percent(test["recall"]),
            f"precision {_percent(test['precision'])}, F1 {_percent(test['f1'])}",
        ),
    ]
    warnings = [_callout(finding) for finding in summary["findings"] if finding["warning"]]
    checked = (
        "No sign of flattering repeats, drift, neglected classes or a column that gives the answer away."
    )
    if any(finding["kind"] == "leak_unchecked" for finding in summary["findings"]):
        checked = "No sign of flattering repeats, drift or neglected classes."
    return [
        Callout(
            winner["name"],
            f"Chosen by its {metric_name(summary)} of {_score(winner['score'])} on validation folds, then "
            f"scored once on {test['rows']:,} test rows ({summary['data']['split']}).{parts}",
            tone="lead",
        ),
        Stats(stats),
        *(warnings or [Callout("The checks found nothing to distrust", checked, "good")]),
    ]


def feedback(summary: Summary) -> Blocks:
    blocks: list[Any] = [_callout(finding) for finding in summary["findings"] if not finding["warning"]]
    if summary["remedies"]:
        columns: list[Any] = [Column("Round", "d"), "Model", Column("Cause", optional=True), "Remedy"]
        columns += [Column("Before", ".4f"), Column("After", ".4f"), "Outcome"]
        keys = ("round", "model", "cause", "action", "before", "after", "outcome")
        caption = (
            f"Remedies tried for the target of {summary['settings']['target']}, on validation rows only."
        )
        blocks.append(Table(columns, ([each[key] for key in keys] for each in summary["remedies"]), caption))
    return blocks


def settings(summary: Summary) -> Blocks:
    machine, given = summary["machine"], summary["settings"]
    members = ([member["name"], member["setting"], member["rows"]] for member in summary["winner"]["members"])
    grids = (
        [race["model"], "; ".join(f"{k}: {v}" for k, v in race["grid"].items()) or None]
        for race in summary["tuning"]
    )
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return [
        Code(summary["command"]),
        Table(["The winner's models", "Parameters", Column("Refitted on rows", ",d")], members),
        f"It took {summary['seconds']:,.0f} s with {machine['workers']} worker(s)"
        f"{' and a GPU for XGBoost' * machine['gpu']}, on {versions}.",
        Folded("All settings", [Table(["Setting", "Value"], given.items())]),
        Folded("The grids", [Table(["Model", "Grid"], grids)]),
    ]


def study_text(summary: Summary) -> str:
    """The verdict and the leaders, for a terminal."""
    test, unseen, majority = summary["test"], summary["test"]["unseen"], summary["test"]["majority"]
    baseline = f"always {str(majority['class'])!r}: {_percent(majority['accuracy'])}"
    lines = [
        f"Winner       {summary['winner']['name']}",
        f"Test MCC     {_score(test['mcc'])}  (95% interval {_interval(test)}; {test['rows']:,} rows)",
        f"Accuracy     {_percent(test['accuracy'])}  ({baseline})",
    ]
    if unseen and not unseen["one_class"]:
        lines.append(
            f"Unseen rows  MCC {_score(unseen['mcc'])}  ({unseen['rows']:,} rows that repeat no training row)"
        )
    leaders = ([entry["family"], entry["name"], entry["score"]] for entry in summary["families"])
    parts = [
        "\n".join(lines),
        terminal.table(["family", "its best", f"validation {metric_name(summary)}"], leaders),
    ]
    if summary["per_class"]:
        rows = (
            [
                str(each["class"]),
                *(
                    [each["failure"], None]
                    if each["failure"]
                    else [each["winner"]["name"], each["test"]["mcc"]]
                ),
            ]
            for each in summary["per_class"]
        )
        parts.append(terminal.table(["class", "winner against the rest", "test MCC"], rows))
    said = [f"Distrust: {f['title']}. {f['text']} {f['advice']}" for f in summary["findings"] if f["warning"]]
    said += [f"Not finished: {each['name']}: {each['reason']}" for each in summary["failures"][:10]]
    parts += [
        "\n".join(textwrap.fill(terminal.printable(line), 100, subsequent_indent="  ") for line in said)
    ]
    return "\n\n".join(filter(None, parts))


def _callout(finding: Mapping[str, Any]) -> Callout:
    tag = f"{finding['engine']} engine"
    return Callout(
        finding["title"], finding["text"], "warning" if finding["warning"] else "note", tag, finding["advice"]
    )


def _interval(test: Mapping[str, Any]) -> str:
    return " to ".join(map(_score, test["mcc_interval"]))


def _score(value: float) -> str:
    """Three decimals, or more where those would round an imperfect score up to a perfect one."""
    return f"{value:.{_decimals(value)}f}"


def _percent(value: float) -> str:
    return f"{value:.{_decimals(value) - 2}%}"


def _decimals(value: float) -> int:
    return 3 if 1 - value < 1e-9 else max(3, math.ceil(-math.log10(1 - value) - 0.25))


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"
