"""The metrics: those that every task has, a kind of outcome's, one for each aspect of quality, and the user's own."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from numbers import Real
from statistics import fmean
from typing import Any

from negotiation.agents.plugins import Plugin, load_plugins
from negotiation.config.evaluation import EvalSettings
from negotiation.core.episode import Episode, Metric
from negotiation.core.errors import UserError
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
    if episode.success is None:
        return None
    # The last word is no turn, or a deal that it made would take longer than any failure.
    return min(len(episode.turns), episode.max_turns) if episode.success else episode.max_turns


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
    """Names the further metrics of the runs at hand: the user's own, and other judges'. They hold until the next call,
    so that whatever shows the figures can name them."""
    _OF_THE_RUN.set(metrics)


def further_metrics() -> list[str]:
    return [each.name for each in _OF_THE_RUN.get()]


def built_in_metrics() -> dict[str, Metric]:
    return {each.name: each for each in (*METRICS, *(metric for kind in KINDS.values() for metric in kind.metrics))}


def all_metrics(aspects: Iterable[str] = ()) -> dict[str, Metric]:
    """Every metric by name, in the order in which they are shown."""
    first = [each for each in _OF_THE_RUN.get() if each.headline]
    declared = [*first, *built_in_metrics().values(), *map(rating_of, aspects), *_OF_THE_RUN.get()]
    return {metric.name: metric for metric in sorted(declared, key=lambda metric: _GROUPS.index(metric.group))}


def rating_of(aspect: str) -> Metric:
    """The metric of an aspect of quality. A task may name its aspects as it likes, even `sr`."""

    def mean(episode: Episode) -> float | None:
        ratings = [rating for turn in episode.turns if (rating := turn.quality.get(aspect)) is not None]
        return fmean(ratings) if ratings else None

    name = f"quality_{aspect}" if re.sub("^(quality_)*", "", aspect) in all_metrics() else aspect
    return Metric(name, label_of(name), "higher", mean, group="quality", listed=lambda episode: bool(episode.turns))


def metric_named(name: str) -> Metric:
    """Looks a metric up. Any other name than a declared one is taken for an aspect's."""
    return all_metrics().get(name) or Metric(name, label_of(name), "higher", lambda episode: None, group="quality")


def label_of(name: str) -> str:
    return name.replace("non_", "non-").replace("_", " ").capitalize()


def number_from(plugin: Plugin, value: Any) -> float:
    """Checks that the user's code gave a finite number."""
    # numpy's booleans are no numbers to `isinstance`.
    value = value.item() if hasattr(value, "item") and not getattr(value, "shape", ()) else value
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise UserError(f"{plugin.setting}={plugin.name} must give a finite number, not {value!r:.60}.")
    return float(value)


def own_metrics(settings: EvalSettings) -> list[Metric]:
    named = {f"eval.metrics#{place}": name for place, name in enumerate(settings.metrics)}
    metrics = [_own_metric(each) for each in load_plugins(named, settings.arguments, "eval").values()]
    taken = set(built_in_metrics())
    for metric in metrics:
        if metric.name in taken:
            raise UserError(f"eval.metrics: there is a metric {metric.name!r} already. Give yours another name.")
        taken.add(metric.name)
    return metrics


def _own_metric(plugin: Plugin) -> Metric:
    """Makes a user's metric. A bare function has its own name and docstring, and more of it is better."""
    if not isinstance(made := plugin.made(), Metric):
        name, meaning = plugin.name.partition(":")[2], " ".join((inspect.getdoc(plugin.code) or "").split())
        made = Metric(name, label_of(name), "higher", made, meaning=meaning)

    def of(episode: Episode) -> float | None:
        with plugin.answerable():
            value = made.of(episode)
        return None if value is None else number_from(plugin, value)

    return replace(made, of=of)
