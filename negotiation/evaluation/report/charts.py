"""Small charts as inline SVG, one panel each, so that the page can lay them out for any width.

Titles and legends are left to the page, where text wraps.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from markupsafe import Markup

from negotiation.core.seeds import digest
from negotiation.evaluation.report.labels import part_mark

# Okabe and Ito's palette without its yellow, then three of Paul Tol's. Ten colours and seven shapes give 70 looks.
_COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933", "#332288",
)  # fmt: skip
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "X": "✖"}

_WIDTH = 3.5
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa3ad",
    "axes.labelcolor": "#4d5761",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": "#e4e8ec",
    "xtick.labelcolor": "#4d5761",
    "ytick.labelcolor": "#4d5761",
    "xtick.bottom": False,
    "ytick.left": False,
}
# The page's own style sheet sets the font and the line ends. Group ids would repeat from chart to chart.
_UNWANTED = re.compile(r'<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"', re.S)

Series = Mapping[float, float]


@dataclass(frozen=True)
class Look:
    """How one agent is drawn everywhere. Shape repeats what colour says."""

    colour: str
    marker: str = "o"

    @property
    def glyph(self) -> str:
        return _MARKERS[self.marker]


NEUTRAL = Look("#39434d")


@dataclass(frozen=True)
class ChartLine:
    points: Series
    look: Look
    dashed: bool = False
    faint: bool = False


def looks() -> Iterator[Look]:
    return map(Look, cycle(_COLOURS), cycle(_MARKERS))


def interval_chart(
    rows: Mapping[str, Sequence[tuple[Mapping[str, Any], Look]]], rule_after: int = 0, name: str = ""
) -> Markup:
    """Labelled rows of one or several means, each with its interval if it has one. A rule can part the rows."""
    depth = max(map(len, rows.values()))

    def draw(axes: Any) -> None:
        for row, estimates in enumerate(rows.values()):
            for place, (estimate, look) in enumerate(estimates):
                y = row + 0.75 * (place - (len(estimates) - 1) / 2) / depth
                if estimate["low"] is not None:
                    axes.plot([estimate["low"], estimate["high"]], [y, y], color=look.colour, linewidth=1.6)
                if estimate["mean"] is not None:
                    axes.plot([estimate["mean"]], [y], color=look.colour, marker=look.marker, markersize=5)
                    _mark_part(axes, estimate, (estimate["mean"], y), look)
        if rule_after:
            axes.axhline(rule_after - 0.5, color=_STYLE["axes.edgecolor"], linewidth=0.8)
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.grid(False, axis="y")
        axes.locator_params(axis="x", nbins=3)

    label_width = min(0.25 + 0.078 * max(map(len, rows)), _WIDTH / 2)
    return _svg(draw, len(rows) * (0.16 + 0.1 * depth), label_width, 0.3, [name, *map(str, rows.items())])


def line_chart(
    lines: Sequence[ChartLine],
    x_label: str,
    y_range: tuple[float, float] | None = None,
    written: Callable[[float], str] | None = None,
) -> Markup:
    """Lines over whole numbers, such as turns or steps. Short ones have their points marked."""

    def draw(axes: Any) -> None:
        for line in lines:
            xs = sorted(line.points)
            axes.plot(
                xs,
                [line.points[x] for x in xs],
                color=line.look.colour,
                alpha=0.25 if line.faint else 1,
                linewidth=1 if line.faint else 1.6,
                linestyle="--" if line.dashed else "-",
                marker=line.look.marker if len(xs) <= 20 else "",
                markersize=4.5,
                markerfacecolor="white" if line.dashed else line.look.colour,
            )
        if y_range:
            axes.set_ylim(y_range)
        axes.set_xlabel(x_label, labelpad=2)
        axes.grid(False, axis="x")
        axes.locator_params(axis="x", nbins=5, integer=True, min_n_ticks=1)
        axes.locator_params(axis="y", nbins=4)
        # Each tick in full: a shared offset or power of ten is easily missed.
        axes.yaxis.set_major_formatter(
            lambda value, _: written(float(f"{value:.6g}")) if written else f"{value:z.5g}".replace("e-0", "e-")
        )

    return _svg(draw, 1.55, 0.8 if written else 0.68, 0.47, [str(lines), x_label])


def cost_chart(points: Sequence[tuple[float, Mapping[str, Any], Look]], x_label: str) -> Markup:
    """Means with their intervals, over costs that may differ many times over."""

    def draw(axes: Any) -> None:
        for cost, estimate, look in points:
            if estimate["low"] is not None:
                axes.plot([cost, cost], [estimate["low"], estimate["high"]], color=look.colour, linewidth=1, alpha=0.5)
            axes.plot([cost], [estimate["mean"]], color=look.colour, marker=look.marker, markersize=5.5)
            _mark_part(axes, estimate, (cost, estimate["mean"]), look)
        costs = [cost for cost, _, _ in points]
        if 0 < 8 * min(costs) < max(costs):
            axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.6g}")
        axes.set_xlabel(x_label, labelpad=2)
        axes.locator_params(axis="y", nbins=4)

    return _svg(draw, 2.0, 0.55, 0.47, [str(points), x_label])


def _mark_part(axes: Any, estimate: Mapping[str, Any], point: tuple[float, float], look: Look) -> None:
    if text := part_mark(estimate).strip():
        axes.annotate(text, point, xytext=(0, 3), textcoords="offset points", ha="center", size=7, color=look.colour)


def _svg(draw: Callable[[Any], None], height: float, left: float, bottom: float, content: Sequence[str]) -> Markup:
    """Draws one chart, with sizes in inches. Margins are given, since working them out would draw it twice."""
    import matplotlib.style
    from matplotlib.figure import Figure

    total = height + bottom + 0.1
    text = io.StringIO()
    # Ids derive from the content, so that the same run gives the same file. A user's matplotlibrc is set aside.
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": digest(content)}]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_WIDTH, total))
        draw(figure.add_axes((left / _WIDTH, bottom / total, (_WIDTH - left - 0.2) / _WIDTH, height / total)))
        figure.savefig(text, format="svg", transparent=True)
    body = _UNWANTED.sub("", text.getvalue().split("<svg", 1)[1].split(">", 1)[1])
    # matplotlib has escaped the labels.
    return Markup(f'<svg viewBox="0 0 {_WIDTH * 72:g} {total * 72:g}">{" ".join(body.split())}')
