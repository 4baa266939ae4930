"""ProDSP's agent: a small planner picks the next strategies, and a frozen chat model writes the message."""

from dataclasses import dataclass, replace

from negotiation.agents.actor import PolicyActor
from negotiation.agents.plans import planner_input
from negotiation.dialogue import Dialogue
from negotiation.protocols import Move, Planner
from negotiation.seeds import derive_seed


@dataclass(frozen=True)
class Planned:
    """Only the plan's first strategy is carried out: the planner plans again at the next turn."""

    planner: Planner
    writer: PolicyActor

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.writer.task
        history = planner_input(dialogue.messages, task.agent)
        plan = (await self.planner.plan(history, derive_seed(seed, "plan"), greedy=True)).strategies
        note = task.prompt("plan", plan=plan) if len(plan) > 1 else ""
        return replace(await self.writer.draft(dialogue, seed, note, plan[0]), plan=plan)
