"""Metrics from stored episodes. A value that is missing is left out and counted; it never becomes a zero."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from negotiation.evaluation.intervals import Estimate, estimate
from negotiation.evaluation.ranking import ranking
from negotiation.tasks.outcomes import clipped

EpisodeRow = Mapping[str, Any]
Prices = Mapping[str, tuple[float, float]]
"""Money per million prompt and completion tokens, by role."""


def measures(episode: EpisodeRow, prices: Prices) -> dict[str, float | None]:
    """One episode's value for each metric."""
    success, turns = episode["success"], episode["transcript"]
    values: dict[str, float | None] = {
        "sr": None if success is None else float(success),
        "at": None if success is None else len(turns) if success else episode["max_turns"],
        "at_success": len(turns) if success else None,
    }
    if episode["sl"] is not None:
        values |= {"sl": episode["sl"], "sl_clipped": clipped(episode["sl"])}
    if episode["points"] is not None:
        values |= {
            "points": episode["points"],
            "pareto": None if episode["pareto"] is None else float(episode["pareto"]),
        }
    if not turns:
        return values
    for aspect in turns[0]["quality"]:
        ratings = [turn["quality"][aspect] for turn in turns if turn["quality"][aspect] is not None]
        values[aspect] = fmean(ratings) if ratings else None
    usage = episode["agent_usage"]
    answers = _answers(episode)
    distinct = {tuple(re.findall(r"\w+", turn["text"].lower())) for turn in turns}
    values |= {
        "repeats": 1 - len(distinct) / len(turns),
        "ref": sum(draft["advice"] is not None for turn in turns for draft in turn["drafts"]),
        "calls_per_turn": sum(used["calls"] for used in usage.values()) / len(turns),
        "tokens_per_turn": sum(used["prompt_tokens"] + used["completion_tokens"] for used in usage.values())
        / len(turns),
        "seconds_per_turn": fmean(turn["seconds"] for turn in turns),
        "unreadable": answers.count(None) / len(answers) if answers else None,
    }
    if usage and all(role in prices for role in usage):
        costs = (
            used["prompt_tokens"] * prices[role][0] + used["completion_tokens"] * prices[role][1]
            for role, used in usage.items()
        )
        values["cost_per_turn"] = sum(costs) / 1e6 / len(turns)
    return values


def _answers(episode: EpisodeRow) -> list[object]:
    """Every verdict, rating and vote that a model was asked for; None for each that could not be read."""
    answers: list[object] = []
    for turn in episode["transcript"]:
        if turn["verdict"] is None or turn["verdict"]["estimator"] != "exact":
            answers.append(turn["verdict"])
        answers += turn["quality"].values()
        answers += [critique["approves"] for draft in turn["drafts"] for critique in draft["critiques"]]
    return answers


def summarise(episodes: Sequence[EpisodeRow], prices: Prices) -> dict[str, Estimate]:
    measured = [(episode["listing"], measures(episode, prices)) for episode in episodes]
    return _estimates(measured, proportions=("sr", "pareto"))


def _estimates(
    measured: Iterable[tuple[str, Mapping[str, float | None]]], proportions: Sequence[str] = ()
) -> dict[str, Estimate]:
    values: dict[str, list[float]] = {}
    listings: defaultdict[str, list[str]] = defaultdict(list)
    for listing, each in measured:
        for metric, value in each.items():
            values.setdefault(metric, [])
            if value is not None:
                values[metric].append(value)
                listings[metric].append(listing)
    return {metric: estimate(known, listings[metric], metric in proportions) for metric, known in values.items()}


def paired_difference(first: Sequence[EpisodeRow], second: Sequence[EpisodeRow], prices: Prices) -> dict[str, Estimate]:
    """First minus second, over the episodes that both played: the same scenario, persona and seed."""
    others = {episode["index"]: measures(episode, prices) for episode in second}
    gaps = []
    for episode in first:
        other = others.get(episode["index"], {})
        gap = {
            metric: value - theirs
            for metric, value in measures(episode, prices).items()
            if value is not None and (theirs := other.get(metric)) is not None
        }
        gaps.append((episode["listing"], gap))
    return _estimates(gaps)


def counts(episodes: Sequence[EpisodeRow]) -> dict[str, Any]:
    turns = [turn for episode in episodes for turn in episode["transcript"]]
    answers = [answer for episode in episodes for answer in _answers(episode)]
    return {
        "episodes": len(episodes),
        "listings": len({episode["listing"] for episode in episodes}),
        "missing": sum(episode["success"] is None for episode in episodes),
        "stops": dict(Counter(episode["stop"] for episode in episodes)),
        "turns": len(turns),
        "strategies": dict(Counter(turn["strategy"] for turn in turns if turn["strategy"]).most_common()),
        "unknown_strategy": sum(turn["unknown_strategy"] for turn in turns),
        "blocked": sum(len(turn["blocked"]) for turn in turns),
        "withheld": sum(turn["withheld"] for turn in turns),
        "answers": len(answers),
        "unreadable": answers.count(None),
        "estimators": dict(Counter(turn["verdict"]["estimator"] for turn in turns if turn["verdict"])),
        "usage": total_usage(episode[party] for episode in episodes for party in ("agent_usage", "usage")),
    }


def total_usage(usages: Iterable[Mapping[str, Mapping[str, int]]]) -> dict[str, dict[str, int]]:
    total: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for usage in usages:
        for role, used in usage.items():
            total[role].update(used)
    return {role: dict(used) for role, used in total.items()}


def compare(by_agent: Mapping[str, Sequence[EpisodeRow]], prices: Prices) -> dict[str, Any]:
    """The figures of metrics.json. A difference is the later agent minus the earlier."""
    figures = {
        "agents": {name: summarise(episodes, prices) for name, episodes in by_agent.items()},
        "differences": [
            {
                "agent": later,
                "baseline": earlier,
                "metrics": paired_difference(by_agent[later], by_agent[earlier], prices),
            }
            for earlier, later in combinations(by_agent, 2)
        ],
        "personas": {
            name: {
                kind: summarise([episode for episode in episodes if episode["persona_type"] == kind], prices)
                for kind in sorted({episode["persona_type"] for episode in episodes})
            }
            for name, episodes in by_agent.items()
        },
        "counts": {name: counts(episodes) for name, episodes in by_agent.items()},
    }
    return figures | {"ranking": ranking(figures)}
