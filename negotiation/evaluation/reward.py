"""Rewards: ProDSP's goal-oriented one, the baselines', and the user's own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from negotiation.agents.plugins import Plugin
from negotiation.config import RewardSettings
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.evaluation.metrics import number_from

PPDPP_TURN_REWARD = -0.1


@dataclass(frozen=True)
class Played:
    """The quality of each turn, and what the end is worth. An agent that fails forfeits every turn that was left, and
    pays for each: otherwise failing would be a way to save their cost."""

    qualities: Sequence[float | None]
    outcome: float
    success: bool | None = None
    forfeited: int = 0
    episode: Episode | None = None


Pay = Callable[[Played, RewardSettings], list[float]]
"""A reward for each turn, the forfeited ones last."""


def turn_quality(ratings: Mapping[str, float | None], overlap: float | None, settings: RewardSettings) -> float | None:
    """The weighted mean, in [0, 1], of the ratings and of ROUGE-L to a human's reply. None if neither is there."""
    scores = [((rating - 1) / 4, settings.weights.get(name, 1.0)) for name, rating in ratings.items() if rating]
    scores += [] if overlap is None else [(overlap, settings.rouge_weight)]
    total = sum(weight for _, weight in scores)
    return sum(score * weight for score, weight in scores) / total if total else None


def paid_for_the_end(played: Played, settings: RewardSettings) -> list[float]:
    """PPDPP's and TRIP's rewards: every turn costs, but the last of a success earns the outcome."""
    last = played.outcome if played.success or played.forfeited else settings.failure
    return [*[PPDPP_TURN_REWARD] * (len(played.qualities) + played.forfeited - 1), last]


def paid_by_turn(played: Played, settings: RewardSettings) -> list[float]:
    """ProDSP's rewards. A turn of unknown quality takes the mean of the others, so that it is neither punished nor
    favoured. A forfeited one has the lowest."""
    qualities, forfeited = played.qualities, played.forfeited
    known = [quality for quality in qualities if quality is not None]
    unknown = fmean(known) if known else 0.0 if settings.form == "paper" or forfeited else 1.0
    filled = [unknown if quality is None else quality for quality in qualities] + [0.0] * forfeited
    if settings.form == "paper":
        # Success ends the episode and so the pay: this form rewards stalling.
        return filled
    rewards = [settings.quality_weight * (quality - 1) - settings.turn_cost for quality in filled]
    rewards[-1] += played.outcome
    return rewards


def by_plan(rewards: Sequence[float], plans: int) -> list[float]:
    """A reward for each plan. The last also bears the turns that were forfeited after it."""
    return [*rewards[: plans - 1], sum(rewards[plans - 1 :])] if plans else []


@dataclass(frozen=True)
class OwnReward:
    """The user's `reward.function`."""

    plugin: Plugin

    @cached_property
    def _function(self) -> Any:
        return self.plugin.made()

    def by_turn(self, episode: Episode) -> list[float]:
        """A reward for each turn. A single number is paid at the end, even of an episode with no turn."""
        with self.plugin.answerable():
            paid = self._function(episode)
        if not isinstance(paid, Iterable):
            return [*[0.0] * (len(episode.turns) - 1), number_from(self.plugin, paid)]
        rewards: Sequence[Any] = list(paid)
        if len(rewards) != len(episode.turns):
            raise UserError(
                f"reward.function={self.plugin.name} gave {len(rewards)} rewards for {len(episode.turns)} turns."
            )
        return [number_from(self.plugin, each) for each in rewards] or [0.0]
