"""The deciders that designs are built from: by advice, a planner, chance, or by reading the agent's own prose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from negotiation.agents.acts.deciders import Choosing, Decision, NamingTerms
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import parts_of, strategies_for
from negotiation.agents.guidance import Guide, Planning
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.protocols import Agent
from negotiation.game.planner import acting
from negotiation.game.schedules import random_move
from negotiation.game.seats import View
from negotiation.tasks import Task


def planned_move(view: View, label: str) -> tuple[str, Act]:
    """A label's move and act. A plan to accept holds the last offer for as long as theirs is beyond the limit."""
    move = parts_of(label)[0]
    return (move, act) if (act := view.act_of(move)) else ("offer-0", view.seats.closing(0).act)


def labelled_decision(task: Task, view: View, label: str, seed: int) -> Decision:
    """The decision that a label names. Where it names no strategy, any that fits the act will do."""
    move, act = planned_move(view, label)
    return Decision(act, _fitting(task, view, act, parts_of(label)[1], seed), move)


def _fitting(task: Task, view: View, act: Act, strategy: str | None, seed: int) -> str | None:
    fitting = strategies_for(task, act, view)
    return strategy if strategy in fitting else Random(seed).choice(fitting) if fitting else None


@dataclass(frozen=True)
class AtRandom:
    """A decider that picks an offer or an acceptance at random."""

    task: Task

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        return labelled_decision(self.task, view, random_move(view, Random(seed)), seed)


@dataclass(frozen=True)
class Advised:
    """A model that decides with a guide's or a coach's advice. That may rest on private facts, so no writer sees it."""

    decider: Choosing | NamingTerms
    guide: Guide | None
    lessons: Sequence[str]
    instructions: str

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        task = self.decider.task
        thoughts = (await self.guide.guide(dialogue, seed)).thoughts if self.guide else ""
        advice = [each for each in (task.fill(self.instructions, dialogue.scenario, task.agent), thoughts) if each]
        note = task.prompt("advice", advice=[*advice, *self.lessons]) if advice or self.lessons else ""
        return replace(await replace(self.decider, note=note).decide(dialogue, view, seed), thoughts=thoughts)


@dataclass(frozen=True)
class Planned:
    """A decider whose planner reads the table, and picks a move of the menu or a package."""

    planning: Planning

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        task, seats = self.planning.task, view.seats
        plan, mind = await self.planning.plan(dialogue, self.planning.planner.input_of(seats), seed)
        if plan.picks:
            act = acting(seats, np.array([plan.picks])).act
            decision = Decision(act, _fitting(task, view, act, next(iter(plan.strategies), None), seed))
        else:
            decision = labelled_decision(task, view, plan.strategies[0], seed)
        return replace(decision, act=plan.act or decision.act, plan=plan.strategies, thoughts=mind)


@dataclass(frozen=True)
class InProse:
    """An agent that makes whole messages. Where one has no act, the reader finds it, and the prose goes no further
    unless it is `harmless`: written with no private fact in sight."""

    agent: Agent
    reader: Reader
    harmless: bool = False

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        move = await self.agent.act(dialogue, seed)
        act = move.act if move.act is not None else await self.reader.read(dialogue, self.reader.task.agent, move.text)
        if self.harmless or (move.act is not None and not getattr(self.agent, "has_used_the_brief", False)):
            return Decision(act, move.strategy, words=move.text, plan=move.plan, thoughts=move.thoughts)
        return Decision(act, move.strategy, plan=move.plan, thoughts=f"{move.thoughts} It wrote: {move.text}".lstrip())
