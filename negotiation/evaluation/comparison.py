"""The figures of metrics.json: each agent's estimates and counts, and the paired differences between agents."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any, TypeVar

from negotiation.core.episode import Episode, Metric, Usage
from negotiation.evaluation import across_seeds
from negotiation.evaluation.across_seeds import Observed
from negotiation.evaluation.intervals import FEWEST_TO_AGREE, NO_GAP, Estimate, difference, estimate
from negotiation.evaluation.metrics import all_metrics, answers_in, metric_named

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
Episodes = Mapping[str, Sequence[Episode]]
"""Each agent's episodes."""
Results = Mapping[str, Any]
"""What metrics.json holds."""


def grouped(pairs: Iterable[tuple[_Key, _Value]]) -> dict[_Key, list[_Value]]:
    """The values that go with each key, in the order in which they came."""
    groups: dict[_Key, list[_Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def headline(agents: Mapping[str, Mapping[str, Any]]) -> str:
    """The metric that says most about the task."""
    headlines = (name for name, metric in all_metrics().items() if metric.headline)
    return next((name for name in headlines if any(name in figures for figures in agents.values())), "sr")


def beyond_noise(difference: Mapping[str, Any] | None) -> bool:
    """Whether a difference is more than chance. A corrected p-value decides where there is one, and otherwise an
    interval that excludes 0 or, with no spread and so no interval, the sign test."""
    if not difference:
        return False
    if "p_holm" in difference:
        return bool(difference["p_holm"] < 0.05)
    if "alike" in difference:
        return bool(difference["alike"] >= FEWEST_TO_AGREE and abs(difference["mean"]) > NO_GAP)
    return difference["low"] is not None and (difference["low"] > NO_GAP or difference["high"] < -NO_GAP)


def gap_between(figures: Results, agent: str, baseline: str) -> dict[str, Any] | None:
    """The agent's figure less the baseline's, in the headline metric."""
    for each in figures["differences"]:
        if {each["agent"], each["baseline"]} == {agent, baseline}:
            found = each["metrics"].get(headline(figures["agents"]))
            if found and found["mean"] is not None:
                turned = {"mean": found["mean"], "low": found["high"], "high": found["low"]}
                return {**found, **{name: end and -end for name, end in turned.items() if each["agent"] != agent}}
    return None


def ranking(figures: Results) -> dict[str, Any]:
    """Ranks the agents by the headline metric. Equal means share a rank, and an agent with no outcome has none."""
    metric = headline(figures["agents"])
    merit = metric_named(metric).merit
    means = {
        name: merit(own[metric]["mean"]) for name, own in figures["agents"].items() if own.get(metric, {}).get("n")
    }
    order = sorted(means, key=lambda name: -means[name])
    rows = [
        {
            "agent": name,
            "rank": 1 + sum(mean > means[name] + NO_GAP for mean in means.values()),
            "within_noise_of": [
                other for other in order if other != name and not beyond_noise(gap_between(figures, name, other))
            ],
        }
        for name in order
    ]
    return {"metric": metric, "agents": rows}


@dataclass(frozen=True)
class _Measured:
    """One episode's values. `beside` are the metrics that have nothing to measure in it, and so do not miss it."""

    listing: str
    seed: int
    values: Mapping[str, float | None]
    beside: set[str]


_ByCase = Mapping[tuple[int, int], _Measured]
"""By seed and index."""


def _measured(episodes: Iterable[Episode], only: Container[str] | None = None) -> Iterator[_Measured]:
    @cache
    def rating(*aspects: str) -> list[tuple[str, Metric]]:
        return [(name, each) for name, each in all_metrics(aspects).items() if only is None or name in only]

    for episode in episodes:
        metrics = rating(*episode.turns[0].quality if episode.turns else ())
        values = {
            name: value for name, each in metrics if (value := each.of(episode)) is not None or each.listed(episode)
        }
        yield _Measured(
            episode.listing, episode.seed, values, {name for name, each in metrics if not each.applies(episode)}
        )


Estimator = Callable[[Sequence[Observed], bool], Estimate]


def _resampling(estimator: Callable[[list[float], list[str], bool], Estimate]) -> Estimator:
    return lambda observed, share: estimator(
        [each.value for each in observed], [each.listing for each in observed], share
    )


def summarise(episodes: Iterable[Episode], planned: int = 0, only: Container[str] | None = None) -> dict[str, Estimate]:
    return _estimates(list(_measured(episodes, only)), planned, across_seeds.estimate)


def _gaps(first: _ByCase, second: _ByCase) -> list[_Measured]:
    """First minus second, over the episodes that both played: the same scenario, persona and seed."""
    gaps = []
    for own, other in ((first[case], second[case]) for case in first if case in second):
        gap = {
            metric: value - their
            for metric, value in own.values.items()
            if value is not None and (their := other.values.get(metric)) is not None
        }
        gaps.append(_Measured(own.listing, own.seed, gap, own.beside | other.beside))
    return gaps


def _between_runs(first: _ByCase, second: _ByCase) -> dict[str, Estimate]:
    """First minus second, over seeds. With the same seeds they are paired by seed, as they may share a warm-up."""
    if {seed for seed, _ in first} == {seed for seed, _ in second}:
        planned = max(len(first), len(second))
        return _estimates(_gaps(first, second), planned, lambda gaps, share: across_seeds.difference(gaps, (), share))
    estimates: dict[str, Estimate] = {}
    for name in dict.fromkeys(name for each in first.values() for name in each.values):
        sides = [
            {case: each for case, each in side.items() if each.values.get(name) is not None} for side in (first, second)
        ]
        shared = {index for _, index in sides[0]} & {index for _, index in sides[1]}
        own, other = (_observed([each for (_, index), each in side.items() if index in shared], name) for side in sides)
        estimates |= {name: across_seeds.difference(own, other, metric_named(name).share)} if shared else {}
    return estimates


def _observed(measured: Iterable[_Measured], name: str) -> list[Observed]:
    return [
        Observed(float(value), each.listing, each.seed)
        for each in measured
        if (value := each.values.get(name)) is not None
    ]


def _estimates(measured: Sequence[_Measured], planned: int, estimator: Estimator) -> dict[str, Estimate]:
    estimates, shares = {}, [name for name, metric in all_metrics().items() if metric.share]
    for name in dict.fromkeys(name for each in measured for name in each.values):
        found = estimator(_observed(measured, name), name in shares)
        due = max(planned, len(measured)) - sum(name in each.beside for each in measured)
        if found["n"] < due:
            found["of"] = due
        estimates[name] = found
    return estimates


def _with_holms_correction(differences: Sequence[Mapping[str, Any]]) -> None:
    """Adds to each p-value that after Holm's correction, which is for one metric over all the pairs of agents."""
    from statsmodels.stats.multitest import multipletests

    for name in {name for each in differences for name in each["metrics"]}:
        if family := [found for each in differences if "p" in (found := each["metrics"].get(name, {}))]:
            _, corrected, *_ = multipletests([each["p"] for each in family], method="holm")
            for found, p in zip(family, corrected, strict=True):
                found["p_holm"] = float(p)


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


def compare(by_agent: Episodes, planned: int = 0, between_runs: bool = False) -> dict[str, Any]:
    """Works out all the figures. Each agent was to play `planned` episodes a seed, and a difference is the later agent
    minus the earlier. One run's intervals are by resampling. Those `between_runs` are over seeds too, with p-values."""
    measured = {
        name: dict(zip(((each.seed, each.index) for each in episodes), _measured(episodes), strict=True))
        for name, episodes in by_agent.items()
    }
    estimator = across_seeds.estimate if between_runs else _resampling(estimate)

    def paired(first: _ByCase, second: _ByCase) -> dict[str, Estimate]:
        if between_runs:
            return _between_runs(first, second)
        return _estimates(_gaps(first, second), max(planned, len(first), len(second)), _resampling(difference))

    def by_type(name: str) -> dict[str, dict[str, Estimate]]:
        types = grouped((each.persona_type, measured[name][each.seed, each.index]) for each in by_agent[name])
        return {kind: _estimates(types[kind], 0, estimator) for kind in sorted(types)}

    differences = [
        {"agent": later, "baseline": earlier, "metrics": paired(measured[later], measured[earlier])}
        for earlier, later in combinations(by_agent, 2)
    ]
    if between_runs:
        _with_holms_correction(differences)
    figures = {
        "agents": {
            name: _estimates(list(own.values()), planned * len({seed for seed, _ in own}), estimator)
            for name, own in measured.items()
        },
        "differences": differences,
        "personas": {name: by_type(name) for name in by_agent},
        "counts": {name: counts(episodes) for name, episodes in by_agent.items()},
    }
    return figures | {"ranking": ranking(figures)}
