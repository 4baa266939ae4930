"""An agent as the counterpart: it plays the other role, by the same acts and under the same check."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from negotiation.agents.catalogue import Trained
from negotiation.core.dialogue import Dialogue, Scenario
from negotiation.core.errors import ItemStopped, ServerFault, UserError, with_its_place
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.spec import Fingerprint, unkeyed
from negotiation.counterparts.population import Population
from negotiation.game.personas import Persona
from negotiation.stage.participants import Participant
from negotiation.stage.roles import Role
from negotiation.stage.script import ScriptTuning
from negotiation.tasks import Task

PREFIX = "counterpart/"
"""Its roles have this before their names, so that its calls are counted apart from the agent's."""


@dataclass(frozen=True)
class _Answering:
    agent: Agent

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        try:
            return await self.agent.act(dialogue, seed)
        except ItemStopped as stopped:
            # Its failure is not the agent's.
            raise ItemStopped(f"counterpart_{stopped.reason.removeprefix('agent_')}") from stopped
        except UserError:
            raise
        except Exception as error:
            raise ServerFault(f"The counterpart raised {with_its_place(error)}.") from error


@dataclass(frozen=True)
class Rival(Population):
    """`weights` names what was `trained` of it."""

    participant: Participant = unkeyed()
    played_by: dict[str, Role] = unkeyed()
    tuning: ScriptTuning | None = unkeyed()
    weights: str = unkeyed()
    trained: Sequence[Trained] = unkeyed()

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
    def roles(self) -> Sequence[str]:
        return list(self.played_by)

    def ready(self) -> "Rival":
        participant = replace(self.participant, script=self.tuning.script) if self.tuning else self.participant
        return replace(self, participant=participant, tuning=None)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        return "agent", self.counterpart

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        own = {role.removeprefix(PREFIX): models[role] for role in self.played_by}
        return _Answering(self.participant.agent(own, role=task.counterpart, max_turns=task.max_turns, luck=seed))
