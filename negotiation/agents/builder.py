"""The one builder of agents: from a design to a policy and a voice, for either seat and in every protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from negotiation.agents.actor import Actor, LineActor, PlainActor, PolicyActor
from negotiation.agents.acts.deciders import ByRule, Choosing, Decider, NamingTerms
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.writer import OwnWriter, Writer
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.custom import (
    AgentContext,
    OwnActor,
    OwnAgent,
    OwnDecider,
    OwnRefiner,
    OwnWords,
    Remote,
    RemotePlayer,
)
from negotiation.agents.deciding import Advised, AtRandom, InProse, Planned
from negotiation.agents.design import FIXED_SHARES, AgentDesign
from negotiation.agents.guidance import Adviser, Analysing, AskingExperts, Coached, Guide, Guided, Insisting, Planning
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.critics import Panel
from negotiation.agents.reflexion import BestOf, Guarded, Refiner, Reflexion
from negotiation.agents.searching import Lookahead, Searched, SearchedGame, Searching
from negotiation.core.protocols import Agent, Model, Models, Planner
from negotiation.game.planner import generalist
from negotiation.game.schedules import Fixed, Script
from negotiation.tasks.templates import names_in

_NO_MODEL = cast(Model, None)
"""For a writer that calls none."""


def build_agent(
    design: AgentDesign,
    arena: Arena,
    models: Models,
    planner: Planner | None = None,
    lessons: Sequence[str] = (),
    script: Script | None = None,
) -> Agent:
    builder = Builder(design, arena, models, planner, lessons, script)
    return builder.player() if design.binding else builder.guarded()


class Builder:
    """Makes the parts of one design. `lessons` are a coach's, and `script` has its tuned numbers."""

    def __init__(
        self,
        design: AgentDesign,
        arena: Arena,
        models: Models,
        planner: Any = None,
        lessons: Sequence[str] = (),
        script: Script | None = None,
    ) -> None:
        self.design, self.arena, self.models = design, arena.reading(design.prompts), models
        self.planner, self.lessons, self.script = planner, lessons, script
        self.task, self.generation = self.arena.task, arena.generation

    def player(self) -> Player:
        """The agent under binding acts."""
        return Player(self._decider(voice := self.voice()), voice)

    def guarded(self) -> Guarded:
        """The agent in prose, with the guard of its limit."""
        design, actor = self.design, self._actor()
        own = design.plugins.get("writer")
        writer = OwnActor(self.task, actor.model, self.generation, words=OwnWords(own)) if own else actor
        # A rewrite by another writer would be credited to a Python agent. The other two would take the request for the
        # other side's words.
        is_whole = own or design.factory or design.speaks or design.parts.server or design.writer == "dialogpt"
        return Guarded(self._author(writer, self._refiner()), actor, 0 if is_whole else design.guard_rewrites or 0)

    def voice(self) -> Voice:
        design, task, generation = self.design, self.task.by_acts(), self.generation
        reader = Reader(task, self.models["reader"] if design.has_a_reader else None)
        if own := design.plugins.get("writer"):
            return Voice(task, reader, OwnWriter(task, OwnWords(own)), self._refiner())
        if not design.worder:
            return Voice(task, reader)
        instructions = design.parts.instructions
        is_public = not any(task.spec.owners.get(name) for name in names_in(instructions))
        writer = Writer(task, self.models[design.worder], generation, instructions=instructions * is_public)
        return Voice(task, reader, writer, self._refiner())

    def adviser(self) -> Adviser:
        return Adviser(self.task, self.models["adviser"], self.generation.max_tokens)

    def responder(self) -> Any:
        """The agent of a method whose planner writes the message too."""
        model = self.models["commonsense"] if "commonsense" in self.design.roles else None
        assert self.design.planner and self.design.planner.speaker
        return self.design.planner.speaker(self.task, model, self.planner)

    def _decider(self, voice: Voice) -> Decider:
        design, task, parts = self.design, self.task, self.design.parts
        if own := design.plugins.get("decider"):
            return OwnDecider(own)
        if parts.plan == "random":
            return AtRandom(voice.task)
        if parts.plan == "generalist":
            return ByRule(generalist())
        if design.search and (opponents := design.ready_opponents):
            return SearchedGame(voice.task, opponents, design.search, design.selection)
        if design.is_coded:
            return ByRule(Fixed(FIXED_SHARES[parts.plan]) if parts.plan in FIXED_SHARES else self.script or Script())
        if parts.server:
            return InProse(RemotePlayer(voice.task, self.models[design.writer], self.generation), voice.reader)
        if design.prose:
            # Its prose is only read for the act. The voice has the words, and refines them.
            inner = Builder(design, replace(self.arena, task=task.in_prose()), self.models, self.planner, self.lessons)
            return InProse(inner._author(inner._actor()), voice.reader, design.writer == "dialogpt" or design.speaks)
        if design.planner:
            return Planned(self._planning())
        model, argues = self.models[design.writer], design.tags and voice.writer is not None
        # A policy plays the move that it was taught to prefer.
        temperature = 0.0 if design.is_a_policy else self.generation.temperature
        choosing = Choosing(task, model, temperature, argues, design.is_a_policy)
        if design.search:
            return Searched(choosing, voice, self._lookahead())
        guide = self._guide(self._actor()) if parts.plan in ("analysis", "experts") else None
        decider = NamingTerms(task, model, temperature, argues) if parts.decider == "terms" else choosing
        return Advised(decider, guide, self.lessons, parts.instructions)

    def _author(self, writer: Actor, refined: Refiner | None = None) -> Agent:
        """The agent that makes whole messages."""
        design, task = self.design, self.task
        if design.speaks:
            return cast(Agent, self.responder())
        if not design.factory:
            return Guided(self._guide(self._actor()), writer, refined, design.parts.instructions)
        context = AgentContext(task.agent, task.counterpart, task.spec.strategies, self.arena.dialogue_seed, writer)
        with design.factory.answerable():
            agent = OwnAgent(design.factory.code(context, **design.factory.arguments), context)
        return refined(agent) if refined else agent

    def _actor(self) -> Actor:
        design, task, generation = self.design, self.task, self.generation
        model = self.models[design.writer] if design.writer in design.roles else _NO_MODEL
        if design.tags:
            return (LineActor if design.lines else PolicyActor)(task, model, generation, self.arena.votes)
        kind = Remote if design.parts.server else PlainActor if design.writer == "dialogpt" else Actor
        return kind(task, model, generation)

    def _guide(self, writer: Actor) -> Guide | None:
        if self.design.planner:
            return self._planning()
        match self.design.parts.plan:
            case "analysis":
                return Analysing(writer)
            case "experts":
                return AskingExperts(self.adviser())
            case "always-ask":
                return Insisting(str(self.task.outcome.names.closing_strategy))
            case "coach":
                return Coached(self.task, self.lessons)
            case "search":
                return Searching(cast(PolicyActor, writer), self._lookahead())
        return None

    def _planning(self) -> Planning:
        is_advised = self.design.planner and self.design.planner.advised
        return Planning(self.task, self.planner, self.adviser() if is_advised else None)

    def _lookahead(self) -> Lookahead:
        assert self.design.search
        return Lookahead(self.arena, self.models, self.design.search, self.design.selection)

    def _refiner(self) -> Refiner | None:
        design = self.design
        if own := design.plugins.get("refine"):
            return lambda writer: OwnRefiner(own, writer)
        if not design.critics:
            return None
        moderator = self.models["moderator"] if "moderator" in design.roles else None
        critic = Chooser(self.task, self.models["critic"], self.arena.votes)
        panel = Panel(critic, moderator, design.critics, self.generation.max_tokens, bool(design.examples))
        if drafts := design.drafts:
            return lambda writer: BestOf(writer, panel, drafts)
        return lambda writer: Reflexion(writer, panel, design.rounds or 0)
