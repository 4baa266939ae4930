"""Players that can be sent to wherever they play: an agent in either seat, and a user's own `Opponent`."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any, Self

from negotiation.agents.builder import build_agent
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.league import League
from negotiation.agents.counterparts.population import Needs, Population
from negotiation.agents.design import FIXED_SHARES, AgentDesign, Trained
from negotiation.agents.plugins import Plugin, load_plugins
from negotiation.core.dialogue import Act, Dialogue, Scenario
from negotiation.core.errors import ItemStopped, ServerFault, UserError, with_its_place
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, unkeyed
from negotiation.game.columns import anywhere, negated
from negotiation.game.game import Opponent
from negotiation.game.interests import SLACK
from negotiation.game.personas import Persona, random_persona
from negotiation.game.planner import generalist
from negotiation.game.schedules import Fixed, Script
from negotiation.game.seats import Rule, Seats
from negotiation.game.table import Acts, are_the_same
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.cases import ScriptTuning
from negotiation.stages.endpoints import Role
from negotiation.tasks import Task

PREFIX = "counterpart/"
"""What an opponent's roles have before their names, so that its calls are counted apart from the agent's."""
EARLIER = "earlier"
UPDATES = "planner-updates"
"""The folder of a run in which PPO keeps the planners that `earlier` plays, each under the number of its update."""


@cache
def planner_in(load: Callable[[Path], Any], folder: Place, learning: bool) -> Any:
    """Loads a planner once a process, so that dialogues share batches. One that is `learning` is a separate copy."""
    return load(folder.on_disk())


@dataclass(frozen=True)
class Participant:
    """All that is needed to build an agent in another process. A planner that is `learning` gets new weights."""

    design: AgentDesign
    arena: Arena
    planner_folder: Place | None = None
    script: Script | None = None
    learning: bool = False

    @classmethod
    def of(cls, design: AgentDesign, arena: Arena, folder: RunFolder, script: Script | None = None) -> Self:
        return cls(design, arena, folder.place(design.planner.folder) if design.planner else None, script)

    @property
    def planner(self) -> Any:
        load = self.design.planner and self.design.planner.load
        return planner_in(load, self.planner_folder, self.learning) if load and self.planner_folder else None

    def agent(
        self,
        models: Models,
        lessons: Sequence[str] = (),
        role: str | None = None,
        max_turns: int | None = None,
        seed: int = 0,
    ) -> Agent:
        arena, task = replace(self.arena, dialogue_seed=seed) if self.design.factory else self.arena, self.arena.task
        if (role or task.agent, max_turns or task.max_turns) != (task.agent, task.max_turns):
            arena = replace(arena, task=replace(task, agent=role or task.agent, max_turns=max_turns or task.max_turns))
        return build_agent(self.design, arena, models, self.planner, lessons, self.script)


@dataclass(frozen=True)
class _Answering:
    """An agent in the other role, whose failures count as the counterpart's."""

    agent: Agent

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        try:
            return await self.agent.act(dialogue, seed)
        except ItemStopped as stopped:
            raise ItemStopped(f"counterpart_{stopped.reason.removeprefix('agent_')}") from stopped
        except UserError:
            raise
        except Exception as error:
            raise ServerFault(f"The counterpart raised {with_its_place(error)}.") from error


@dataclass(frozen=True)
class _Replayed:
    """An agent that may keep state, in a search. Branches share it, so each answer comes from a new one, which has
    first been taken through its earlier turns of that branch. Those are the turns in `role` after the `scripted`."""

    new: Callable[[], Agent]
    role: str
    scripted: int
    seeds: dict[tuple[str, ...], int] = field(default_factory=dict)
    """The seed of each answer so far, by the texts up to and including it."""

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        agent, texts = self.new(), tuple(message.text for message in dialogue.messages)
        for place, message in enumerate(dialogue.messages):
            if message.speaker == self.role and place >= self.scripted:
                before = Dialogue(dialogue.scenario, dialogue.messages[:place], min(place, dialogue.opening))
                await agent.act(before, self.seeds.get(texts[: place + 1], place))
        move = await agent.act(dialogue, seed)
        self.seeds[*texts, move.text] = seed
        return move


@dataclass(frozen=True)
class _Following(Opponent):
    """An agent's rule in the other seat."""

    rule: Rule

    @property
    def form(self) -> object:
        return self.rule

    def __call__(self, seats: Seats) -> Acts:
        return self.rule(seats)


