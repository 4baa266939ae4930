"""The task's known cases, put to the judge and the critics, and kept so that a resumed audit does not ask again."""

from collections.abc import Mapping
from dataclasses import dataclass

from negotiation.agents.episodes.protocol import Judging
from negotiation.core.spec import keyed, unkeyed
from negotiation.llm.client.endpoint import Endpoint
from negotiation.stages.base import Recorded, note_servers
from negotiation.stages.endpoints import checked
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task


@dataclass(frozen=True, kw_only=True)
class Check(Recorded):
    """It has no files, so a change of fingerprint drops its result instead of being refused."""

    task: Task
    judging: Judging
    critics: int = keyed("reflexion.critics")
    examples: bool = keyed("reflexion.examples")
    role: str = unkeyed()
    calls: int = unkeyed()

    def ask(self, workspace: Workspace, endpoints: Mapping[str, Endpoint]) -> None:
        role = self.role
        note_servers(workspace, self, endpoints, [role])
        estimator = "votes" if role == "judge" and self.judging.votes_only else endpoints[role].abilities.estimator
        marks = checked(self.task, self.judging, endpoints, role, self.critics, self.examples)
        assert marks
        workspace.folder.record(self.name, result={"model": self.roles[role].identity, "estimator": estimator, **marks})


def checks_of(setup: Setup) -> list[Check]:
    """One for each role that has cases."""
    cases, critics = setup.task.spec.checks, setup.settings.reflexion.critics
    calls = {"judge": len(cases.judge), "critic": len(cases.critic) * critics} if cases else {}
    return [
        Check(
            name=f"check/{role}",
            outputs=[],
            after=[],
            roles=setup.roles([role]),
            task=setup.task.reading(setup.task.spec.prompts, ["critics", "checks"]),
            judging=Judging.of(setup.settings),
            critics=critics * (role == "critic"),
            examples=setup.settings.reflexion.examples and role == "critic",
            role=role,
            calls=count,
        )
        for role, count in calls.items()
        if count
    ]
