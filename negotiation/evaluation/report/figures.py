"""Which charts the page has. A chart with nothing to show is left out."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from markupsafe import Markup

from negotiation.core.episode import Episode
from negotiation.evaluation.comparison import summarise
from negotiation.evaluation.intervals import Estimate
from negotiation.evaluation.metrics import rating_of
from negotiation.evaluation.report.charts import NEUTRAL, ChartLine, Look, cost_chart, interval_chart, line_chart
from negotiation.evaluation.report.labels import label

Series = dict[float, float]


def by_persona(episodes: Sequence[Episode]) -> dict[str, dict[str, dict[str, Estimate]]]:
    """For "trait" and for "style", each group's estimate of each metric. A type is written trait/style."""
    groups: dict[str, dict[str, list[Episode]]] = {"trait": {}, "style": {}}
    for episode in episodes:
        for facet, group in zip(groups, episode.persona_type.split("/"), strict=False):
            groups[facet].setdefault(group, []).append(episode)
    return {
        facet: {
            group: figures
            for group, own in by_group.items()
            if (figures := {name: each for name, each in summarise(own).items() if each["n"]})
        }
        for facet, by_group in groups.items()
    }


def by_length(episodes: Sequence[Episode]) -> dict[int, dict[str, Estimate]]:
    """By the turn in which the dialogue ended."""
    lengths = {len(episode.turns) for episode in episodes} - {0}
    return {length: summarise(each for each in episodes if len(each.turns) == length) for length in lengths}


def by_turn(episodes: Sequence[Episode]) -> dict[int, dict[str, Estimate]]:
    """The rewrites and the ratings of each turn, over the dialogues that reach it."""
    turns: defaultdict[int, list[Episode]] = defaultdict(list)
    for episode in episodes:
        for number, turn in enumerate(episode.turns, 1):
            turns[number].append(replace(episode, turns=(turn,)))
    aspects = {rating_of(name).name for episode in episodes for turn in episode.turns for name in turn.quality}
    return {number: summarise(own, only={"ref", *aspects}) for number, own in turns.items()}


def episodes_by_turn(episodes: Sequence[Episode]) -> Series:
    return dict(Counter(number for episode in episodes for number in range(1, len(episode.turns) + 1)))


def rewrites_by_turn(episodes: Sequence[Episode]) -> Series:
    """Empty for an agent that has no critics."""
    return _means(
        (number, sum(draft.advice is not None for draft in turn.drafts))
        for episode in episodes
        for number, turn in enumerate(episode.turns, 1)
        if turn.drafts
    )


def rating_by_turn(episodes: Sequence[Episode], metric: str) -> Series:
    aspects = {aspect for episode in episodes for turn in episode.turns for aspect in turn.quality}
    own = [aspect for aspect in aspects if rating_of(aspect).name == metric]
    return _means(
        (number, rating)
        for episode in episodes
        for number, turn in enumerate(episode.turns, 1)
        for aspect in own
        if (rating := turn.quality.get(aspect)) is not None
    )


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


def training_series(history: Iterable[Mapping[str, Any]]) -> dict[str, Series]:
    """Every figure that was logged, by step, but for those by persona. One need not be logged at each step."""
    series: defaultdict[str, Series] = defaultdict(dict)
    for entry in history:
        for name, value in entry.items():
            if name != "step" and "/" not in name and isinstance(value, int | float) and math.isfinite(value):
                series[name][entry["step"]] = value
    return dict(series)


def averaged(series: Series, most: int) -> Series:
    """At most so many points, each the mean of a run of neighbours."""
    steps = sorted(series)
    count = min(most, len(steps))
    # The runs are of nearly one length: a short one at the end would show as a spike.
    runs = (steps[place * len(steps) // count : (place + 1) * len(steps) // count] for place in range(count))
    return {fmean(run): fmean(series[step] for step in run) for run in runs}


def _means(points: Iterable[tuple[int, float]]) -> Series:
    values: defaultdict[int, list[float]] = defaultdict(list)
    for number, value in points:
        values[number].append(value)
    return {number: fmean(each) for number, each in values.items()}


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
    panels = [("Rewrites per message", "ref", {name: rewrites_by_turn(own) for name, own in episodes.items()})]
    panels += [
        (label(aspect), aspect, {name: rating_by_turn(own, aspect) for name, own in episodes.items()})
        for aspect in aspects
    ]
    reached = {name: episodes_by_turn(own) for name, own in episodes.items()}
    for title, metric, by_agent in (*panels, ("Dialogues that reach the turn", "", reached)):
        if lines := {name: ChartLine(points, looks[name]) for name, points in by_agent.items() if points}:
            yield Figure(title, line_chart(list(lines.values()), "Turn"), metric, list(lines))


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
    for name, series in training_series(history).items():
        lines = [ChartLine(series, NEUTRAL)]
        if len(series) > 2 * _TREND_POINTS:
            lines = [
                ChartLine(averaged(series, _MOST_STEPS), NEUTRAL, faint=True),
                ChartLine(averaged(series, _TREND_POINTS), NEUTRAL),
            ]
        yield Figure(label(name), line_chart(lines, "Step"))
