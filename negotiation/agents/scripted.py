"""A writer that needs no model. It picks at random among sensible moves, so it teaches the format and not the skill."""

from collections.abc import Mapping
from dataclasses import dataclass

from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import Move
from negotiation.core.seeds import random_for
from negotiation.counterparts.rules import price_of
from negotiation.tasks import Task


@dataclass(frozen=True)
class ScriptedWriter:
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
