"""A writer that needs no model. It picks at random among sensible moves, so it teaches the format and not the skill."""

from collections.abc import Mapping
from dataclasses import dataclass

from negotiation.agents.acts.deciders import Decision
from negotiation.agents.acts.player import Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import strategies_for, view_in
from negotiation.agents.counterparts.rules import price_of
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import Move
from negotiation.core.seeds import random_for
from negotiation.game.seats import MOVES
from negotiation.tasks import Task

_WEIGHTS = dict.fromkeys(MOVES, 1.0) | {"talk": 1.5, "leave": 0.1, "accept": 2.0}


@dataclass(frozen=True)
class ScriptedWriter:
    """An agent in prose that says the task's scripted lines."""

    task: Task

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        weights = await self.prior(dialogue, seed)
        (strategy,) = random_for(seed, "strategy").choices(list(weights), list(weights.values()))
        return Move(await self.write(dialogue, strategy, seed), strategy)

    async def prior(self, dialogue: Dialogue, seed: int) -> Mapping[str, float]:
        has_offered = bool(self._own_offers(dialogue))
        sensible = {
            "open": not self.task.turns(dialogue),
            "talk": True,
            "first-offer": not has_offered,
            "offer": has_offered,
            "accept": has_offered,
        }
        weights = {name: move.weight * sensible[move.act] for name, move in self.task.spec.script.items()}
        return {name: weight / sum(weights.values()) for name, weight in weights.items()}

    async def write(self, dialogue: Dialogue, strategy: str, seed: int) -> str:
        task, price, scenario = self.task, price_of(self.task), dialogue.scenario
        move, random = task.spec.script[strategy], random_for(seed, "line")
        anchor = price.anchor_of(scenario)
        theirs = [anchor, *price.offers_by(task.counterpart, dialogue)][-1]
        mine = [price.aim_of(scenario, task.agent), *self._own_offers(dialogue)][-1]
        amount = (
            theirs if move.act == "accept" else price.rounded(mine + random.uniform(0, 0.6) * (theirs - mine), scenario)
        )
        return task.fill(random.choice(move.lines[task.agent]), scenario, task.agent, price=price.money(amount))

    def _own_offers(self, dialogue: Dialogue) -> list[float]:
        return price_of(self.task).offers_by(self.task.agent, dialogue, since=dialogue.opening)


@dataclass(frozen=True)
class ScriptedMoves:
    """The scripted writer under binding acts. Its lines point to the next sentence, which has the figures."""

    task: Task

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task, view, random = self.task, view_in(self.task, dialogue), random_for(seed, "move")
        menu, scenario = view.menu(), dialogue.scenario
        (move,) = random.choices(list(menu), [_WEIGHTS[each] for each in menu])
        strategy, line = random.choice(strategies_for(task, menu[move], view) or [None]), ""
        if scripted := task.spec.script.get(strategy or ""):
            price = (
                "this" if task.deal.is_read_by_rule else task.deal.phrase(menu[move].terms or {"price": 0}, scenario)
            )
            line = task.fill(random.choice(scripted.lines[task.agent]), scenario, task.agent, price=price)
        return await Voice(task, Reader(task)).say(dialogue, view, Decision(menu[move], strategy, move, cue=line), seed)
