"""A campaign's answers as plots, after Figures 3 to 7 of the paper."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from confide.report.campaign.tables import RULES, contender, setting, title
from confide.report.plots import COLOURS, INK, SOFT, Plot, draw, log_scale, shorten

# A method has the same colour in every plot.
_METHODS = ["ConfBag", "ConfBoost", "Base", "Default", "Bagging", "AdaBoost"]
_COLOUR = dict(zip(_METHODS, COLOURS, strict=False))
_VERDICT_COLOUR = {"better": "#059669", "same": "#cbd5e1", "worse": "#dc2626"}
_LEGEND_NAMES = {"Base": "Base alone", "Default": "confide's defaults"}


def gains(honest: pd.DataFrame, flattering: pd.DataFrame, method: str) -> Plot:
    """Each base's gain, and how much further choosing on the test rows would stretch it."""

    def paint(axes: Axes) -> None:
        rows = _name_rows(axes, [title(base) for base in honest["base"]])
        ours, theirs = (gain_of(frame, method) for frame in (honest, flattering))
        axes.axvline(0, color=SOFT, linewidth=0.8)
        axes.hlines(rows, ours, theirs, color=_COLOUR[method], alpha=0.4)
        axes.scatter(theirs, rows, facecolors="white", edgecolors=_COLOUR[method], s=30, zorder=2)
        axes.scatter(ours, rows, color=_COLOUR[method], s=36, zorder=3)
        axes.set_xlabel(f"MCC gained by {method}")

    caption = f"{method}: chosen on validation rows (solid), and best on test (hollow)."
    return draw(paint, caption, height=_height(len(honest)))


def gain_of(table: pd.DataFrame, method: str) -> pd.Series:
    """Each base's gain under `method`, as the mean of its weighted and unweighted forms."""
    return table.filter(regex=f"^{method}").mean(axis=1) - table.get("Base", np.nan)


def sizes(frame: pd.DataFrame) -> Plot:
    """Mean MCC by number of learners, over the bases that ran under every method."""
    rows = frame[frame["method"].isin(_METHODS) & (frame["method"] != "Base")]
    methods = rows.groupby("base")["method"].transform("size")
    rows = rows[methods == methods.max()]
    means = rows.drop(columns="base").groupby("method").mean()

    def paint(axes: Axes) -> None:
        for method, values in means.iterrows():
            axes.plot(values.dropna(), marker="o", color=_COLOUR[method])
        axes.set(xlabel="Learners", ylabel="Mean MCC", xticks=list(means.dropna(axis=1, how="all")))

    bases = ", ".join(map(title, rows["base"].unique()))
    return _with_methods(draw(paint, f"Mean over {bases}."), list(means.index))


def parameters(frame: pd.DataFrame, method: str) -> Plot:
    """How far each value moves the MCC from the mean over its parameter's values."""
    own = frame[frame["method"] == method]
    effect = own["mcc"] - own.groupby("parameter")["mcc"].transform("mean")

    def paint(axes: Axes) -> None:
        names = [
            f"{name} = {setting(value)}" for name, value in zip(own["parameter"], own["value"], strict=True)
        ]
        axes.barh(_name_rows(axes, names), effect, color=_COLOUR[method], height=0.6)
        axes.axvline(0, color=SOFT, linewidth=0.8)
        axes.set_xlabel("MCC against the parameter's mean")

    return draw(paint, f"{method}: the effect of each value.", height=_height(len(own)))


def costs(frame: pd.DataFrame, cost: str, name: str) -> Plot:
    def paint(axes: Axes) -> None:
        largest = frame["n_base"].max()
        axes.plot([1, largest], [1, largest], color=SOFT, linewidth=0.8, linestyle="--")
        for (_, method), rows in frame.groupby(["base", "method"]):
            axes.plot(
                rows["n_base"],
                rows[f"{cost}_times"],
                marker="o",
                markersize=3,
                color=_COLOUR[method],
                alpha=0.6,
            )
        axes.set(
            xlabel="Learners", ylabel=f"{name}, × the base's", xticks=[1, *frame["n_base"].unique()], ylim=0
        )

    caption = f"{name}: a line for each base. On the dashed line, k learners cost k times the base."
    return _with_methods(draw(paint, caption), list(frame["method"].unique()))


