"""Refiners of a draft: DMNA's reflexion (draft, vote, advise, rewrite), its control, and the guard of a limit."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from negotiation.agents.actor import Actor
from negotiation.agents.judges.critics import Panel, rejected
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Critique, Draft, Move
from negotiation.core.seeds import derive_seed
from negotiation.tasks import Task


class Drafter(Protocol):
    """A writer that can draft again, with a note of advice."""

    @property
    def task(self) -> Task: ...

    async def act(self, dialogue: Dialogue, seed: int) -> Move: ...

    async def draft(self, dialogue: Dialogue, seed: int, note: str = "") -> Move: ...


Refiner = Callable[[Drafter], Agent]


@dataclass(frozen=True)
class Reflexion:
    """DMNA's reflexion: critics vote on each draft, and the actor rewrites with their advice, for some `rounds`."""

    actor: Drafter
    panel: Panel
    rounds: int

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.actor.task
        moves: list[Move] = []
        # The drafts of this turn are the memory; none outlives it.
        drafts: list[Draft] = []
        # The first draft has the turn's own seed, so it is the message that the actor alone would have sent.
        move = await self.actor.act(dialogue, seed)
        while True:
            round_seed = derive_seed(seed, "round", len(drafts))
            drafted = task.view(dialogue.then(Message(task.agent, move.text)), None)
            critiques, advice = await self.panel.vote(drafted, round_seed), None
            if rejected(critiques) and len(drafts) < self.rounds:
                critiques, advice = await self.panel.advise(drafted, critiques, round_seed)
            moves.append(move)
            drafts.append(Draft(move.text, move.strategy, critiques, advice))
            if advice is None:
                break
            move = await self.actor.draft(dialogue, round_seed, task.prompt("rewrite", memory=drafts))
        return _best_voted(moves, drafts)


@dataclass(frozen=True)
class BestOf:
    """The control for reflexion: independent drafts, of which the best-voted goes out."""

    actor: Drafter
    panel: Panel
    drafts: int

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.actor.task

        async def voted(number: int) -> tuple[Move, Draft]:
            own = derive_seed(seed, "round", number)
            move = await (self.actor.draft(dialogue, own) if number else self.actor.act(dialogue, seed))
            critiques = await self.panel.vote(task.view(dialogue.then(Message(task.agent, move.text)), None), own)
            return move, Draft(move.text, move.strategy, critiques)

        tried = await asyncio.gather(*map(voted, range(self.drafts)))
        return _best_voted([move for move, _ in tried], [draft for _, draft in tried])


def _best_voted(moves: list[Move], drafts: list[Draft]) -> Move:
    best = max(range(len(drafts)), key=lambda index: (_standing(drafts[index].critiques), index))
    return replace(moves[best], drafts=tuple(drafts))


def _standing(critiques: tuple[Critique, ...]) -> tuple[bool, int, float]:
    approvals = sum(critique.approves is True for critique in critiques)
    return not rejected(critiques), approvals, sum(critique.probability or 0.0 for critique in critiques)


@dataclass(frozen=True)
class Guarded:
    """An agent in prose whose message is written again where the rules read it as going beyond its limit.

    The rules can miss a commitment in prose: only binding acts are safe.
    """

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
        return replace(move, drafts=first.drafts, plan=first.plan, thoughts=first.thoughts, blocked=tuple(blocked))
