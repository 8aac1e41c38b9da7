"""Plots as inline SVG, drawn narrow enough to be read on a phone.

Legends are HTML, so that they wrap, and so that a name such as "_x" or "$x$" is shown as it is.
"""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, ClassVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

COLOURS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#0891b2", "#ca8a04", "#64748b")
INK, SOFT, LINE = "#172033", "#566074", "#e2e6ee"

Series = Mapping[str, tuple[Any, Any]]
"""The x and y values of each named series."""

_WIDTH = 4.8  # inches
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "confide",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": SOFT,
    "axes.edgecolor": LINE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": LINE,
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": SOFT,
    "ytick.labelcolor": SOFT,
}


@dataclass(frozen=True)
class Plot:
    kind: ClassVar[str] = "plot"
    svg: str
    caption: str
    legend: Sequence[tuple[str, str]] = ()


def draw(
    paint: Callable[[Axes], object], caption: str, legend: Sequence[str] = (), height: float = 3.3
) -> Plot:
    """Let `paint` fill one set of axes in the reports' style. `legend` names COLOURS, in order."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the letters, so it is no loss that matplotlib's own font lacks some.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        paint(figure.add_subplot())
        text = io.StringIO()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    svg = text.getvalue()
    # Groups are numbered alike in every plot, and a page's ids should be unique.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Plot(svg, caption, list(zip(legend, cycle(COLOURS))))


def lines(
    series: Series, x: str, y: str, caption: str, *, diagonal: bool = False, steps: bool = False
) -> Plot:
    """A line for each series, over the unit square: a staircase if `steps`, else through marked points."""
    style: Any = {"drawstyle": "steps-post"} if steps else {"marker": "o", "markersize": 4}

    def paint(axes: Axes) -> None:
        if diagonal:
            axes.plot([0, 1], [0, 1], color=SOFT, linewidth=0.8, linestyle="--")
        for (xs, ys), colour in zip(series.values(), cycle(COLOURS)):
            axes.plot(xs, ys, color=colour, linewidth=1.6, **style)
        axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))

    return draw(paint, caption, list(series))


def scatter(
    series: Series,
    x: str,
    y: str,
    caption: str,
    *,
    log_x: bool = False,
    ringed: tuple[float, float] | None = None,
) -> Plot:
    """Points in a colour for each series, with a ring around the one at `ringed`."""

    def paint(axes: Axes) -> None:
        for (xs, ys), colour in zip(series.values(), cycle(COLOURS)):
            axes.scatter(xs, ys, color=colour, s=34, alpha=0.85, linewidths=0)
        if ringed:
            axes.scatter(*ringed, s=150, facecolors="none", edgecolors=INK, linewidths=1.3)
        if log_x:
            log_scale(axes)
        axes.margins(0.07)
        axes.set(xlabel=x, ylabel=y)

    return draw(paint, caption, list(series))


def strips(groups: Mapping[str, Sequence[float]], x: str, caption: str) -> Plot:
    """A row of dots for each group, the largest of them solid."""

    def paint(axes: Axes) -> None:
        for row, (values, colour) in enumerate(zip(groups.values(), cycle(COLOURS))):
            axes.scatter(values, [row] * len(values), color=colour, s=40, alpha=0.3, linewidths=0)
            if len(values):
                axes.scatter(max(values), row, color=colour, s=70, linewidths=0)
        axes.set_yticks(range(len(groups)), [shorten(name) for name in groups])
        axes.locator_params(axis="x", nbins=5)
        axes.set(xlabel=x, ylim=(len(groups) - 0.5, -0.5))

    return draw(paint, caption, height=max(3.3, 0.8 + 0.26 * len(groups)))


def log_scale(axes: Axes) -> None:
    """Make the x axis logarithmic, with plain numbers: its own labels are formulas, which are off."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def shorten(name: str, most: int = 24) -> str:
    """Fit a name beside an axis."""
    name = " ".join(name.split())
    return name if len(name) <= most else name[: most - 1] + "…"
