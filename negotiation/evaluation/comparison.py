"""The figures of metrics.json: each agent's estimates and counts, and the paired differences between agents."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

from negotiation.core.episode import Episode, Usage
from negotiation.core.metric import Metric
from negotiation.evaluation.intervals import Estimate, difference, estimate
from negotiation.evaluation.metrics import all_metrics, answers_in
from negotiation.evaluation.ranking import ranking


@dataclass(frozen=True)
class _Measured:
    """`beside` are the metrics that have nothing to measure in this episode, and so do not miss it."""

    listing: str
    values: Mapping[str, float | None]
    beside: set[str]


def _measured(episodes: Iterable[Episode], only: Container[str] | None = None) -> Iterator[_Measured]:
    @cache
    def rating(*aspects: str) -> list[tuple[str, Metric]]:
        return [(name, each) for name, each in all_metrics(aspects).items() if only is None or name in only]

    for episode in episodes:
        metrics = rating(*episode.turns[0].quality if episode.turns else ())
        values = {
            name: value for name, each in metrics if (value := each.of(episode)) is not None or each.listed(episode)
        }
        yield _Measured(episode.listing, values, {name for name, each in metrics if not each.applies(episode)})


def summarise(episodes: Iterable[Episode], planned: int = 0, only: Container[str] | None = None) -> dict[str, Estimate]:
    return _estimates(list(_measured(episodes, only)), planned, estimate)


def _paired(first: Mapping[int, _Measured], second: Mapping[int, _Measured], planned: int) -> dict[str, Estimate]:
    """First minus second, over the episodes that both played: the same scenario, persona and seed."""
    gaps = []
    for own, other in ((first[index], second[index]) for index in first if index in second):
        gap = {
            metric: value - their
            for metric, value in own.values.items()
            if value is not None and (their := other.values.get(metric)) is not None
        }
        gaps.append(_Measured(own.listing, gap, own.beside | other.beside))
    return _estimates(gaps, max(planned, len(first), len(second)), difference)


def _estimates(
    measured: Sequence[_Measured], planned: int, estimator: Callable[[list[float], list[str], bool], Estimate]
) -> dict[str, Estimate]:
    estimates, shares = {}, [name for name, metric in all_metrics().items() if metric.share]
    for name in dict.fromkeys(name for each in measured for name in each.values):
        known = [(each.listing, float(value)) for each in measured if (value := each.values.get(name)) is not None]
        found = estimator([value for _, value in known], [listing for listing, _ in known], name in shares)
        due = max(planned, len(measured)) - sum(name in each.beside for each in measured)
        if found["n"] < due:
            found["of"] = due
        estimates[name] = found
    return estimates


def counts(episodes: Sequence[Episode]) -> dict[str, Any]:
    turns = [turn for episode in episodes for turn in episode.turns]
    answers = [answer for episode in episodes for answer in answers_in(episode)]
    return {
        "episodes": len(episodes),
        "listings": len({episode.listing for episode in episodes}),
        "missing": sum(episode.success is None for episode in episodes),
        "agent_failures": sum(episode.agent_failed for episode in episodes),
        "stops": dict(Counter(episode.stop for episode in episodes)),
        "turns": len(turns),
        "strategies": dict(Counter(turn.strategy for turn in turns if turn.strategy).most_common()),
        "unknown_strategy": sum(turn.unknown_strategy for turn in turns),
        "blocked": sum(len(turn.blocked) for turn in turns if not turn.act),
        "withheld": sum(turn.withheld for turn in turns),
        "moves": dict(Counter(turn.choice for turn in turns if turn.choice).most_common()),
        "replaced": sum(turn.replaced for turn in turns),
        "wordings": dict(Counter(turn.wording for turn in turns if turn.wording).most_common()),
        "answers": len(answers),
        "unreadable": answers.count(None),
        "estimators": dict(Counter(turn.verdict.estimator for turn in turns if turn.verdict)),
        "usage": total_usage(usage for episode in episodes for usage in (episode.agent_usage, episode.usage)),
    }


def total_usage(usages: Iterable[Usage]) -> dict[str, dict[str, int]]:
    total: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for usage in usages:
        for role, used in usage.items():
            total[role].update(used)
    return {role: dict(used) for role, used in total.items()}


def compare(by_agent: Mapping[str, Sequence[Episode]], planned: int = 0) -> dict[str, Any]:
    """Each agent was to play `planned` episodes. A difference is the later agent minus the earlier."""
    measured = {
        name: dict(zip((each.index for each in episodes), _measured(episodes), strict=True))
        for name, episodes in by_agent.items()
    }
    figures = {
        "agents": {name: _estimates(list(own.values()), planned, estimate) for name, own in measured.items()},
        "differences": [
            {"agent": later, "baseline": earlier, "metrics": _paired(measured[later], measured[earlier], planned)}
            for earlier, later in combinations(by_agent, 2)
        ],
        "personas": {
            name: {
                kind: _estimates(
                    [measured[name][each.index] for each in episodes if each.persona_type == kind], 0, estimate
                )
                for kind in sorted({episode.persona_type for episode in episodes})
            }
            for name, episodes in by_agent.items()
        },
        "counts": {name: counts(episodes) for name, episodes in by_agent.items()},
    }
    return figures | {"ranking": ranking(figures)}
