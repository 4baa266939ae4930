"""A population of populations, such as `league+script+mine:make`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from negotiation.agents.counterparts.population import Population
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, labelled, unkeyed
from negotiation.game.game import Opponent
from negotiation.game.personas import Persona
from negotiation.tasks import Task


@dataclass(frozen=True)
class Mixture(Population):
    """A mixture, in which each seed draws one of the `parts`, evenly, and that part draws the opponent."""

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
    def roles(self) -> Sequence[str]:
        return list(dict.fromkeys(role for part in self.parts for role in part.roles))

    @property
    def played_by(self) -> Mapping[str, Any]:
        return {name: role for part in self.parts for name, role in part.played_by.items()}

    @property
    def trained(self) -> Sequence[Any]:
        return [each for part in self.parts for each in part.trained]

    @property
    def plugins(self) -> Sequence[Any]:
        return [each for part in self.parts for each in part.plugins]

    @property
    def prompts(self) -> Sequence[str]:
        return [each for part in self.parts for each in part.prompts]

    @property
    def task_parts(self) -> Sequence[str]:
        return [each for part in self.parts for each in part.task_parts]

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
