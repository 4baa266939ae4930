"""The guard of an agent's limit under acts=text. It can miss a commitment in prose: only binding acts are safe."""

from dataclasses import dataclass, replace

from negotiation.agents.actor import Actor
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Move
from negotiation.core.seeds import derive_seed


@dataclass(frozen=True)
class Guarded:
    """An agent whose message is written again where the rules read it as going beyond its limit."""

    agent: Agent
    rewriter: Actor
    rewrites: int

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.rewriter.task
        first = move = await self.agent.act(dialogue, seed)
        if not move.text.strip():
            raise ItemStopped("agent_silent")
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
        return replace(
            move, act=None, drafts=first.drafts, plan=first.plan, thoughts=first.thoughts, blocked=tuple(blocked)
        )
