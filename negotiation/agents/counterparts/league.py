"""Populations of coded opponents: one kind, or the league of them all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from negotiation.agents.acts.deciders import Decision
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import acts_in, empty_table
from negotiation.agents.counterparts.population import Population
from negotiation.agents.counterparts.rules import RulePopulation
from negotiation.config import Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed, digest
from negotiation.core.spec import Fingerprint
from negotiation.game.crowd import CROWD_VERSION, FAMILIES, SHARE_OF_PEOPLE, CrowdPlayer
from negotiation.game.game import Opponent, seats_after
from negotiation.game.opponents import LEAGUE_VERSION, Bargainer, Mirror, Reactive, Timed
from negotiation.game.people import PEOPLE_VERSION, Person, shipped_coefficients
from negotiation.game.personas import Persona
from negotiation.game.seats import View
from negotiation.tasks import Task

_LEAGUE = ("reactive", "timed", "mirror", "rules")
KINDS: dict[str, type[Opponent]] = {
    "reactive": Reactive,
    "timed": Timed,
    "mirror": Mirror,
    "rules": Bargainer,
    "people": Person,
}
"""The coded opponents, by the name in `counterpart`."""


@dataclass(frozen=True)
class _Cued:
    """A coded opponent as the decider in a dialogue. The task is from its own seat."""

    task: Task
    opponent: Opponent

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        task, opponent = self.task, self.opponent
        seats = seats_after(empty_table(task), acts_in(task, dialogue), task.agent, view.position, opponent)
        act = opponent(seats).act
        return Decision(act, cue=cue_words(task, dialogue.scenario, opponent.cues(seats, act)))


def cue_words(task: Task, scenario: Scenario, cues: Sequence[str]) -> str:
    """The task's sentences for an opponent's cues."""
    sentences = task.deal.sentences_of(scenario)
    return " ".join(filter(None, (getattr(sentences, cue) for cue in cues)))


@dataclass(frozen=True)
class League(Population):
    """Coded opponents. Its name is `league`, or that of one kind, or those of several joined by "+"."""

    @property
    def reads_words(self) -> bool:
        return False

    @property
    def plays_games(self) -> bool:
        return True

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return None if task.binding else "plays only by binding acts"

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the league": LEAGUE_VERSION}

    @property
    def kinds(self) -> Sequence[str]:
        return _LEAGUE if self.counterpart == "league" else self.counterpart.split("+")

    def opponent(self, persona: Persona, seed: int) -> Opponent:
        random = Random(derive_seed(seed, "opponent"))
        return KINDS[self.kinds[int(random.random() * len(self.kinds))]].drawn(persona, random)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        opponent = self.opponent(persona, seed)
        return persona.type if self.counterpart == "rules" else opponent.kind, repr(opponent)

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return as_an_agent(task, self.opponent(persona, seed))

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        (case,) = self.imagined_cases(task, known, seed, 1)
        return case.opening.scenario, as_an_agent(task, case.opponent)


@dataclass(frozen=True)
class Crowd(League):
    """The population of `counterpart=crowd`, of `crowd-FAMILY` or of `crowd-without-FAMILY`."""

    has_people: bool = field(default=False, metadata={"unkeyed": True})
    """They are a part of it wherever they can play."""

    name = re.compile(f"crowd(?:-(without-)?({'|'.join(FAMILIES)}))?")

    @classmethod
    def of(cls, settings: Settings, task: Task) -> Population:
        return cls(str(settings.counterpart), not People.misfit(task))

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the crowd": CROWD_VERSION} | (
            People("people").also_rests_on() if self.has_people else {}
        )

    @cached_property
    def kinds(self) -> Sequence[str]:
        is_left_out, named = self.name.findall(self.counterpart)[0]
        return [each for each in FAMILIES if not named or (each == named) != bool(is_left_out)]

    def opponent(self, persona: Persona, seed: int) -> Opponent:
        random = Random(derive_seed(seed, "opponent"))
        if self.has_people and len(self.kinds) > 1 and random.random() < SHARE_OF_PEOPLE:
            return Person.drawn(persona, random)
        return CrowdPlayer.drawn(persona, random, self.kinds)


class People(League):
    """The population of `counterpart=people`."""

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return League.misfit(task) or (None if task.deal.has_one_price else "haggles only over one price")

    def also_rests_on(self) -> Fingerprint:
        return {"the version of people": f"{PEOPLE_VERSION}, with coefficients {digest(shipped_coefficients())}"}


# A population keeps the opponents that it has drawn for searches, so these are made once.
_CROWDS = {has_people: Crowd("crowd", has_people) for has_people in (False, True)}


def crowd_for(task: Task) -> Crowd:
    """The whole crowd, which a search imagines where it knows of no other opponents."""
    return _CROWDS[not People.misfit(task)]


def as_an_agent(task: Task, opponent: Opponent) -> Agent:
    """An opponent on columns in a dialogue, where it says only the sentences that state its acts."""
    task = task.opposing()
    return Player(_Cued(task, opponent), Voice(task, Reader(task)))


class Rules(League):
    """The population of `counterpart=rules`. Where the league cannot play, it bargains in prose."""

    @classmethod
    def of(cls, settings: Settings, task: Task) -> Population:
        return (RulePopulation if League.misfit(task) else cls)("rules")

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return League.misfit(task) and RulePopulation.misfit(task)
