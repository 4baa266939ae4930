"""From a design to an agent under binding acts."""

from collections.abc import Sequence
from dataclasses import replace

from negotiation.agents.actor import PolicyActor
from negotiation.agents.acts.deciders import ByRule, Choosing, Decider, Naming
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.writer import OwnWriter, Writer
from negotiation.agents.assembly import adviser_of, agent_in_prose, guarded_agent, refiner_of
from negotiation.agents.catalogue import FIXED_SHARES, AgentDesign
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.deciding import Advised, AtRandom, InProse, Planned, Searched
from negotiation.agents.guidance import Analysing, AskingExperts, Guide
from negotiation.agents.own_parts import OwnDecider, OwnWords
from negotiation.core.protocols import Agent, Models, Planner
from negotiation.game.schedules import Fixed, Script
from negotiation.tasks.templates import names_in


def build_agent(
    design: AgentDesign,
    arena: Arena,
    models: Models,
    planner: Planner | None = None,
    lessons: Sequence[str] = (),
    script: Script | None = None,
) -> Agent:
    arena = arena.reading(design.prompts)
    if not design.binding:
        return guarded_agent(design, arena, models, planner, lessons)
    voice = voice_of(design, arena, models)
    if own_decider := design.plugins.get("decider"):
        return Player(OwnDecider(own_decider), voice)
    if design.is_coded:
        share = FIXED_SHARES.get(design.parts.plan)
        rule = Fixed(share) if share else script
        return Player(AtRandom(voice.task) if design.parts.plan == "random" else ByRule(rule or Script()), voice)
    if design.prose:
        # A whole agent is sent the acts, and a search in prose has none.
        own = voice.task if design.parts.server else replace(arena.task, binding=False)
        agent = agent_in_prose(design, replace(arena, task=own), models, planner, lessons)
        return Player(InProse(agent, voice.reader, harmless=design.writer == "dialogpt" or design.speaks), voice)
    return Player(_decider(design, arena, models, voice, planner, lessons), voice)


def voice_of(design: AgentDesign, arena: Arena, models: Models) -> Voice:
    task, generation = arena.task if arena.task.binding else replace(arena.task, binding=True), arena.generation
    reader = Reader(task, models["reader"] if design.has_a_reader else None)
    if own := design.plugins.get("writer"):
        return Voice(
            task, reader, OwnWriter(task, OwnWords(own)), refiner_of(design, arena, models) if design.refines else None
        )
    if not design.worder:
        return Voice(task, reader)
    instructions = design.parts.instructions
    is_public = not any(task.spec.owners.get(name) for name in names_in(instructions))
    writer = Writer(
        task, models[design.worder], generation.temperature, generation.max_tokens, "", instructions * is_public
    )
    return Voice(task, reader, writer, refiner_of(design, arena, models) if design.refines else None)


def _decider(
    design: AgentDesign, arena: Arena, models: Models, voice: Voice, planner: Planner | None, lessons: Sequence[str]
) -> Decider:
    task, parts = arena.task, design.parts
    if design.planner:
        assert planner
        return Planned(task, planner, adviser_of(design, arena, models) if design.planner.advised else None)
    model, argues, is_a_policy = models[design.writer], design.tags and voice.writer is not None, design.is_a_policy
    # A policy plays the move that it was taught to prefer.
    temperature = 0.0 if is_a_policy else arena.generation.temperature
    choosing = Choosing(task, model, temperature, argues, is_a_policy)
    if design.search:
        return Searched(choosing, voice, arena, design.search, models, design.selection)
    guide: Guide | None = None
    if parts.plan == "analysis":
        guide = Analysing(PolicyActor(task, model, arena.generation, arena.votes))
    elif parts.plan == "experts":
        guide = AskingExperts(adviser_of(design, arena, models))
    decider = Naming(task, model, temperature, argues) if parts.decider == "terms" else choosing
    return Advised(decider, guide, lessons, parts.instructions)
