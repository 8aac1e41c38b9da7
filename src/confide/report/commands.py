"""What `evaluate`, `inspect` and `predict` print."""

from collections.abc import Mapping
from typing import Any

from confide.report.terminal import MOST_ROWS, counted, listing, printable, table

_MOST_CLASSES_IN_A_MATRIX = 30


def render_evaluation(result: Mapping[str, Any]) -> str:
    """What `confide.evaluate` returns, as text."""
    majority = result["majority"]
    facts = {
        "Rows": result["rows"],
        "MCC": _mcc(result),
        **_on_new_rows(result),
        "Accuracy": f"{result['accuracy']:.4f}",
        "Majority baseline": f"{majority['accuracy']:.4f}  (always {str(majority['class'])!r}; MCC 0)",
        "Not in training": ", ".join(map(str, result["unseen_classes"][:20])) or None,
    }
    classes = result["classes"]
    names = [str(item["class"]) for item in classes]
    scores = (
        [name, c["precision"], c["recall"], c["f1"], c["rows"]]
        for name, c in zip(names, classes, strict=True)
    )
    parts = [listing(facts)]
    parts += [_render_alarms(result["alarms"])] if "alarms" in result else []
    parts += [table(["class", "precision", "recall", "F1", "rows"], scores)]
    if len(names) > _MOST_CLASSES_IN_A_MATRIX:
        return "\n\n".join(
            [*parts, f"The confusion matrix of {len(names):,} classes is in the output of --json."]
        )
    # Long names would make the matrix wider than a screen, so its columns are numbered instead.
    numbered = sum(map(len, names)) > 60
    heads = [f"({at})" for at in range(1, len(names) + 1)] if numbered else names
    sides = [f"{head} {name}" for head, name in zip(heads, names, strict=True)] if numbered else names
    matrix = ([side, *counts] for side, counts in zip(sides, result["confusion"], strict=True))
    return "\n\n".join([*parts, "Confusion matrix\n" + table(["true \\ predicted", *heads], matrix)])


def _mcc(scores: Mapping[str, Any]) -> str:
    return "{:.4f}  (95% interval {:.4f} to {:.4f})".format(scores["mcc"], *scores["mcc_interval"])


def _on_new_rows(result: Mapping[str, Any]) -> dict[str, str | None]:
    new = result.get("new_rows", result)
    if not (repeats := result["rows"] - new["rows"]):
        return {}
    share = repeats / result["rows"]
    return {
        "Seen in training": f"{counted(repeats, 'row')} ({share:.1%}), which flatter the other figures",
        "MCC on new rows": _mcc(new) if new["rows"] else "there are none",
    }


def _render_alarms(alarms: Mapping[str, Any]) -> str:
    def share(value: float | None, rows: int, note: str = "") -> str:
        return "no such rows" if value is None else f"{value:.2%} of {rows:,} rows{note}"

    budget = "" if alarms["budget"] is None else f"  (budget {100 * alarms['budget']:g}%)"
    return listing(
        {
            "False alarms": share(alarms["false_alarm_rate"], alarms["normal_rows"], budget),
            "Recall of known classes": share(alarms["known_recall"], alarms["known_rows"]),
            "Recall of unseen classes": share(alarms["unseen_recall"], alarms["unseen_rows"]),
        }
    )


def render_inspection(facts: Mapping[str, Any]) -> str:
    """What `confide.inspect` returns, as text."""
    return _render_data(facts) if facts["kind"] == "data" else _render_model(facts)


def _render_data(profile: Mapping[str, Any]) -> str:
    def of_rows(count: int | None) -> str | None:
        return None if count is None else f"{count:,} ({count / profile['rows']:.1%})"

    columns = profile["columns"]
    facts = {
        "Rows": profile["rows"],
        "Columns": len(columns),
        "Label": profile["label"] or "none (--label names one)",
        "Missing cells": profile["missing_cells"],
        "Repeated rows": of_rows(profile["repeated_rows"]),
        "Rows with conflicting labels": of_rows(profile.get("conflicting_rows")),
    }
    if len(columns) > MOST_ROWS:
        columns = sorted(columns, key=lambda column: column["role"] == "feature")
    rows = (
        [c["position"], c["name"], c["type"], c["missing"], c["distinct"], c["role"] + _because(c["reason"])]
        for c in columns
    )
    parts = [listing(facts), table(["#", "column", "type", "missing", "distinct", "role"], rows)]
    if profile.get("classes"):
        parts.append(table(["class", "rows"], profile["classes"].items()))
    return "\n\n".join(parts)


def _because(reason: str | None) -> str:
    return f": {reason}" if reason else ""


def _render_model(model: Mapping[str, Any]) -> str:
    holders = ", ".join(name.rpartition(".")[2] for name in model["training_rows_in"])
    settings = [f"{name}={value}" for name, value in model.get("parameters", {}).items() if value is not None]
    versions = ", ".join(f"{library} {version}" for library, version in model["saved_with"].items())
    facts = {
        "Model": model.get("description", model["model_type"]),
        "Parameters": ", ".join(settings) or None,
        "Classes": ", ".join(map(str, model.get("classes", [])[:MOST_ROWS])) or None,
        "Normal class": None if model.get("normal_class") is None else str(model["normal_class"]),
        "Holds training rows": f"yes, in {holders}" if holders else "no",
        "Needs trust in": ", ".join(model["untrusted"]) or None,
        "File": f"{model['file_bytes']:,} bytes, format {model['format_version']}, saved with {versions}",
    }
    columns = [[name, "left out" + _because(reason)] for name, reason in model.get("left_out", {}).items()]
    columns += [[feature["name"], f"feature: {feature['type']}"] for feature in model.get("features", [])]
    return "\n\n".join([listing(facts), table(["column", "role"], columns)] if columns else [listing(facts)])


def render_predictions(summary: Any) -> str:
    """The closing lines of `confide predict`, from a `PredictionSummary`."""
    counts = ", ".join(f"{count:,} {name!r}" for name, count in summary.predictions.most_common(12))
    counts += ", ..." if len(summary.predictions) > 12 else ""
    alarms = "" if summary.alarms is None else ", " + counted(summary.alarms, "alarm")
    alarms += f" ({summary.alarms / summary.rows:.2%})" if summary.alarms else ""
    lines = [counted(summary.rows, "row") + alarms + (f": {counts}." if counts else ".")]
    if summary.bad_lines:
        lines.append(counted(summary.bad_lines, "malformed line") + ", reported above.")
    if summary.drifted:
        worst = ", ".join(f"{name} ({share:.0%})" for name, share in list(summary.drifted.items())[:10])
        more = f" and {len(summary.drifted) - 10:,} more" if len(summary.drifted) > 10 else ""
        lines.append(f"Drifted from training (share of rows out of place): {worst}{more}.")
    return "\n".join(map(printable, lines))
