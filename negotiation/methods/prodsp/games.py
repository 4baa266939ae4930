"""A planner's games against opponents on columns, and its validation. Games need no words, so they are played in
batches: by the trainer itself, or by actors."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.play import episode_of
from negotiation.core.errors import UserError
from negotiation.core.protocols import Models
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.reward import OwnReward
from negotiation.game.game import Case, Game, batches
from negotiation.game.planner import PLACES, Choices, Weights
from negotiation.game.rows import Array
from negotiation.game.seats import Seats
from negotiation.game.table import Acts
from negotiation.llm.client.endpoint import Endpoint
from negotiation.methods.prodsp.experience import Experience, joined
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.rollouts import History, Play
from negotiation.runtime.cluster import node_id
from negotiation.runtime.items import Failed
from negotiation.runtime.store.storage import Place
from negotiation.stages.cases import dialogues_of, se_of
from negotiation.stages.endpoints import finish
from negotiation.stages.participants import planner_in
from negotiation.stages.workspace import Pace, pool_for

if TYPE_CHECKING:
    from negotiation.runtime.pool import ActorPool

PLAYS_A_CASE = 8
"""Each case is played so often, so that a play can be judged against the others."""
# An update's cases are drawn in so many shares whatever the number of actors, which then changes no result.
_SHARES = 12

Paid = Callable[[Game], Sequence[float]]
"""The reward of each of the agent's turns in one finished game."""


class BatchPlanner(Protocol):
    def choose(self, seats: Seats, draws: Array | None) -> tuple[Choices, Acts]:
        """Its plan at each open table, by uniform `draws` or else the likeliest, and the acts that those come to."""


class Games(NamedTuple):
    """Some finished games: their turns, and a list of each figure's value in every game."""

    turns: list[Experience]
    figures: dict[str, list[float]]
    node: str | None = None


def played(
    cases: Mapping[int, Case], planner: BatchPlanner, plays: int = 1, seed: int | None = None, paid: Paid | None = None
) -> Games:
    """Plays each of the numbered cases so many times, and pays `se` by default. Without a `seed`, the likeliest plan is
    taken. With one, a case's draws rest on its number."""
    found, numbers = Games([], {"se": [], "agreement": [], "turns": [], "reward": []}), np.array([*cases])
    for places, game in batches([*cases.values()]):
        shape, steps = (plays, len(places)), list[tuple[Choices, tuple[Array, ...]]]()
        game = game._replace(table=game.table._replace(is_open=np.broadcast_to(game.table.is_open, shape)))
        size = (game.table.max_turns + 1, plays, PLACES)
        draws = np.stack([np.random.default_rng([seed or 0, each]).random(size) for each in numbers[places]], 2)
        lengths = np.zeros(shape, int)
        while game.is_under_way:
            is_open = game.table.is_open
            choices, acts = planner.choose(game.seats, None if seed is None else draws[len(steps)][is_open])
            steps.append((choices, np.nonzero(is_open)))
            game, lengths = game.step(acts), lengths + is_open
        rewards = (np.arange(len(steps))[:, None, None] == lengths - 1) * game.reward
        for place in np.ndindex(shape) if paid else ():
            rewards[: lengths[place], *place] = paid(game.of_table(place)) if paid and lengths[place] else ()
        for step, (choices, (play, table)) in enumerate(steps):
            own = rewards[step, play, table]
            found.turns.append(Experience(choices, own, numbers[places][table], play, np.full(len(play), step)))
        for values, own in zip(
            found.figures.values(), (game.reward, game.table.agreed, lengths, rewards.sum(0)), strict=True
        ):
            values += np.broadcast_to(own, shape).ravel().tolist()
    return found


def summed_up(games: Sequence[Games]) -> tuple[Experience, dict[str, float]]:
    """All the turns of some games, and the means of their figures."""
    if not (turns := [each for own in games for each in own.turns]):
        raise UserError("No training case has terms within both sides' limits, so there is nothing to learn from.")
    means = {name: fmean(each for own in games for each in own.figures[name]) for name in games[0].figures}
    return joined(turns), means


