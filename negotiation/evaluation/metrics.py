"""The metrics that every task has. A kind of outcome declares its own, and each aspect of quality is one too."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from statistics import fmean

from negotiation.core.episode import Episode, Metric
from negotiation.tasks.outcomes import KINDS

_GROUPS = ("goal", "quality", "cost")


def answers_in(episode: Episode) -> list[object]:
    """Every verdict, rating and vote that a model was asked for; None for each that could not be read."""
    answers: list[object] = []
    for turn in episode.turns:
        if turn.verdict is None or turn.verdict.estimator != "exact":
            answers.append(turn.verdict)
        answers += turn.quality.values()
        answers += [critique.approves for draft in turn.drafts for critique in draft.critiques]
    return answers


def _turns_taken(episode: Episode) -> int | None:
    return None if episode.success is None else len(episode.turns) if episode.success else episode.max_turns


def _repeats(episode: Episode) -> int:
    return len(episode.turns) - len({tuple(re.findall(r"\w+", turn.text.lower())) for turn in episode.turns})


def _rewrites(episode: Episode) -> int | None:
    return sum(draft.advice is not None for turn in episode.turns for draft in turn.drafts) if episode.turns else None


def _unreadable(episode: Episode) -> float | None:
    answers = answers_in(episode)
    return answers.count(None) / len(answers) if answers else None


def _seconds(episode: Episode) -> float | None:
    was_cached = any("cached" in used for used in episode.agent_usage.values())
    return None if was_cached else sum(turn.seconds for turn in episode.turns)


def _used(*units: str) -> Callable[[Episode], int]:
    return lambda episode: sum(used[unit] for used in episode.agent_usage.values() for unit in units)


def _a_turn(name: str, label: str, meaning: str, total: Callable[[Episode], float | None], decimals: int = 2) -> Metric:
    def mean(episode: Episode) -> float | None:
        return None if not episode.turns or (found := total(episode)) is None else found / len(episode.turns)

    return Metric(name, label, "lower", mean, group="cost", meaning=meaning, decimals=decimals)


METRICS = [
    Metric(
        "sr",
        "SR",
        "higher",
        lambda episode: episode.success,
        meaning="success rate, the share of dialogues that reach the goal.",
        share=True,
        listed=lambda episode: True,
    ),
    Metric(
        "at",
        "AT",
        "lower",
        _turns_taken,
        meaning="average turns, a failure counting as the cap.",
        decimals=1,
        listed=lambda episode: True,
    ),
    Metric(
        "at_success",
        "AT, successes",
        "lower",
        lambda episode: len(episode.turns) if episode.success else None,
        meaning="average turns, of the successes alone.",
        decimals=1,
        listed=lambda episode: True,
        applies=lambda episode: episode.success is not False,
    ),
    _a_turn(
        "repeats", "Repeated messages", "the share of its messages that repeat one of its own, word for word.", _repeats
    ),
    Metric(
        "ref",
        "Rewrites",
        "lower",
        _rewrites,
        group="cost",
        meaning="drafts that the critics sent back, in a dialogue.",
        decimals=1,
    ),
    _a_turn(
        "calls_per_turn", "Calls a turn", "the agent's model calls, with its critics'.", _used("calls"), decimals=1
    ),
    _a_turn(
        "tokens_per_turn",
        "Tokens a turn",
        "the tokens read and written in those calls.",
        _used("prompt_tokens", "completion_tokens"),
        decimals=0,
    ),
    _a_turn(
        "seconds_per_turn",
        "Seconds a turn",
        "the agent's time to answer, with any wait for a busy server; not measured where the cache answered.",
        _seconds,
    ),
    _a_turn("cost_per_turn", "Cost a turn", "the price of those calls.", lambda episode: episode.cost, decimals=5),
    Metric(
        "unreadable",
        "Unreadable share",
        "lower",
        _unreadable,
        meaning="the share of verdicts, ratings and votes that could not be read.",
        group="cost",
        decimals=3,
        listed=lambda episode: bool(episode.turns),
        applies=lambda episode: bool(answers_in(episode)),
    ),
]


_OF_THE_RUN: ContextVar[Sequence[Metric]] = ContextVar("metrics", default=())


def use_metrics(metrics: Sequence[Metric]) -> None:
    """Those that the runs at hand have besides: the user's own, and other judges'. They hold until the next call, so
    that whatever shows the figures can name them."""
    _OF_THE_RUN.set(metrics)


def further_metrics() -> list[str]:
    return [each.name for each in _OF_THE_RUN.get()]


def built_in_metrics() -> dict[str, Metric]:
    return {each.name: each for each in (*METRICS, *(metric for kind in KINDS.values() for metric in kind.metrics))}


def all_metrics(aspects: Iterable[str] = ()) -> dict[str, Metric]:
    """By name, in the order in which they are shown."""
    first = [each for each in _OF_THE_RUN.get() if each.headline]
    declared = [*first, *built_in_metrics().values(), *map(rating_of, aspects), *_OF_THE_RUN.get()]
    return {metric.name: metric for metric in sorted(declared, key=lambda metric: _GROUPS.index(metric.group))}


def rating_of(aspect: str) -> Metric:
    """A task may name its aspects as it likes, even `sr`."""

    def mean(episode: Episode) -> float | None:
        ratings = [rating for turn in episode.turns if (rating := turn.quality.get(aspect)) is not None]
        return fmean(ratings) if ratings else None

    name = f"quality_{aspect}" if re.sub("^(quality_)*", "", aspect) in all_metrics() else aspect
    return Metric(name, label_of(name), "higher", mean, group="quality", listed=lambda episode: bool(episode.turns))


def metric_named(name: str) -> Metric:
    """Any other name than a declared one is an aspect's."""
    return all_metrics().get(name) or Metric(name, label_of(name), "higher", lambda episode: None, group="quality")


def label_of(name: str) -> str:
    return name.replace("non_", "non-").replace("_", " ").capitalize()
