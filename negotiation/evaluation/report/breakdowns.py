"""The numbers that only the page shows: by persona, by turn and by training step."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from negotiation.core.episode import Episode
from negotiation.evaluation.comparison import summarise
from negotiation.evaluation.intervals import Estimate
from negotiation.evaluation.metrics import rating_of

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
