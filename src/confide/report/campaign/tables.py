"""A campaign's answers as printed tables, each with a caption that can stand alone in a paper."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from confide.report.campaign.findings import Findings
from confide.report.tables import Column, Table

_TITLES = {
    "gnb": "Naive Bayes",
    "lda": "LDA",
    "lr": "Logistic regression",
    "dt": "Decision tree",
    "tree": "confide's tree",
    "rf": "Random forest",
    "et": "Extra trees",
    "logitboost": "LogitBoost",
    "xgboost": "XGBoost",
    "hbos": "HBOS",
    "iforest": "Isolation forest",
    "cblof": "CBLOF",
    "pca": "PCA",
    "inne": "INNE",
}
_OWN_TITLES = {"confide": "ConfidenceBoosting()", "open_set": "OpenSetClassifier()"}
RULES = {
    "paired": "Paired interval",
    "overlap": "Overlap",
    "overlap_best_on_test": "Overlap, best on test",
}
_METRICS = {"mcc": "MCC", "accuracy": "accuracy", "f1": "F1"}
_HONEST = "Settings are chosen on validation rows."
_FLATTERING = (
    "BEST ON TEST: settings are chosen on the very rows that score them, which flatters the ensembles."
)


def title(base: str) -> str:
    return _TITLES.get(base) or _OWN_TITLES.get(base, base)


def contender(base: str, method: str) -> str:
    if method == "Base" or base in _OWN_TITLES:
        return title(base)
    return f"{'Default boosting' if method == 'Default' else method} of {title(base)}"


def campaign_tables(findings: Findings) -> dict[str, Table]:
    """A table for each answer that has rows, under the answer's name."""
    makers: dict[str, Callable[[pd.DataFrame], Table]] = {}
    for suffix, choice in (("", _HONEST), ("_best_on_test", _FLATTERING)):
        for metric, name in _METRICS.items():
            caption = f"Mean test {name} of each base, and the gain under each ensemble. {choice}"
            makers[f"gain_{metric}{suffix}"] = partial(_gain, caption=caption)
        makers[f"sizes{suffix}"] = partial(_sizes, choice=choice)
        makers[f"robustness{suffix}"] = partial(_robustness, choice=choice)
    on_new_rows = f"Mean MCC on the test rows that repeat no training row, and the gains there. {_HONEST}"
    makers |= {
        "gain_mcc_new_rows": partial(_gain, caption=on_new_rows),
        "parameters": _parameters,
        "costs": _costs,
        "defaults": _defaults,
        "ranks": _ranks,
        "diversity": _diversity,
        "verdicts": _verdicts,
    }
    return {name: makers[name](frame) for name, frame in findings.answers.items() if len(frame)}


def from_frame(
    frame: pd.DataFrame, columns: Mapping[str, Column | str], caption: str, total: bool = False
) -> Table:
    """Those of `columns` that the frame has, after its bases. With `total`, the last row stands out."""
    shown = {name: column for name, column in {"base": "Base", **columns}.items() if name in frame}
    frame = frame.assign(base=frame["base"].map(title)) if "base" in frame else frame
    rows = frame[list(shown)].itertuples(index=False, name=None)
    return Table(list(shown.values()), rows, caption, marked={len(frame) - 1} if total else ())


def _gain(frame: pd.DataFrame, caption: str) -> Table:
    ensembles = [name for name in frame if name.startswith("Conf")]
    frame = frame.reindex(columns=["base", "Base", *ensembles, "runs"])
    frame[ensembles] = frame[ensembles].sub(frame["Base"], axis=0)
    mean = frame[["Base", *ensembles]].dropna().mean().to_frame().T.assign(base="Mean")
    columns = {"Base": Column("Alone", ".3f")} | {name: Column(name, "+.3f") for name in ensembles}
    columns["runs"] = Column("Runs", ",.0f", optional=True)
    return from_frame(pd.concat([frame, mean]), columns, caption, total=True)


def _sizes(frame: pd.DataFrame, choice: str) -> Table:
    frame = frame.assign(method=frame["method"].replace({"Base": "Alone", "Resized": "Its own members"}))
    columns = {size: Column(f"k = {size}", ".3f") for size in frame.columns[2:]}
    return from_frame(frame, {"method": "Ensemble", **columns}, f"Mean test MCC with k learners. {choice}")


