"""What an actor does with one human turn: ask the agent what it would say there."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from negotiation.agents.plans import planner_input
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models
from negotiation.core.seeds import derive_seed
from negotiation.engines.planners.tiny import TinyPlanner
from negotiation.pipeline.evaluation.accountable import Accountable
from negotiation.runtime.store.shards import Row
from negotiation.stage.participants import Participant


@dataclass(frozen=True)
class HumanTurn:
    agent: str
    index: int
    before: Dialogue
    said: Message


@dataclass(frozen=True)
class PredictionJob:
    participants: Mapping[str, Participant]
    seed: int

    async def __call__(self, turn: HumanTurn, models: Models) -> Row:
        participant = self.participants[turn.agent]
        task, planner = participant.arena.task, participant.planner
        known = task.view(turn.before, task.agent)
        row = {"agent": turn.agent, "index": turn.index, "label": turn.said.strategy, "reference": turn.said.text}
        try:
            agent = Accountable(participant.agent(models), participant.design)
            move = await agent.act(known, derive_seed(self.seed, "corpus", turn.index))
        except ItemStopped:
            return row
        probabilities = [float(name == move.strategy) for name in task.strategies] if move.strategy else None
        if planner and not isinstance(planner, TinyPlanner):
            history = planner_input(known.messages, task.agent)
            (probabilities,) = await asyncio.to_thread(planner.first_step_probabilities, [history])
        return row | {"reply": move.text, "probabilities": probabilities}
