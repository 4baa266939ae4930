"""Which charts and breakdowns the page has. A chart with nothing to show is left out."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from markupsafe import Markup

from negotiation.core.episode import Episode, Turn
from negotiation.evaluation.comparison import Episodes, Results, grouped, summarise
from negotiation.evaluation.intervals import Estimate
from negotiation.evaluation.metrics import rating_of
from negotiation.evaluation.report.charts import (
    NEUTRAL,
    ChartLine,
    Look,
    Series,
    cost_chart,
    interval_chart,
    line_chart,
)
from negotiation.evaluation.report.labels import label

_MOST_STEPS = 300
_TREND_POINTS = 30

Looks = Mapping[str, Look]


@dataclass(frozen=True)
class Figure:
    """A chart with its title. `metric` and `agents` say whose caveats belong beside it."""

    title: str
    svg: Markup
    metric: str = ""
    agents: Sequence[str] = ()


def by_persona(episodes: Sequence[Episode]) -> dict[str, dict[str, dict[str, Estimate]]]:
    """Estimates by "trait" and "style", group and metric. A persona's type is written trait/style."""
    facets: dict[str, dict[str, dict[str, Estimate]]] = {"trait": {}, "style": {}}
    members = (
        (group, episode) for episode in episodes for group in zip(facets, episode.persona_type.split("/"), strict=False)
    )
    for (facet, group), own in grouped(members).items():
        if figures := {name: each for name, each in summarise(own).items() if each["n"]}:
            facets[facet][group] = figures
    return facets


def by_length(episodes: Sequence[Episode]) -> dict[int, dict[str, Estimate]]:
    """Estimates by the turn in which the dialogue ended."""
    lengths = grouped((len(each.turns), each) for each in episodes if each.turns)
    return {length: summarise(own) for length, own in lengths.items()}


def by_turn(episodes: Sequence[Episode]) -> dict[int, dict[str, Estimate]]:
    """The rewrites and the ratings of each turn, over the dialogues that reach it."""
    turns = grouped(
        (number, replace(each, turns=(turn,))) for each in episodes for number, turn in enumerate(each.turns, 1)
    )
    return {number: summarise(own, only={"ref", *_aspects_in(episodes)}) for number, own in turns.items()}


def _aspects_in(episodes: Sequence[Episode]) -> dict[str, str]:
    """The aspects that were rated, by the names of their metrics."""
    aspects = {aspect for episode in episodes for turn in episode.turns for aspect in turn.quality}
    return {rating_of(aspect).name: aspect for aspect in aspects}


def episodes_by_turn(episodes: Sequence[Episode]) -> Series:
    return dict(Counter(number for episode in episodes for number in range(1, len(episode.turns) + 1)))


def rating_by_turn(episodes: Sequence[Episode], metric: str) -> Series:
    aspect = _aspects_in(episodes).get(metric, "")
    return _means_by_turn(episodes, lambda turn: turn.quality.get(aspect))


def _rewrites(turn: Turn) -> int | None:
    return sum(draft.advice is not None for draft in turn.drafts) if turn.drafts else None


def offers_by_turn(episodes: Sequence[Episode], column: str, anchor: str | None) -> Series:
    """One side's standing offer, as a share of any fact named `anchor`. An offer stands until the next one."""
    shares = []
    for episode in episodes:
        standing, whole = None, episode.opening.scenario.facts.get(anchor) if anchor else 1
        for number, turn in enumerate(episode.turns, 1):
            standing = turn.readings.get(column) or standing
            if standing and whole:
                shares.append((number, standing / float(whole)))
    return _means(shares)


