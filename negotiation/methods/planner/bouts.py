"""A planner's dialogues against coded opponents. They need no words and no actors, so the trainer plays them itself,
all at once, turn by turn."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING

from negotiation.agents.deciding import planned_move
from negotiation.agents.plans import figures_input
from negotiation.core.errors import UserError
from negotiation.core.protocols import Plan, Step
from negotiation.core.seeds import derive_seed
from negotiation.counterparts.cases import Cases
from negotiation.deals.bout import Bout
from negotiation.evaluation.bouts import episode_of
from negotiation.evaluation.own_code import OwnReward
from negotiation.methods.planner.rollouts import History
from negotiation.runtime.store.storage import Place

if TYPE_CHECKING:
    from negotiation.engines.planners.network import PlannerNetwork, Weights
    from negotiation.methods.planner.training.jobs import Play

# Each case is played so often, and a dialogue is paid what it made beyond the others. That takes the case's luck out.
_PLAYS_A_CASE = 8
_MOST_AT_ONCE = 512


def played(
    bouts: Sequence[Bout], network: "PlannerNetwork", random: Random | None, version: int = 0
) -> tuple[list[Bout], list[list[Step]]]:
    """To their ends, with the steps of each. Without `random`, the likeliest plan is taken."""
    bouts, steps, labels = list(bouts), [list[Step]() for _ in bouts], network.layout.strategies
    while under_way := [place for place, bout in enumerate(bouts) if bout.table.status == "open"][:_MOST_AT_ONCE]:
        views = [bouts[place].view for place in under_way]
        histories = [figures_input(view.figures, network.exact) for view in views]
        plans, log_probs = network.decode(
            network.tokenize(histories), [random and random.getrandbits(31) for _ in views]
        )
        for place, view, history, plan, log_prob in zip(under_way, views, histories, plans, log_probs, strict=True):
            steps[place].append(Step(history, Plan(tuple(labels[index] for index in plan), log_prob, version), 0.0))
            bouts[place] = bouts[place].after(planned_move(view, labels[plan[0]])[1])
    return bouts, steps


@dataclass(frozen=True)
class BoutRollouts:
    cases: Cases
    start: Place
    episodes: int
    reward: OwnReward | None = None

    @contextmanager
    def __call__(self) -> Iterator["Play"]:
        from negotiation.engines.planners.storage import load_planner

        yield partial(self._play, load_planner(self.start.on_disk()))

    def _play(
        self, network: "PlannerNetwork", weights: "Weights", history: History
    ) -> tuple[list[list[Step]], dict[str, float]]:
        version, plays = len(history), min(_PLAYS_A_CASE, self.episodes)
        if not (cases := self.cases.bouts(self.episodes // plays, version)):
            raise UserError("No training case has terms within both sides' limits, so there is nothing to learn from.")
        network.load_weights(weights)
        random = Random(derive_seed(self.cases.seed, "plans", version))
        ended, steps = played([each for each in cases for _ in range(plays)], network, random, version)
        paid = [_paid(self.cases, bout, self.reward) for bout in ended]
        rewards = list(map(sum, paid))
        for place, own in enumerate(steps):
            others = (sum(rewards[place - place % plays :][:plays]) - rewards[place]) / max(1, plays - 1)
            earned = [*paid[place][:-1], paid[place][-1] - others]
            own[:] = [replace(step, reward=each) for step, each in zip(own, earned, strict=False)]
        agreed = fmean(bout.table.status == "agreed" for bout in ended)
        figures = {"se": fmean(bout.reward for bout in ended), "agreement": agreed, "turns": fmean(map(len, steps))}
        return steps, figures | ({"own_reward": fmean(rewards)} if self.reward else {})


def _paid(cases: Cases, bout: Bout, reward: OwnReward | None) -> list[float]:
    """For each turn."""
    if reward:
        return reward.by_turn(episode_of(cases.task, bout))
    return [*[0.0] * (len(bout.table.sides[bout.role].turns) - 1), bout.reward]


@dataclass(frozen=True)
class Validation:
    cases: Cases
    count: int
    reward: OwnReward | None = None

    @property
    def measure(self) -> str:
        return "reward" if self.reward else "se"

    def __call__(self, start: Place) -> Callable[["Weights"], float] | None:
        """Its mean `measure`, on the same cases each time. None where none of them has a deal."""
        from negotiation.engines.planners.storage import load_planner

        network, bouts = load_planner(start.on_disk()), self.cases.bouts(self.count, "validation")

        def se(weights: "Weights") -> float:
            network.load_weights(weights)
            return fmean(sum(_paid(self.cases, bout, self.reward)) for bout in played(bouts, network, None)[0])

        return se if bouts else None
