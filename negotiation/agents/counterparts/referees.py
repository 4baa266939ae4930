"""The referees of a deal in prose, under acts=text."""

from dataclasses import dataclass

from negotiation.core.dialogue import Dialogue, Verdict
from negotiation.tasks import Task

# Results rest on how prose is read and refereed: a change to that needs a new version.
TEXT_VERSION = 3


@dataclass(frozen=True)
class CounterpartsWord:
    """For a counterpart that reads the agent's prose by rule, and says in an act when it accepts or leaves."""

    task: Task

    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict:
        act = dialogue.messages[-1].act
        if act and act.kind == "accept":
            return self.task.outcome.deal_on(dialogue.scenario, act.terms, self.task.agent)
        return Verdict("failure" if act else "open", "exact")
