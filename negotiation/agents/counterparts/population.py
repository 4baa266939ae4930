"""Populations: where the opponent of each dialogue is drawn from, those that a search imagines, and mixtures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple, Self

from negotiation.agents.acts.seat import acts_in, empty_table, view_in
from negotiation.config import Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, Spec, labelled, unkeyed
from negotiation.game.game import Case, Opponent, likeliest
from negotiation.game.personas import Persona, random_persona
from negotiation.tasks import Task
from negotiation.tasks.drawing import guesses_of

_CANDIDATES_A_CASE, _OPPONENTS_TO_IMAGINE = 12, 2000


class Needs(NamedTuple):
    """What a population's members need in order to play.

    `roles` are the models that they call, and `played_by` has those that the run's own `models` do not name. `trained`
    are outputs of this run, `plugins` the user's code, and `prompts` and `task_parts` what they read of the task file.
    """

    roles: tuple[str, ...] = ()
    played_by: tuple[tuple[str, Any], ...] = ()
    trained: tuple[Any, ...] = ()
    plugins: tuple[Any, ...] = ()
    prompts: tuple[str, ...] = ()
    task_parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Population(Spec, ABC):
    """Opponents of which one is drawn for each dialogue, by its seed."""

    counterpart: str
    """Its name."""

    sends_acts = False
    """Whether its members send acts under acts=text too, so that no judge is asked."""

    @classmethod
    def of(cls, settings: Settings, task: Task) -> "Population":
        assert settings.counterpart
        return cls(settings.counterpart)

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        """Why it cannot play this task."""
        return None

    @property
    def reads_words(self) -> bool:
        return True

    @property
    def plays_games(self) -> bool:
        """Whether every member is also an `opponent` on columns, and so can play in batches."""
        return False

    @property
    def needs(self) -> Needs:
        return Needs()

    def ready(self) -> "Population":
        """The population with its slow preparations done, before it is sent to where it plays."""
        return self

    def located(self, folder: Any) -> "Population":
        """The population with the planners that this run folder has. In a sweep, each stage has another."""
        return self

    def in_self_play(self, planner: Any, start: Any) -> "Population":
        """The population while PPO trains that planner from `start`, with the latest weights in its place."""
        return self

    @abstractmethod
    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent: ...

    async def meet(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return self.member(task, scenario, persona, seed, models)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        """The type and the description of the member that an episode meets."""
        return persona.type, persona.description

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        """A member that could have said what was said, and the scenario with its private facts drawn afresh."""
        scenario = task.guessed(known, seed)
        return scenario, self.member(task, scenario, random_persona(seed), seed, models)

    def opponent(self, persona: Persona, seed: int) -> Opponent:
        """The `member` of this seed as a rule on columns, which makes the same moves, if it `plays_games`."""
        raise TypeError(f"{self.counterpart} plays only in dialogues.")

    def case(self, task: Task, scenario: Scenario, persona: Persona, seed: int) -> Case:
        """The episode that `play` would start with this seed. The scenario holds both sides' facts."""
        opening = task.opening(scenario)
        their_first = bool(task.spec.last_word) if task.counterpart_opens(opening) else None
        return case_at(task, opening, self.opponent(persona, seed), their_first)

    def imagined_cases(self, task: Task, known: Dialogue, seed: int, count: int) -> list[Case]:
        """Cases that fit a dialogue. The other side's facts are the belief's guesses, drawn by their weights. Of many
        opponents with such facts, those are kept whose answers would have been nearest to the ones given."""
        view, scripted, random = view_in(task, known), len(task.spec.opening), Random(seed)
        has_answered = any(each.speaker == task.counterpart for each in known.messages[scripted:])
        table, said, opposing = empty_table(task), tuple(acts_in(task, known)), task.opposing()
        guesses = [
            (theirs.guessing(opposing.position(whole).prior), replace(known, scenario=whole))
            for whole, theirs in guesses_of(task.spec, known.scenario, task.agent)
        ]
        # The mildest belief, since the same offers then choose among the opponents.
        weights = view.seats.belief.weights[0, : len(guesses), -1].tolist()
        drawn = random.choices(guesses, weights, k=count * _CANDIDATES_A_CASE if has_answered else count)
        cases = [
            Case(table, task.agent, view.position, theirs, random.choice(self._to_imagine), opening, said)
            for theirs, opening in drawn
        ]
        return likeliest(cases, scripted)[:count] if has_answered else cases

    @cached_property
    def _to_imagine(self) -> list[Opponent]:
        """Opponents that no episode meets. They are drawn once, since that takes longer than to try them."""
        seeds = (derive_seed(0, "imagined", number) for number in range(_OPPONENTS_TO_IMAGINE))
        return [self.opponent(random_persona(each), each) for each in seeds]


def case_at(task: Task, dialogue: Dialogue, opponent: Opponent, their_first: bool | None = None) -> Case:
    """The case that goes on from a dialogue, whose scenario holds both sides' facts."""
    own, other = (each.position(dialogue.scenario) for each in (task, task.opposing()))
    said = tuple(acts_in(task, dialogue))
    return Case(empty_table(task), task.agent, own, other, opponent, dialogue, said, their_first)


@dataclass(frozen=True)
class Mixture(Population):
    """A population such as `league+script`. Each seed draws one of the `parts`, and that part draws the opponent."""

    parts: Sequence[Population] = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        keyed = (labelled(part.fingerprint, f"in {part.counterpart}") for part in self.parts)
        return {key: value for own in keyed for key, value in own.items()}

    @property
    def sends_acts(self) -> bool:  # type: ignore[override]
        return all(part.sends_acts for part in self.parts)

    @property
    def reads_words(self) -> bool:
        return any(part.reads_words for part in self.parts)

    @property
    def plays_games(self) -> bool:
        return all(part.plays_games for part in self.parts)

    @property
    def needs(self) -> Needs:
        return Needs(*(sum(each, ()) for each in zip(*(part.needs for part in self.parts), strict=True)))

    def ready(self) -> Self:
        return replace(self, parts=[part.ready() for part in self.parts])

    def located(self, folder: Any) -> Self:
        return replace(self, parts=[part.located(folder) for part in self.parts])

    def in_self_play(self, planner: Any, start: Any) -> Self:
        return replace(self, parts=[part.in_self_play(planner, start) for part in self.parts])

    def _part(self, seed: int) -> Population:
        return self.parts[derive_seed(seed, "part") % len(self.parts)]

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return self._part(seed).member(task, scenario, persona, seed, models)

    async def meet(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return await self._part(seed).meet(task, scenario, persona, seed, models)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        part = self._part(seed)
        return part.counterpart, part.described(persona, seed)[1]

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        return self._part(seed).imagine(task, known, seed, models)

    def opponent(self, persona: Persona, seed: int) -> Opponent:
        return self._part(seed).opponent(persona, seed)