def robustness(frame: pd.DataFrame) -> Plot:
    def paint(axes: Axes) -> None:
        alone = frame[frame["method"] == "Base"]
        for row in frame.merge(alone, on="base", suffixes=("", "_alone")).itertuples():
            ends = [row.false_alarm_rate_alone, row.false_alarm_rate], [row.rec_unk_alone, row.rec_unk]
            axes.plot(*ends, color=SOFT, linewidth=0.5, alpha=0.5, zorder=1)
        axes.scatter(
            frame["false_alarm_rate"], frame["rec_unk"], color=frame["method"].map(_COLOUR), s=26, zorder=2
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="False alarms", ylabel="rec-unk", ylim=(-0.02, 1.02))

    caption = "Up is better, and right is what it costs. Lines join each base to its ensembles."
    return _with_methods(draw(paint, caption), list(frame["method"].unique()))


def ranks(frame: pd.DataFrame) -> Plot:
    seconds = frame["fit_seconds"].clip(lower=1e-4)  # a coarse clock may read 0

    def paint(axes: Axes) -> None:
        axes.scatter(seconds, frame["rank"], color=frame["method"].map(_COLOUR), s=30, linewidths=0)
        axes.scatter(seconds.iloc[0], frame["rank"].iloc[0], s=150, facecolors="none", edgecolors=INK)
        log_scale(axes)
        axes.invert_yaxis()
        axes.set(xlabel="Time to train, s", ylabel="Mean rank by MCC")

    first = contender(frame["base"].iloc[0], frame["method"].iloc[0])
    caption = f"The top left is best. The ring is {first}."
    return _with_methods(draw(paint, caption), list(frame["method"].unique()))


def verdicts(frame: pd.DataFrame, rule: str) -> Plot:
    counts = frame[frame["rule"] == rule].set_index("base")[list(_VERDICT_COLOUR)]
    shares = counts.div(counts.sum(axis=1), axis=0)

    def paint(axes: Axes) -> None:
        rows = _name_rows(axes, [title(base) for base in shares.index])
        starts = shares.cumsum(axis=1) - shares
        for verdict, colour in _VERDICT_COLOUR.items():
            axes.barh(rows, shares[verdict], left=starts[verdict], color=colour, height=0.7)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlim=(0, 1), xlabel="Runs")

    plot = draw(paint, f"{RULES[rule]}.", height=_height(len(shares)))
    return Plot(plot.svg, plot.caption, list(_VERDICT_COLOUR.items()))


def intervals(comparisons: pd.DataFrame) -> Plot:
    """The middling example of each verdict, with both models' intervals."""
    ordered = comparisons.sort_values("difference_mcc", ascending=False)
    examples = [rows.iloc[len(rows) // 2] for _, rows in ordered.groupby("paired")]

    def paint(axes: Axes) -> None:
        names = [
            f"{one['paired']}\n{shorten(title(one['base']))}\n{shorten(one['table'])}" for one in examples
        ]
        axes.set_yticks(range(len(names)), names)
        for row, one in enumerate(examples):
            for side, offset, colour in (("base", -0.12, COLOURS[0]), ("ensemble", 0.12, COLOURS[1])):
                axes.hlines(row + offset, one[f"{side}_low"], one[f"{side}_high"], color=colour)
                axes.scatter(one[f"{side}_mcc"], row + offset, color=colour, s=26)
        axes.set(xlabel="MCC, with its 95% interval", ylim=(len(names) - 0.5, -0.5))

    caption = "A typical run for each paired verdict. Intervals may overlap though the models differ."
    return draw(paint, caption, ["Base alone", "Best ensemble"])


def _name_rows(axes: Axes, names: list[str]) -> range:
    axes.set_yticks(range(len(names)), [shorten(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    return range(len(names))


def _height(rows: int) -> float:
    return max(1.8, 0.8 + 0.24 * rows)


def _with_methods(plot: Plot, methods: list[str]) -> Plot:
    return Plot(
        plot.svg, plot.caption, [(_LEGEND_NAMES.get(m, m), _COLOUR[m]) for m in _METHODS if m in methods]
    )