def _paid_by(reward: OwnReward | None, cases: Cases) -> Paid | None:
    return (lambda game: reward.by_turn(episode_of(cases.task, game))) if reward else None


@dataclass(frozen=True)
class GameRollouts:
    """The games of each update of PPO. With a `pace`, its actors play them."""

    cases: Cases
    start: Place
    episodes: int
    reward: OwnReward | None = None
    pace: Pace | None = None

    @contextmanager
    def __call__(self) -> Iterator[Play]:
        if self.pace is None:
            yield lambda weights, history: self._reported([self._play(range(_SHARES), weights, len(history))])
        else:
            with pool_for(self._on_an_actor, {}, self.pace) as pool:
                yield partial(self._shared_out, pool, min(self.pace.workers, _SHARES))

    def _play(self, shares: range, weights: Weights, version: int) -> Games:
        # In self-play, this is also the opponents' copy.
        (planner := planner_in(load_planner, self.start, True)).load_weights(weights, version)
        plays = min(PLAYS_A_CASE, self.episodes)
        numbers = (range(share, self.episodes // plays, _SHARES) for share in shares)
        cases = {
            number: case
            for own in numbers
            for number, case in zip(own, self.cases.drawn(len(own), (version, own.start)), strict=False)
        }
        seed = derive_seed(self.cases.seed, "plans", version)
        return played(cases, planner, plays, seed, _paid_by(self.reward, self.cases))

    async def _on_an_actor(self, item: tuple[range, Awaitable[Weights], int], models: Models) -> Games:
        shares, weights, version = item
        return self._play(shares, await weights, version)._replace(node=node_id())

    def _shared_out(
        self, pool: "ActorPool[Any, Games]", actors: int, weights: Weights, history: History
    ) -> tuple[Experience, dict[str, float]]:
        import ray

        shared, games = ray.put(weights), []
        for outcomes in pool.map((range(first, _SHARES, actors), shared, len(history)) for first in range(actors)):
            for each in outcomes:
                if isinstance(each, Failed):
                    raise UserError(f"The games of update {len(history) + 1} could not be played. {each.reason}")
                games.append(each)
        turns, figures = self._reported(games)
        return turns, figures | {"nodes": len({each.node for each in games})}

    def _reported(self, games: Sequence[Games]) -> tuple[Experience, dict[str, float]]:
        turns, figures = summed_up(games)
        return turns, figures | ({"own_reward": figures["reward"]} if self.reward else {})


@dataclass(frozen=True)
class Validation:
    """The cases that choose a planner's checkpoint. Where it `meets_itself`, their opponents change as it trains."""

    cases: Cases
    count: int
    reward: OwnReward | None = None
    endpoints: Mapping[str, Endpoint] = field(default_factory=dict)
    meets_itself: bool = False

    @property
    def measure(self) -> str:
        return "reward" if self.reward else "se"

    def __call__(self, planner: Any) -> Callable[[Weights], float] | None:
        """A function from the planner's weights to their mean `measure` on the same cases, or None where no case has a
        deal."""
        in_games = self.cases.opponents.plays_games
        draw = partial(self.cases.drawn, self.count, "validation")
        cases = draw() if in_games else []

        def se(weights: Weights) -> float:
            planner.load_weights(weights, 0)
            if not in_games:
                return self._in_dialogues(planner)
            own = dict(enumerate(draw() if self.meets_itself else cases))
            return fmean(played(own, planner, paid=_paid_by(self.reward, self.cases)).figures["reward"])

        return se if cases or self.cases.starts(self.count, "validation") else None

    def _in_dialogues(self, planner: BatchPlanner) -> float:
        rules = [lambda seats: planner.choose(seats, None)[1]]
        (episodes,) = finish(dialogues_of(rules, self.cases, range(self.count), "validation", self.endpoints))
        return fmean(sum(self.reward.by_turn(each)) if self.reward else se_of(each) for each in episodes)
