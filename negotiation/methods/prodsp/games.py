"""A planner's games against opponents on columns, and its validation. Games need no words and no actors, so the trainer
plays them itself, in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from negotiation.agents.acts.seat import parts_of
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.play import episode_of
from negotiation.core.errors import UserError
from negotiation.core.protocols import Plan, Step
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.reward import OwnReward
from negotiation.game.columns import at
from negotiation.game.game import Case, Game, batches
from negotiation.game.seats import MOVES, Seats
from negotiation.game.table import Acts
from negotiation.llm.client.endpoint import Endpoint
from negotiation.methods.prodsp.rollouts import History, Play
from negotiation.runtime.store.storage import Place
from negotiation.stages.cases import dialogues_of, se_of
from negotiation.stages.endpoints import finish
from negotiation.tasks import Task

if TYPE_CHECKING:
    from negotiation.methods.prodsp.networks.network import PlannerNetwork
    from negotiation.stages.training.tunable import Weights

# Each case is played so often, and a game is paid what it made beyond the others. That takes the case's draws out.
_PLAYS_A_CASE = 8
_MOST_AT_ONCE = 512


class PlayedGame(NamedTuple):
    """One finished game, which is at `place` in its batch, with the planner's steps."""

    steps: list[Step]
    se: float
    batch: Game
    place: tuple[int, ...]

    def paid(self, task: Task, reward: OwnReward | None) -> list[float]:
        """The reward of each turn."""
        if reward:
            return reward.by_turn(episode_of(task, self.batch.of_table(self.place)))
        return [*[0.0] * (len(self.steps) - 1), self.se]


def played(
    cases: Sequence[Case], plays: int, network: "PlannerNetwork", random: Random | None, version: int = 0
) -> list[list[PlayedGame]]:
    """Plays each case so many times. Without `random`, the likeliest plan is taken."""
    labels, found = network.layout.strategies, [list[PlayedGame]() for _ in cases]
    moves = [MOVES.index(parts_of(label)[0]) for label in labels]
    for places, game in batches(cases):
        shape = (plays, len(places))
        steps = {place: list[Step]() for place in np.ndindex(shape)}
        while game.is_under_way:
            seats, is_open, chosen = game.seats, np.broadcast_to(game.table.is_open, shape), np.zeros(shape, int)
            inputs = network.inputs_of(seats.figures, is_open)
            open_places = map(tuple, np.argwhere(is_open).tolist())
            for place, own, (plan, log_prob) in zip(open_places, inputs, _plans(network, inputs, random), strict=True):
                steps[place].append(Step(own, Plan(tuple(labels[index] for index in plan), log_prob, version), 0.0))
                chosen[place] = moves[plan[0]]
            game = game.step(seats.move(chosen))
        reward = game.reward
        for place, own in steps.items():
            found[places[place[-1]]].append(PlayedGame(own, at(reward, place), game, place))
    return found


def _plans(
    network: "PlannerNetwork", inputs: Sequence[object], random: Random | None
) -> Iterator[tuple[list[int], float]]:
    for some in (inputs[first : first + _MOST_AT_ONCE] for first in range(0, len(inputs), _MOST_AT_ONCE)):
        seeds = [random and random.getrandbits(31) for _ in some]
        yield from zip(*network.decode(network.tokenize(some), seeds), strict=True)


@dataclass(frozen=True)
class GameRollouts:
    """The games of each update of PPO."""

    cases: Cases
    start: Place
    episodes: int
    reward: OwnReward | None = None

    @contextmanager
    def __call__(self) -> Iterator[Play]:
        from negotiation.methods.prodsp.networks.storage import load_network

        yield partial(self._play, load_network(self.start.on_disk()))

    def _play(
        self, network: "PlannerNetwork", weights: "Weights", history: History
    ) -> tuple[list[list[Step]], dict[str, float]]:
        version, plays = len(history), min(_PLAYS_A_CASE, self.episodes)
        if not (cases := self.cases.drawn(self.episodes // plays, version)):
            raise UserError("No training case has terms within both sides' limits, so there is nothing to learn from.")
        network.load_weights(weights)
        by_case = played(cases, plays, network, Random(derive_seed(self.cases.seed, "plans", version)), version)
        trajectories, totals = [], list[float]()
        for rollouts in by_case:
            paid = [each.paid(self.cases.task, self.reward) for each in rollouts]
            totals += (rewards := list(map(sum, paid)))
            for rollout, own, total in zip(rollouts, paid, rewards, strict=True):
                earned = [*own[:-1], own[-1] - (sum(rewards) - total) / max(1, plays - 1)]
                trajectories.append(
                    [replace(step, reward=each) for step, each in zip(rollout.steps, earned, strict=False)]
                )
        ended = [each for rollouts in by_case for each in rollouts]
        figures = {
            "se": fmean(each.se for each in ended),
            "agreement": fmean(at(each.batch.table.agreed, each.place) for each in ended),
            "turns": fmean(map(len, trajectories)),
        }
        return trajectories, figures | ({"own_reward": fmean(totals)} if self.reward else {})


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

    def __call__(self, network: "PlannerNetwork") -> Callable[["Weights"], float] | None:
        """A function from weights to their mean `measure` on the same cases, or None where no case has a deal."""
        in_games = self.cases.opponents.plays_games
        draw = partial(self.cases.drawn, self.count, "validation")
        cases = draw() if in_games else []

        def se(weights: "Weights") -> float:
            network.load_weights(weights)
            if not in_games:
                return self._in_dialogues(network)
            games = played(draw() if self.meets_itself else cases, 1, network, None)
            return fmean(sum(each.paid(self.cases.task, self.reward)) for (each,) in games)

        return se if cases or self.cases.starts(self.count, "validation") else None

    def _in_dialogues(self, network: "PlannerNetwork") -> float:
        def planner(seats: Seats) -> Acts:
            ((plan, _),) = _plans(network, network.inputs_of(seats.figures, np.ones(1, bool)), None)
            return seats.move(MOVES.index(parts_of(network.layout.strategies[plan[0]])[0]))

        (episodes,) = finish(dialogues_of([planner], self.cases, range(self.count), "validation", self.endpoints))
        return fmean(sum(self.reward.by_turn(each)) if self.reward else se_of(each) for each in episodes)
