"""Which charts the page has. A chart with nothing to show is left out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from negotiation.core.episode import Episode
from negotiation.evaluation.report import breakdowns
from negotiation.evaluation.report.charts import NEUTRAL, ChartLine, Look, cost_chart, interval_chart, line_chart
from negotiation.evaluation.report.labels import label

_MOST_STEPS = 300
_TREND_POINTS = 30

Episodes = Mapping[str, Sequence[Episode]]
Looks = Mapping[str, Look]


@dataclass(frozen=True)
class Figure:
    """`metric` and `agents` say whose caveats belong beside it."""

    title: str
    svg: Markup
    metric: str = ""
    agents: Sequence[str] = ()


def comparison(metrics: Mapping[str, Any], shown: Sequence[str], looks: Looks) -> Iterator[Figure]:
    for metric in shown:
        own = {name: figures[metric] for name, figures in metrics["agents"].items() if metric in figures}
        rows = {name + " †" * (name in metrics["untuned"]): [(each, looks[name])] for name, each in own.items()}
        yield Figure(label(metric), interval_chart(rows, name=metric), metric, list(own))


def quality_against_cost(metrics: Mapping[str, Any], looks: Looks) -> Iterator[Figure]:
    metric, agents = metrics["ranking"]["metric"], metrics["agents"]
    shown = [row["agent"] for row in metrics["ranking"]["agents"] if "calls_per_turn" in agents[row["agent"]]]
    if points := [(agents[name]["calls_per_turn"]["mean"], agents[name][metric], looks[name]) for name in shown]:
        yield Figure(f"{label(metric)} against cost", cost_chart(points, label("calls_per_turn")), metric, shown)


def personas(facets: Mapping[str, Mapping[str, Any]], shown: Sequence[str], looks: Looks) -> Iterator[Figure]:
    """`facets` is by facet, group, agent and metric. Traits and styles share an axis."""
    groups = {**facets["trait"], **facets["style"]}
    for metric in shown:
        rows = {
            group: [(figures[metric], looks[name]) for name, figures in by_agent.items() if metric in figures]
            for group, by_agent in groups.items()
        }
        if any(rows.values()):
            yield Figure(label(metric), interval_chart(rows, len(facets["trait"]), metric), metric, list(looks))


def turns(episodes: Episodes, aspects: Sequence[str], looks: Looks) -> Iterator[Figure]:
    panels = [
        ("Rewrites per message", "ref", {name: breakdowns.rewrites_by_turn(own) for name, own in episodes.items()})
    ]
    panels += [
        (label(aspect), aspect, {name: breakdowns.rating_by_turn(own, aspect) for name, own in episodes.items()})
        for aspect in aspects
    ]
    reached = {name: breakdowns.episodes_by_turn(own) for name, own in episodes.items()}
    for title, metric, by_agent in (*panels, ("Dialogues that reach the turn", "", reached)):
        if lines := {name: ChartLine(points, looks[name]) for name, points in by_agent.items() if points}:
            yield Figure(title, line_chart(list(lines.values()), "Turn"), metric, list(lines))


def offers(episodes: Episodes, anchor: str | None, looks: Looks, written: Callable[[float], str]) -> Iterator[Figure]:
    """A chart for each agent, all on one scale: shares of the `anchor` or, without one, sums as `written`."""
    sides = {
        name: [breakdowns.offers_by_turn(own, column, anchor) for column in ("offer", "reply_offer")]
        for name, own in episodes.items()
    }
    levels = [*[1.0] * bool(anchor), *(each for both in sides.values() for points in both for each in points.values())]
    for name, (own, theirs) in sides.items():
        if own or theirs:
            lines, margin = [ChartLine(own, looks[name]), ChartLine(theirs, NEUTRAL, dashed=True)], 0.04 * max(levels)
            chart = line_chart(lines, "Turn", (min(levels) - margin, max(levels) + margin), None if anchor else written)
            yield Figure(name, chart, agents=[name])


def training(history: Sequence[Mapping[str, Any]]) -> Iterator[Figure]:
    for name, series in breakdowns.training_series(history).items():
        lines = [ChartLine(series, NEUTRAL)]
        if len(series) > 2 * _TREND_POINTS:
            lines = [
                ChartLine(breakdowns.averaged(series, _MOST_STEPS), NEUTRAL, faint=True),
                ChartLine(breakdowns.averaged(series, _TREND_POINTS), NEUTRAL),
            ]
        yield Figure(label(name), line_chart(lines, "Step"))
