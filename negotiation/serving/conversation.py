"""From what a person and an agent have said so far to the dialogue that the agent answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from negotiation.core.dialogue import TALK, Dialogue, Fact, Message, Scenario, merge_runs
from negotiation.core.errors import UserError
from negotiation.tasks import Task
from negotiation.tasks.drawing import require_same_directions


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
        if unknown := sorted({*asked, *self.fixed} - self.task.spec.owners.keys()):
            raise UserError(f"There is no fact {unknown[0]!r:.60}. The facts are {', '.join(self.task.spec.facts)}.")
        task, facts = self.task, {**asked, **self.fixed}
        if task.spec.agent_fact in asked and any(map(task.spec.owners.get, self.fixed)):
            raise UserError(
                f"This server has set a role's private facts, so a request cannot give {task.spec.agent_fact}."
            )
        if not facts:
            return self.sample
        scenario = task.checked(Scenario("given", "given", facts), agent_only=True)
        if task.binding:
            require_same_directions(task.deal, task.seated(scenario).agent, scenario, self.sample)
        return scenario

    def opening(self, scenario: Scenario) -> tuple[Message, ...]:
        """The task's scripted start, unless it is all the other side's: a real person has words of their own."""
        task = self.task.seated(scenario)
        lines = task.opening(task.completed(scenario, seed=0)).messages
        if task.binding:
            # What the script puts in the other side's mouth binds them no more than a reading does.
            lines = tuple(
                replace(line, act=replace(line.act or TALK, read=line.speaker != task.agent)) for line in lines
            )
        return lines if any(line.speaker == task.agent for line in lines) else ()

    def dialogue(self, scenario: Scenario, said: Sequence[Message], no_turns: int = 0) -> Dialogue:
        """As the agent may see it. `said` may start with the opening, or leave it out. Its first `no_turns` messages
        are part of the opening too, as is whatever the other side says before the agent's first turn."""
        opening = self.opening(scenario)
        if [(each.speaker, each.text) for each in said[: len(opening)]] == [
            (each.speaker, each.text) for each in opening
        ]:
            said, no_turns = said[len(opening) :], no_turns - len(opening)
        task = self.task.seated(scenario)
        if not task.binding:
            return task.view(Dialogue(scenario, merge_runs((*opening, *said)), len(opening)), task.agent)
        # A run of bare messages is read as one.
        runs = groupby(said, key=lambda message: message.act is None)
        said = [message for is_bare, run in runs for message in (merge_runs(run) if is_bare else run)]
        first = next((place for place, message in enumerate(said) if message.speaker == task.agent), len(said))
        first = no_turns if no_turns > first else first
        return task.view(Dialogue(scenario, (*opening, *said), len(opening) + first), task.agent)

    def setting(self, scenario: Scenario) -> str:
        return self.task.fill(self.task.spec.setting, scenario, None)
