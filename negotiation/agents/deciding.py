"""Each design's way to an act: by advice, a planner, a search, chance, or by reading its own prose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from negotiation.agents.acts.deciders import Choosing, Decision, Naming
from negotiation.agents.acts.player import Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import parts_of, strategies_for
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.guidance import Adviser, Guide
from negotiation.agents.plans import as_words
from negotiation.agents.search.mcts import best_move
from negotiation.agents.search.moves import MoveWorld
from negotiation.agents.search.selection import SelectionRule
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Models, Planner
from negotiation.core.seeds import derive_seed
from negotiation.game.menu import View
from negotiation.game.schedules import random_move
from negotiation.tasks import Task


def planned_move(view: View, label: str) -> tuple[str, Act]:
    """A planner knows no menu: its plan to accept holds its last offer for as long as theirs is beyond its limit."""
    move = parts_of(label)[0]
    return (move, act) if (act := view.act_of(move)) else ("offer-0", view.seats.closing(0).act)


def _decision(task: Task, view: View, label: str, seed: int) -> Decision:
    """Where the label names no strategy, any that fits the act will do."""
    (move, act), strategy = planned_move(view, label), parts_of(label)[1]
    if strategy not in (fitting := strategies_for(task, act, view)):
        strategy = Random(seed).choice(fitting) if fitting else None
    return Decision(act, strategy, move)


@dataclass(frozen=True)
class AtRandom:
    task: Task

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        return _decision(self.task, view, random_move(view, Random(seed)), seed)


@dataclass(frozen=True)
class Advised:
    """What a guide or a coach has to say may rest on private facts, so it goes to the decider alone."""

    decider: Choosing | Naming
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
    task: Task
    planner: Planner
    adviser: Adviser | None

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        history, mind = self.planner.input_of(view.figures), ""
        if self.adviser:
            chat = self.adviser.briefed(dialogue, self.task.prompt("mind"))
            mind = " ".join((await self.adviser.ask(chat, derive_seed(seed, "mind"))).split())
            history = f"{history} mind: {as_words(mind)}" if isinstance(history, str) else history
        plan = (await self.planner.plan(history, derive_seed(seed, "plan"), greedy=True)).strategies
        return replace(_decision(self.task, view, plan[0], seed), plan=plan, thoughts=mind)


@dataclass(frozen=True)
class Searched:
    """GDP-Zero. It imagines its own words only where the counterpart would read them."""

    decider: Choosing
    voice: Voice
    arena: Arena
    settings: SearchSettings
    models: Models
    selection: SelectionRule | None = None

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        plain = self.settings.model_copy(update={"expand_root": not self.settings.simulations})
        voice = Voice(
            self.voice.task, self.voice.reader, self.voice.writer if self.arena.population.reads_words else None
        )
        world = MoveWorld(self.arena, self.models, dialogue, plain, self.decider, voice, selection=self.selection)
        try:
            tree = await world.searched(await world.root_value(seed), seed)
        except ItemStopped:
            tree = None
        if tree is None or (found := best_move(tree)) is None:
            return await self.decider.decide(dialogue, view, seed)
        tried = ", ".join(f"{child.path[-1]} {child.visits}× {child.q:.2f}" for child in tree.visited())
        return replace(_decision(voice.task, view, found[0], seed), thoughts=f"Visits and values: {tried}")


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
