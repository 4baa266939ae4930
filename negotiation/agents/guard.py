"""Under acts=text, a message that the rules read as going beyond the agent's limit is written again. Prose can
commit in ways that they miss: only binding acts are safe."""

from dataclasses import dataclass, replace

from negotiation.agents.actor import Actor
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.protocols import Agent, Move
from negotiation.core.seeds import derive_seed


@dataclass(frozen=True)
class Guarded:
    agent: Agent
    rewriter: Actor
    rewrites: int

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.rewriter.task
        first = move = await self.agent.act(dialogue, seed)
        blocked: list[str] = []
        while (
            line := task.outcome.line_in_place_of(Message(task.agent, move.text, move.strategy), dialogue)
        ) is not None:
            blocked.append(move.text)
            if len(blocked) > self.rewrites:
                move = Move(task.fill(line, dialogue.scenario, None), withheld=True)
                break
            note = task.prompt("over_limit", draft=move.text)
            move = await self.rewriter.draft(dialogue, derive_seed(seed, "guard", len(blocked)), note)
        return replace(move, drafts=first.drafts, plan=first.plan, thoughts=first.thoughts, blocked=tuple(blocked))