@dataclass(frozen=True)
class AgentPopulation(Population):
    """An agent as the opponent. `weights` names what it plays with, unless that is yet to be among `outputs`."""

    participant: Participant = unkeyed()
    models: Mapping[str, Role] = unkeyed()
    """By the role in its design."""
    tuning: ScriptTuning | None = unkeyed()
    weights: str = unkeyed()
    outputs: Sequence[Trained] = unkeyed()
    is_tiny: bool = unkeyed()
    prefix: str = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        design = self.participant.design
        own = design.fingerprint | self.participant.arena.task.reading(design.prompts).fingerprint
        own |= self.tuning.fingerprint if self.tuning else {}
        own |= {"code": design.code, "weights": self.weights}
        return {key if key.startswith("the version") else f"the counterpart's {key}": each for key, each in own.items()}

    @property
    def reads_words(self) -> bool:
        design = self.participant.design
        return design.prose or not (design.is_coded or design.planner or design.is_a_policy)

    @property
    def plays_games(self) -> bool:
        design = self.participant.design
        is_a_rule = self.is_tiny or design.parts.plan in ("script", "generalist", *FIXED_SHARES)
        return is_a_rule and not (design.prose or "decider" in design.plugins)

    @property
    def needs(self) -> Needs:
        models = {self.prefix + name: role for name, role in self.models.items()}
        return Needs((*models,), (*models.items(),), (*self.outputs,), (*self.participant.design.plugins.values(),))

    def ready(self) -> Self:
        participant = replace(self.participant, script=self.tuning.script) if self.tuning else self.participant
        return replace(self, participant=participant, tuning=None)

    def located(self, folder: RunFolder) -> Self:
        if (planner := self.participant.design.planner) is None or planner not in self.outputs:
            return self
        return replace(self, participant=replace(self.participant, planner_folder=folder.place(planner.folder)))

    def in_self_play(self, planner: Trained, start: Place) -> Self:
        if planner not in self.outputs:
            return self
        return replace(self, participant=replace(self.participant, planner_folder=start, learning=True))

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        return "agent", self.counterpart

    def _drawn(self, seed: int) -> Participant:
        return self.participant

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        own = {name: models[self.prefix + name] for name in self.models}
        return _Answering(self._drawn(seed).agent(own, role=task.counterpart, max_turns=task.max_turns, seed=seed))

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        scenario, agent = super().imagine(task, known, seed, models)
        # Only the user's code can keep state.
        new = partial(self.member, task, scenario, random_persona(seed), seed, models)
        return scenario, _Replayed(new, task.counterpart, len(task.spec.opening)) if self.needs.plugins else agent

    def opponent(self, persona: Persona, seed: int) -> Opponent:
        drawn = self._drawn(seed)
        if drawn.design.parts.plan == "generalist":
            return generalist()
        return _Following(drawn.planner or drawn.script or Fixed(FIXED_SHARES[drawn.design.parts.plan]))


@dataclass(frozen=True)
class EarlierUpdates(AgentPopulation):
    """`prodsp` as it was at one of the updates kept beside its planner, drawn evenly. PPO adds more as it trains."""

    found: Sequence[Place] = field(default=(), metadata={"unkeyed": True})

    @property
    def updates(self) -> Place:
        assert self.participant.planner_folder
        return self.participant.planner_folder / f"../{UPDATES}"

    def ready(self) -> Self:
        return replace(self, found=[self.updates / str(number) for number in updates_in(self.updates)])

    def in_self_play(self, planner: Trained, start: Place) -> Self:
        return self

    def _drawn(self, seed: int) -> Participant:
        if not self.found:
            raise UserError(f"{EARLIER} needs {self.updates}, which only training prodsp against {EARLIER} makes.")
        return replace(self.participant, planner_folder=self.found[derive_seed(seed, EARLIER) % len(self.found)])


def updates_in(folder: Place) -> list[int]:
    return sorted(int(entry.base_name) for entry in folder.entries() if entry.base_name.isdigit())


def own_opponent(setting: str, name: str) -> Plugin | None:
    """Loads the user's code, if the name is that of an `Opponent` class or of a function of no parameters. A whole
    agent's factory takes a context."""
    if ":" not in name or re.search("[/#]", name):
        return None
    plugin = load_plugins({setting: name}, {}, setting)[setting]
    return plugin if _is_a_kind(plugin.code) or not inspect.signature(plugin.code).parameters else None


def _is_a_kind(code: Any) -> bool:
    return isinstance(code, type) and issubclass(code, Opponent)


@dataclass(frozen=True)
class _Checked(Opponent):
    """A user's opponent, held to its limits. It gets copies, so no change in place reaches another game or branch."""

    plugin: Plugin
    own: Opponent

    @property
    def form(self) -> object:
        return self.plugin.name, self.own.form

    def _asked(self, method: str, seats: Seats, *more: object) -> Any:
        seats = copy(seats)
        own, seats.memory = deepcopy((self.own, seats.memory))
        with self.plugin.answerable():
            return getattr(own, method)(seats, *more)

    def remember(self, seats: Seats) -> Any:
        return self._asked("remember", seats)

    def cues(self, seats: Seats, act: Act) -> list[str]:
        return list(self._asked("cues", seats, act))

    def __call__(self, seats: Seats) -> Acts:
        if not isinstance(acts := self._asked("__call__", seats), Acts):
            raise UserError(f"{self.plugin.name} must return Acts, not {acts!r:.60}.")
        position = seats.position
        retreats = position.firm_concessions & seats.stands & (position.gain(acts.terms) > seats.asking + SLACK)
        is_illegal = negated(position.allows(acts.terms)) | (retreats & negated(are_the_same(acts.terms, seats.theirs)))
        if anywhere((acts.offers & is_illegal) | (acts.accepts & negated(seats.may_accept))):
            raise UserError(f"{self.plugin.name} made an act that is not legal. Make acts with the methods of Seats.")
        return acts


@dataclass(frozen=True)
class OwnOpponents(League):
    """The opponents that a user's class draws, or that a user's function returns."""

    plugin: Plugin = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        return {"the counterpart's code": self.plugin.version}

    @property
    def needs(self) -> Needs:
        return Needs(plugins=(self.plugin,))

    def opponent(self, persona: Persona, seed: int) -> _Checked:
        code = self.plugin.code
        with self.plugin.answerable():
            own: Any = code.drawn(persona, Random(derive_seed(seed, "opponent"))) if _is_a_kind(code) else code()
        if not (isinstance(own, Opponent) and is_dataclass(own) and own.__dataclass_params__.frozen):
            raise UserError(
                f"{self.plugin.name} must make an Opponent that is a frozen dataclass, and keeps any state by "
                "`remember`. The factory of a whole agent takes a context."
            )
        return _Checked(self.plugin, own)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        own = self.opponent(persona, seed).own
        return own.kind, repr(own)
