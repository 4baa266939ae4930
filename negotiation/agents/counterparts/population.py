"""Populations: where the opponent of each dialogue is drawn from, and those that a search imagines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.agents.acts.seat import acts_in, empty_table
from negotiation.config import Settings
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Spec
from negotiation.game.game import Case, Opponent, likeliest
from negotiation.game.personas import Persona, random_persona
from negotiation.tasks import Task

_CANDIDATES = 48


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
    def roles(self) -> Sequence[str]:
        return list(self.played_by)

    @property
    def played_by(self) -> Mapping[str, Any]:
        """The model of each role that the run's own `models` do not name."""
        return {}

    @property
    def trained(self) -> Sequence[Any]:
        """The outputs of this run that its members play with."""
        return ()

    @property
    def plugins(self) -> Sequence[Any]:
        """The user's code that its members run."""
        return ()

    @property
    def prompts(self) -> Sequence[str]:
        return ()

    @property
    def task_parts(self) -> Sequence[str]:
        return ()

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
        """Cases that fit a dialogue: of many opponents that are drawn afresh, with their private facts, those whose
        answers would have been nearest to the ones given."""
        scripted = len(task.spec.opening)
        has_answered = any(each.speaker == task.counterpart for each in known.messages[scripted:])
        candidates = [
            case_at(
                task,
                Dialogue(task.completed(known.scenario, each), known.messages, known.opening),
                self.opponent(random_persona(each), each),
            )
            for each in (derive_seed(seed, number) for number in range(count + _CANDIDATES * has_answered))
        ]
        return likeliest(candidates, scripted)[:count] if has_answered else candidates


def case_at(task: Task, dialogue: Dialogue, opponent: Opponent, their_first: bool | None = None) -> Case:
    """The case that goes on from a dialogue, whose scenario holds both sides' facts."""
    own, other = (task.deal.position(dialogue.scenario, role) for role in (task.agent, task.counterpart))
    said = tuple(acts_in(task, dialogue))
    return Case(empty_table(task), task.agent, own, other, opponent, dialogue, said, their_first)
