"""How the models compare. Every score here is from validation folds."""

from collections.abc import Sequence
from typing import Any

from confide.report import plots
from confide.report.page import Beside, Blocks, Folded
from confide.report.study.verdict import Summary, metric_name
from confide.report.tables import Column, Table

_LEADERS = 10
_METRICS = {"mcc": "MCC", "accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


def leaderboard(summary: Summary) -> Blocks:
    entries = list(enumerate(summary["leaderboard"], start=1))
    blocks: list[Any] = [
        f"Scores over {summary['settings']['folds']} validation folds. Precision, recall and F1 are means "
        "over the classes. The best of many is a little lucky, so quote the test score and not this one.",
        _entries(summary, entries[:_LEADERS]),
    ]
    if rest := entries[_LEADERS:]:
        blocks.append(Folded(f"The other {len(rest)} models", [_entries(summary, rest)]))
    if failures := summary["failures"]:
        blocks.append(
            Table(["Did not finish", "Reason"], ([each["name"], each["reason"]] for each in failures))
        )
    return blocks


def _entries(summary: Summary, entries: Sequence[tuple[int, Any]]) -> Table:
    metrics = sorted(_METRICS, key=lambda metric: metric != summary["metric"])
    columns = [Column("#", "d"), Column("Model"), Column(_METRICS[metrics[0]], ".4f", bar=1)]
    columns += [Column(_METRICS[metric], ".4f", optional=True) for metric in metrics[1:]]
    columns += [Column("Rows a fold", ",d", optional=True), Column("Fit, s", ",.2f", optional=True)]
    rows = (
        [
            rank,
            _name(entry),
            *(entry["validation"][metric] for metric in metrics),
            entry["rows"],
            entry["fit_seconds"],
        ]
        for rank, entry in entries
    )
    winner = [row for row, (_, entry) in enumerate(entries) if entry["name"] == summary["winner"]["name"]]
    return Table(columns, rows, marked=winner)


def _name(entry: Any) -> str:
    return entry["name"] + (f" ({entry['undecided']:.1%} undecided)" if entry["undecided"] else "")


def families(summary: Summary) -> Blocks:
    scores = {
        family: [entry["score"] for entry in entries] for family, entries in _by_family(summary).items()
    }
    rows = ([entry["family"], entry["name"], entry["score"]] for entry in summary["families"])
    caption = "Where no unanimous or majority vote carries, the answer is the most frequent training class."
    if summary["stacked"]:
        caption = f"The stack is a random forest on: {', '.join(summary['stacked'])}. {caption}"
    title = f"Validation {metric_name(summary)}"
    about = "Each dot is a model or a vote. The solid one is its family's best."
    plot = plots.strips(scores, title, about + _off_the_scale(summary))
    return [Beside([plot, Table(["Family", "Its best", Column(metric_name(summary), ".4f")], rows, caption)])]


def tuning(summary: Summary) -> Blocks:
    columns = [Column("Model"), Column("Defaults", ".4f"), Column("Tuned", ".4f"), Column("Gain", "+.4f")]
    columns += [
        Column("Kept", optional=True),
        Column("Tried", "s", optional=True),
        Column("Rows", ",d", optional=True),
    ]
    races = sorted(summary["tuning"], key=lambda race: race["defaults_score"] - race["tuned_score"])
    rows = (
        [
            race["name"],
            *((race["defaults_score"], race["tuned_score"]) if race["tried"] > 1 else (None, None)),
            race["tuned_score"] - race["defaults_score"] if race["tried"] > 1 else None,
            race["setting"],
            f"{race['tried']} of {race['points']}",
            race["compared_on_rows"] if race["tried"] > 1 else None,
        ]
        for race in races
    )
    caption = (
        f"Validation {metric_name(summary)} before bagging. Each pair is from the last round of the race "
        "in which the defaults ran, on the same rows, so compare along a line and not between lines."
    )
    return [Table(columns, rows, caption)]


def score_against_time(summary: Summary) -> Blocks:
    def plot(key: str, factor: float, title: str, caption: str) -> plots.Plot:
        series = {
            family: ([max(e[key], 1e-9) * factor for e in entries], [e["score"] for e in entries])
            for family, entries in _by_family(summary).items()
        }
        ringed = max(summary["winner"][key], 1e-9) * factor, summary["winner"]["score"]
        return plots.scatter(
            series, title, f"Validation {metric_name(summary)}", caption, log_x=True, ringed=ringed
        )

    fit = plot("fit_seconds", 1, "Seconds to fit one fold", "The winner is ringed." + _off_the_scale(summary))
    predict = plot(
        "row_seconds",
        1e6,
        "Microseconds to predict a row",
        "In batches. Votes and the stack count their members.",
    )
    return [Beside([fit, predict])]


def _by_family(summary: Summary) -> dict[str, list[Any]]:
    """The entries to plot, for each family."""
    floor = _floor(summary)
    shown = [entry for entry in summary["leaderboard"] if entry["score"] >= floor]
    return {
        best["family"]: [e for e in shown if e["family"] == best["family"]] for best in summary["families"]
    }


def _floor(summary: Summary) -> float:
    """The lowest score to plot. One hopeless model would squeeze all the others into a line."""
    scores = sorted(entry["score"] for entry in summary["leaderboard"])
    reach = max(4 * (scores[-1] - scores[len(scores) // 4]), 0.02)
    return min(scores[-1] - reach, *(best["score"] for best in summary["families"]))


def _off_the_scale(summary: Summary) -> str:
    floor = _floor(summary)
    count = sum(entry["score"] < floor for entry in summary["leaderboard"])
    return f" Not shown: {count} scoring under {floor:.2f}." if count else ""
