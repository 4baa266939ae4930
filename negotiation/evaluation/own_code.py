"""A user's own metrics and reward, as functions of an episode."""

import inspect
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

from negotiation.agents.plugins import Plugin, load_plugins
from negotiation.config.evaluation import EvalSettings
from negotiation.core.episode import Episode, Metric
from negotiation.core.errors import UserError
from negotiation.evaluation.metrics import built_in_metrics, label_of


def _number(plugin: Plugin, value: Any) -> float:
    # numpy's booleans are no numbers to `isinstance`.
    value = value.item() if hasattr(value, "item") and not getattr(value, "shape", ()) else value
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise UserError(f"{plugin.setting}={plugin.name} must give a finite number, not {value!r:.60}.")
    return float(value)


def own_metrics(settings: EvalSettings) -> list[Metric]:
    named = {f"eval.metrics#{place}": name for place, name in enumerate(settings.metrics)}
    metrics = [_metric(each) for each in load_plugins(named, settings.arguments, "eval").values()]
    taken = set(built_in_metrics())
    for metric in metrics:
        if metric.name in taken:
            raise UserError(f"eval.metrics: there is a metric {metric.name!r} already. Give yours another name.")
        taken.add(metric.name)
    return metrics


def _metric(plugin: Plugin) -> Metric:
    """A bare function is named after itself and explained by its docstring, and more of it is better."""
    if not isinstance(made := plugin.made(), Metric):
        name, meaning = plugin.name.partition(":")[2], " ".join((inspect.getdoc(plugin.code) or "").split())
        made = Metric(name, label_of(name), "higher", made, meaning=meaning)

    def of(episode: Episode) -> float | None:
        with plugin.answerable():
            value = made.of(episode)
        return None if value is None else _number(plugin, value)

    return replace(made, of=of)


@dataclass(frozen=True)
class OwnReward:
    plugin: Plugin

    @cached_property
    def _function(self) -> Any:
        return self.plugin.made()

    def by_turn(self, episode: Episode) -> list[float]:
        """One number is paid at the end, and so is there even for an episode with no turn."""
        with self.plugin.answerable():
            paid = self._function(episode)
        if not isinstance(paid, Iterable):
            return [*[0.0] * (len(episode.turns) - 1), _number(self.plugin, paid)]
        rewards: Sequence[Any] = list(paid)
        if len(rewards) != len(episode.turns):
            raise UserError(
                f"reward.function={self.plugin.name} gave {len(rewards)} rewards for {len(episode.turns)} turns."
            )
        return [_number(self.plugin, each) for each in rewards] or [0.0]
