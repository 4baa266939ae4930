"""From a design to an agent in prose: who plans, who writes, what refines, and the guard around them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from negotiation.agents.actor import Actor, Guidance, LineActor, PlainActor, PolicyActor
from negotiation.agents.catalogue import AgentDesign
from negotiation.agents.coach import Coached
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.custom import AgentContext, Checked, Redrafted, Remote
from negotiation.agents.guard import Guarded
from negotiation.agents.guidance import Adviser, Analysing, AskingExperts, Guide, Insisting, Planning
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.critics import Panel
from negotiation.agents.own_parts import OwnActor, OwnRefiner, OwnWords
from negotiation.agents.reflexion import BestOf, Drafter, Reflexion
from negotiation.agents.responding import Responder, Responding
from negotiation.agents.searching import Searching
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import Agent, Model, Models, Move, Planner

_NO_MODEL = cast(Model, None)
"""For a writer that calls none."""


@dataclass(frozen=True)
class _Assembled:
    guide: Guide | None
    writer: Actor
    refined: Callable[[Actor], Agent]
    instructions: str

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.writer.task
        found = await self.guide.guide(dialogue, seed) if self.guide else Guidance()
        if self.instructions:
            own = task.fill(self.instructions, dialogue.scenario, task.agent)
            found = replace(found, note=f"({own})\n\n{found.note}".strip())
        move = await self.refined(replace(self.writer, guidance=found)).act(dialogue, seed)
        return replace(move, plan=found.plan, thoughts=found.thoughts)


def agent_in_prose(
    design: AgentDesign, arena: Arena, models: Models, planner: Planner | None, lessons: Sequence[str]
) -> Agent:
    if design.speaks:
        return responding(design, arena, models, planner)
    task, writer = arena.task, _writer(design, arena, models)
    if design.factory:
        written: list[Move] = []
        context = AgentContext(task.agent, task.counterpart, task.spec.strategies, arena.dialogue_seed, writer, written)
        with design.factory.answerable():
            agent = Checked(design.factory.code(context, **design.factory.arguments), written, design.binding)
        return (
            refiner_of(design, arena, models)(Redrafted(agent, writer))
            if design.refines and not design.binding
            else agent
        )
    guide = _guide(design, writer, arena, models, planner, lessons)
    if design.binding:
        # Its prose is only read for the act. The voice has the words, and refines them.
        return _Assembled(guide, writer, lambda drafter: drafter, design.parts.instructions)
    if own := design.plugins.get("writer"):
        writer = OwnActor(task, writer.model, arena.generation, words=OwnWords(own))
    return _Assembled(guide, writer, refiner_of(design, arena, models), design.parts.instructions)


def guarded_agent(
    design: AgentDesign, arena: Arena, models: Models, planner: Planner | None, lessons: Sequence[str]
) -> Agent:
    writer = _writer(design, arena, models)
    # A rewrite by another writer would be credited to a Python agent. The other two would take the request for the
    # other side's words.
    is_own = design.plugins.keys() & {"factory", "writer"}
    rewrites = 0 if is_own or design.speaks or isinstance(writer, PlainActor | Remote) else design.guard_rewrites or 0
    return Guarded(agent_in_prose(design, arena, models, planner, lessons), writer, rewrites)


def adviser_of(design: AgentDesign, arena: Arena, models: Models) -> Adviser:
    return Adviser(arena.task.reading(design.prompts), models["adviser"], arena.generation.max_tokens)


def responding(design: AgentDesign, arena: Arena, models: Models, planner: object) -> Responding:
    model = models["commonsense"] if "commonsense" in design.roles else _NO_MODEL
    return Responding(arena.task.reading(design.prompts), model, arena.generation, responder=cast(Responder, planner))


def _writer(design: AgentDesign, arena: Arena, models: Models) -> Actor:
    model = models[design.writer] if design.writer in design.roles else _NO_MODEL
    if design.tags:
        return (LineActor if design.lines else PolicyActor)(arena.task, model, arena.generation, arena.votes)
    kind = Remote if design.parts.server else PlainActor if design.writer == "dialogpt" else Actor
    return kind(arena.task, model, arena.generation)


def _guide(
    design: AgentDesign, writer: Actor, arena: Arena, models: Models, planner: Planner | None, lessons: Sequence[str]
) -> Guide | None:
    if design.planner:
        assert planner
        return Planning(arena.task, planner, adviser_of(design, arena, models) if design.planner.advised else None)
    match design.parts.plan:
        case "analysis":
            return Analysing(writer)
        case "experts":
            return AskingExperts(adviser_of(design, arena, models))
        case "always-ask":
            return Insisting(str(arena.task.outcome.names.closing_strategy))
        case "coach":
            return Coached(arena.task, lessons)
        case "search":
            assert isinstance(writer, PolicyActor) and design.search
            return Searching(writer, arena, design.search, models, design.selection)
    return None


def refiner_of(design: AgentDesign, arena: Arena, models: Models) -> Callable[[Drafter], Agent]:
    if own := design.plugins.get("refine"):
        return lambda writer: OwnRefiner(own, writer)
    if not design.critics:
        return lambda writer: writer
    moderator = models["moderator"] if "moderator" in design.roles else None
    critic = Chooser(arena.task, models["critic"], arena.votes)
    panel = Panel(critic, moderator, design.critics, arena.generation.max_tokens, bool(design.examples))
    if drafts := design.drafts:
        return lambda writer: BestOf(writer, panel, drafts)
    return lambda writer: Reflexion(writer, panel, design.rounds or 0)
