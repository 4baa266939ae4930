"""From what a person and an agent have said so far to the dialogue that the agent answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from negotiation.core.dialogue import Dialogue, Fact, Message, Scenario, merge_runs
from negotiation.core.errors import UserError
from negotiation.tasks import Task


@dataclass(frozen=True)
class Scene:
    """`fixed` are the operator's facts, which no request can change. `sample` serves when nobody gives any."""

    task: Task
    fixed: Mapping[str, Fact]
    sample: Scenario

    def scenario(self, asked: Mapping[str, Fact]) -> Scenario:
        # Refused whatever the value, or a caller could find the limit by trying.
        if taken := sorted(asked.keys() & self.fixed.keys()):
            raise UserError(f"{taken[0]} is set by this server, and a request cannot give it.")
        if unknown := sorted({*asked, *self.fixed} - self.task.spec.facts.keys()):
            raise UserError(f"There is no fact {unknown[0]!r:.60}. The facts are {', '.join(self.task.spec.facts)}.")
        facts = {**asked, **self.fixed}
        return self.task.checked(Scenario("given", "given", facts), agent_only=True) if facts else self.sample

    def opening(self, scenario: Scenario) -> tuple[Message, ...]:
        """The task's scripted start, unless it is all the other side's: a real person has words of their own."""
        lines = self.task.opening(scenario).messages
        return lines if any(line.speaker == self.task.agent for line in lines) else ()

    def dialogue(self, scenario: Scenario, said: Sequence[Message]) -> Dialogue:
        """As the agent may see it. `said` may start with the opening, or leave it out."""
        opening = self.opening(scenario)
        if [(each.speaker, each.text) for each in said[: len(opening)]] == [
            (each.speaker, each.text) for each in opening
        ]:
            said = said[len(opening) :]
        whole = Dialogue(scenario, merge_runs((*opening, *said)), len(opening))
        return self.task.view(whole, self.task.agent)

    def setting(self, scenario: Scenario) -> str:
        return self.task.fill(self.task.spec.setting, scenario, None)
