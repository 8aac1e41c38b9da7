"""The winner on the test rows: its mistakes, each class, its curves and the features that it relies on."""

from typing import Any

from confide.report import plots
from confide.report.page import Beside, Blocks, Folded, Matrix
from confide.report.study.verdict import Summary
from confide.report.tables import Column, Table

_MOST_IN_MATRIX = 30
_MOST_LISTED = 15


def confusion(summary: Summary) -> Blocks:
    names, counts = [str(name) for name in summary["data"]["classes"]], summary["test"]["confusion"]
    if len(names) <= _MOST_IN_MATRIX:
        return [Matrix(names, counts, "Test rows, shaded by their share of the true class.")]
    mistakes: list[list[Any]] = [
        [names[true], names[predicted], count]
        for true, row in enumerate(counts)
        for predicted, count in enumerate(row)
        if count and true != predicted
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    caption = f"The most frequent mistakes. results.json has the whole matrix of {len(names)} classes."
    return [
        Table(["True class", "Predicted", Column("Test rows", ",d")], mistakes[:_MOST_IN_MATRIX], caption)
    ]


def classes(summary: Summary) -> Blocks:
    columns = [
        Column("Class"),
        Column("Test rows", ",d"),
        Column("Precision", ".3f"),
        Column("Recall", ".3f", bar=1),
    ]
    columns += [Column(title, ".3f", optional=True) for title in ("F1", "MCC", "Accuracy")]
    keys = ("precision", "recall", "f1", "mcc", "accuracy")
    rows = (
        [str(each["class"]), each["rows"], *(each[key] if each["rows"] else None for key in keys)]
        for each in summary["test"]["classes"]
    )
    return [Table(columns, rows, "The winner on the test rows, each class against the rest.")]


def per_class(summary: Summary) -> Blocks:
    if not summary["per_class"]:
        return []
    columns = [
        Column("Class"),
        Column("Winner"),
        Column("MCC", ".3f"),
        Column("95% interval", "s", optional=True),
    ]
    columns += [
        Column(title, ".3f", optional=True) for title in ("Accuracy", "Baseline", "Precision", "Recall")
    ]
    rows: list[list[Any]] = []
    details = []
    for each in summary["per_class"]:
        name = str(each["class"])
        if each["failure"]:
            rows.append([name, each["failure"], *[None] * 6])
            continue
        test, own = each["test"], each["test"]["classes"][1]
        scores = [test["mcc"], "{:.2f} to {:.2f}".format(*test["mcc_interval"]), test["accuracy"]]
        scores += [test["majority"]["accuracy"], own["precision"], own["recall"]]
        rows.append([name, each["winner"]["name"], *(scores if own["rows"] else [None] * 6)])
        doubts = "; ".join(finding["title"] for finding in each["findings"] if finding["warning"])
        details.append([name, ", ".join(each["stacked"]) or None, doubts or None, each["file"]])
    caption = (
        "A study for each class, on the same split. The baseline is the accuracy of always giving one answer."
    )
    titles: list[Any] = ["Class", "Stacked", "Distrust", Column("Model file", optional=True)]
    return [
        Table(columns, rows, caption),
        Folded("Each class's family winners and warnings", [Table(titles, details)]),
    ]


def curves(summary: Summary) -> Blocks:
    test, calibration = summary["test"], summary["test"]["calibration"]
    series = {
        f"{curve['class']} ({curve['average_precision']:.3f})": (curve["recall"], curve["precision"])
        for curve in test["precision_recall"]
    }
    hardest = (
        "The hardest classes"
        if 1 < len(series) < sum(bool(c["rows"]) for c in test["classes"])
        else "Each class"
    )
    caption = f"{hardest} against the rest as the threshold moves, with its average precision."
    subject = "each class" if calibration["class"] is None else f"“{calibration['class']}”"
    reliability = plots.lines(
        {f"Probability of {subject}": (calibration["predicted"], calibration["observed"])},
        "Predicted probability",
        "Share of rows that were that class",
        "Calibration. On the diagonal, a probability can be taken at its word.",
        diagonal=True,
    )
    return [Beside([plots.lines(series, "Recall", "Precision", caption, steps=True), reliability])]


def features(summary: Summary) -> Blocks:
    leading = list(summary["importances"].items())[:_MOST_LISTED]
    blocks: list[Any] = ["There was no time to measure the features' importance."]
    if leading:
        caption = (
            "How far the probability of the true class falls when a column is shuffled among test rows. "
            "Columns that can stand in for each other all score low."
        )
        blocks = [
            Table(["Column", Column("Importance", "z.3f", bar=max(leading[0][1], 1e-3))], leading, caption)
        ]
    if left_out := list(summary["data"]["left_out"].items()):
        caption = f"results.json lists all {len(left_out):,}." if len(left_out) > 50 else ""
        blocks.append(Table(["Left out", "Reason"], left_out[:50], caption))
    return [Beside(blocks)]