def averaged(series: Series, most: int) -> Series:
    """Thins a series to at most so many points, each the mean of a run of neighbours."""
    steps = sorted(series)
    count = min(most, len(steps))
    # The runs are of nearly one length: a short one at the end would show as a spike.
    runs = (steps[place * len(steps) // count : (place + 1) * len(steps) // count] for place in range(count))
    return {fmean(run): fmean(series[step] for step in run) for run in runs}


def _means_by_turn(episodes: Sequence[Episode], value_of: Callable[[Turn], float | None]) -> Series:
    values = ((number, value_of(turn)) for episode in episodes for number, turn in enumerate(episode.turns, 1))
    return _means((number, value) for number, value in values if value is not None)


def _means(points: Iterable[tuple[int, float]]) -> Series:
    return {number: fmean(values) for number, values in grouped(points).items()}


def comparison(metrics: Results, shown: Sequence[str], looks: Looks) -> Iterator[Figure]:
    for metric in shown:
        own = {name: figures[metric] for name, figures in metrics["agents"].items() if metric in figures}
        rows = {name + " †" * (name in metrics["untuned"]): [(each, looks[name])] for name, each in own.items()}
        yield Figure(label(metric), interval_chart(rows, name=metric), metric, list(own))


def quality_against_cost(metrics: Results, looks: Looks) -> Iterator[Figure]:
    metric, agents = metrics["ranking"]["metric"], metrics["agents"]
    shown = [row["agent"] for row in metrics["ranking"]["agents"] if "calls_per_turn" in agents[row["agent"]]]
    if points := [(agents[name]["calls_per_turn"]["mean"], agents[name][metric], looks[name]) for name in shown]:
        yield Figure(f"{label(metric)} against cost", cost_chart(points, label("calls_per_turn")), metric, shown)


def personas(facets: Mapping[str, Mapping[str, Any]], shown: Sequence[str], looks: Looks) -> Iterator[Figure]:
    """A chart for each metric, with traits and styles on one axis. `facets` is by facet, group, agent and metric."""
    groups = {**facets["trait"], **facets["style"]}
    for metric in shown:
        rows = {
            group: [(figures[metric], looks[name]) for name, figures in by_agent.items() if metric in figures]
            for group, by_agent in groups.items()
        }
        if any(rows.values()):
            yield Figure(label(metric), interval_chart(rows, len(facets["trait"]), metric), metric, list(looks))


def turns(episodes: Episodes, aspects: Sequence[str], looks: Looks) -> Iterator[Figure]:
    def drawn(title: str, metric: str, series: Iterable[Series]) -> Iterator[Figure]:
        if lines := {name: ChartLine(own, looks[name]) for name, own in zip(episodes, series, strict=True) if own}:
            yield Figure(title, line_chart(list(lines.values()), "Turn"), metric, list(lines))

    yield from drawn("Rewrites per message", "ref", (_means_by_turn(own, _rewrites) for own in episodes.values()))
    for aspect in aspects:
        yield from drawn(label(aspect), aspect, (rating_by_turn(own, aspect) for own in episodes.values()))
    yield from drawn("Dialogues that reach the turn", "", map(episodes_by_turn, episodes.values()))


def offers(episodes: Episodes, anchor: str | None, looks: Looks, written: Callable[[float], str]) -> Iterator[Figure]:
    """A chart for each agent, all on one scale: shares of the `anchor` or, without one, sums as `written`."""
    sides = {
        name: [offers_by_turn(own, column, anchor) for column in ("offer", "reply_offer")]
        for name, own in episodes.items()
    }
    levels = [*[1.0] * bool(anchor), *(each for both in sides.values() for points in both for each in points.values())]
    for name, (own, theirs) in sides.items():
        if own or theirs:
            lines, margin = [ChartLine(own, looks[name]), ChartLine(theirs, NEUTRAL, dashed=True)], 0.04 * max(levels)
            chart = line_chart(lines, "Turn", (min(levels) - margin, max(levels) + margin), None if anchor else written)
            yield Figure(name, chart, agents=[name])


def training(history: Sequence[Mapping[str, Any]]) -> Iterator[Figure]:
    """A chart of every figure that was logged, but for those by persona. One need not be logged at each step."""
    logged: defaultdict[str, dict[float, float]] = defaultdict(dict)
    for entry in history:
        for name, value in entry.items():
            if name != "step" and "/" not in name and isinstance(value, int | float) and math.isfinite(value):
                logged[name][entry["step"]] = value
    for name, series in logged.items():
        lines = [ChartLine(series, NEUTRAL)]
        if len(series) > 2 * _TREND_POINTS:
            lines = [
                ChartLine(averaged(series, _MOST_STEPS), NEUTRAL, faint=True),
                ChartLine(averaged(series, _TREND_POINTS), NEUTRAL),
            ]
        yield Figure(label(name), line_chart(lines, "Step"))
