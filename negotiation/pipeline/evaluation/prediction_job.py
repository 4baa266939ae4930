"""What an actor does with one human turn: ask the agent what it would say there."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from negotiation.agents.assembly import responding
from negotiation.agents.plans import planner_input
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models
from negotiation.core.seeds import derive_seed
from negotiation.judges.choice import Chooser
from negotiation.judges.quality import strategy_in
from negotiation.pipeline.evaluation.agent_errors import ErrorCatcher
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
    has_a_judge: bool

    async def __call__(self, turn: HumanTurn, models: Models) -> Row:
        row = {"agent": turn.agent, "index": turn.index, "label": turn.said.strategy, "reference": turn.said.text}
        try:
            reply, odds = await self._predicted(turn, models, derive_seed(self.seed, "corpus", turn.index))
        except ItemStopped:
            return row
        return row | {"reply": reply, "probabilities": odds}

    async def _predicted(self, turn: HumanTurn, models: Models, seed: int) -> tuple[str, Sequence[float] | None]:
        participant = self.participants[turn.agent]
        arena, design, planner = participant.arena, participant.design, participant.planner
        task, known = arena.task, arena.task.view(turn.before, arena.task.agent)
        if design.speaks:
            reply = await responding(design, arena, models, planner).reply(known)
            return reply.text, [reply.probabilities[name] for name in task.strategies]
        move = await ErrorCatcher(participant.agent(models), design).act(known, seed)
        if planner:
            (odds,) = await asyncio.to_thread(planner.first_step_probabilities, [planner_input(known.messages, task)])
            by_name = dict(zip(planner.strategies, odds, strict=True))
            return move.text, [by_name.get(name, 0.0) for name in task.strategies]
        if move.strategy or design.tags or not self.has_a_judge:
            return move.text, [float(name == move.strategy) for name in task.strategies] if move.strategy else None
        judge = Chooser(task.reading(["observer", "options", "strategy_used"]), models["judge"], arena.votes)
        return move.text, await strategy_in(judge, task.view(known.then(Message(task.agent, move.text)), None), seed)