def _robustness(frame: pd.DataFrame, choice: str) -> Table:
    columns: dict[str, Column | str] = {}
    wide: dict[str, pd.Series] = {}
    for method, rows in frame.set_index("base").groupby("method"):
        name = "Alone" if method == "Base" else method
        wide |= {f"{name} recall": rows["rec_unk"], f"{name} alarms": rows["false_alarm_rate"]}
        columns |= {
            f"{name} recall": Column(f"{name}: rec-unk", ".3f"),
            f"{name} alarms": Column("false alarms", ".2%"),
        }
    caption = (
        f"Recall of an attack class left out of training (rec-unk), each with its false-alarm rate. {choice}"
    )
    return from_frame(pd.DataFrame(wide).reindex(frame["base"].unique()).reset_index(), columns, caption)


def _parameters(frame: pd.DataFrame) -> Table:
    frame = frame.assign(value=frame["value"].map(setting))
    columns: dict[str, Column | str] = {"method": "Ensemble", "parameter": "Parameter", "value": "Value"}
    columns |= {"mcc": Column("MCC", ".3f"), "bases": Column("Bases", "d")}
    caption = "Mean test MCC over all other settings, for the bases that tried every value of the parameter."
    return from_frame(frame, columns, caption)


def setting(value: float | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else f"{value:g}"


def _costs(frame: pd.DataFrame) -> Table:
    columns: dict[str, Column | str] = {
        "method": "Ensemble",
        "n_base": Column("k", ".0f"),
        "fit_seconds": Column("Fit, s", ",.3f"),
        "fit_seconds_times": Column("× base", ",.1f"),
        "predict_microseconds": Column("Predict, µs a row", ",.1f", optional=True),
        "predict_microseconds_times": Column("× base", ",.1f"),
        "kilobytes": Column("Size, kB", ",.0f", optional=True),
        "model_bytes_times": Column("× base", ",.1f"),
    }
    caption = (
        "CPU time on one thread and pickled size of ensembles of k learners, and each over the base's own."
    )
    return from_frame(frame.assign(kilobytes=frame["model_bytes"] / 1000), columns, caption)


def _defaults(frame: pd.DataFrame) -> Table:
    names = {"Base": "Alone", "ConfBag": "ConfBag", "ConfBoost": "ConfBoost", "Default": "confide's defaults"}
    caption = f"Mean test MCC of confide with no settings, beside the paper's grids. {_HONEST}"
    return from_frame(frame, {method: Column(name, ".3f") for method, name in names.items()}, caption)


def _ranks(frame: pd.DataFrame) -> Table:
    names = [contender(base, method) for base, method in zip(frame["base"], frame["method"], strict=True)]
    columns: dict[str, Column | str] = {"name": "Contender", "rank": Column("Mean rank", ".1f")}
    columns |= {"mcc": Column("MCC", ".3f"), "fit_seconds": Column("Fit, s", ",.3f")}
    columns["runs"] = Column("Runs", ",d", optional=True)
    caption = (
        "Mean rank by test MCC; a failure ranks last. The time is the CPU time of the one fit that held the "
        f"chosen model, not of the search. {_HONEST}"
    )
    return from_frame(frame.assign(name=names).drop(columns="base"), columns, caption)


def _diversity(frame: pd.DataFrame) -> Table:
    names = {"q_statistic": "Q", "kohavi_wolpert": "Kohavi–Wolpert"}
    columns = {
        name: Column(names.get(name, name.replace("_", " ").capitalize()), ".3f")
        for name in frame.columns[2:]
    }
    caption = "Kuncheva and Whitaker's measures over the learners of each chosen ensemble, on the test rows."
    return from_frame(frame, {"method": "Ensemble", **columns}, caption)


def _verdicts(frame: pd.DataFrame) -> Table:
    counts = (
        frame["better"].astype(str) + " / " + frame["same"].astype(str) + " / " + frame["worse"].astype(str)
    )
    wide = frame.assign(counts=counts).pivot(index="base", columns="rule", values="counts")
    caption = (
        "Runs in which a base's best confidence ensemble is better / the same / worse at 95%. The paired "
        "interval is that of the difference in MCC on the same rows. The paper asks whether two separate "
        "intervals overlap, and chooses on test rows."
    )
    return from_frame(wide.reindex(frame["base"].unique()).reset_index(), RULES, caption, total=True)
