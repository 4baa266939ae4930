"""Tuning a chat model to imitate dialogues."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from negotiation.agents.actor import policy_prompt
from negotiation.agents.search.roots import agent_turns, as_dialogue
from negotiation.config import ModelSettings, WarmupSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, unkeyed
from negotiation.language.utterances import tagged
from negotiation.llm.engines.weights import identity_of
from negotiation.methods.warmup.wordings import wordings
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Seat, Tuning
from negotiation.stages.data import Source
from negotiation.stages.lessons import (
    account_for,
    is_scripted,
    scripted_episodes,
    scripted_fingerprint,
    turns_fingerprint,
)
from negotiation.stages.roles import weights_of
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

Examples = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Imitation(Tuning):
    seat: Seat
    task: Task
    data: Source
    own: WarmupSettings = unkeyed()
    """The section of its name. Where that names no model, it starts from the actor."""
    actor: ModelSettings = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        own = {name: identity_of(self.weights_to_tune) if name == "name" else value for name, value in self.own}
        found = {f"{self.name}.{name}": value for name, value in own.items()}
        found["models.actor.name"] = weights_of(self.actor)
        return found | (scripted_fingerprint(self.name, self.own.source, self.data) or turns_fingerprint(self.task))

    @property
    def weights_to_tune(self) -> str:
        return getattr(self.own, "name", None) or self.actor.name

    def run(self, workspace: Workspace) -> None:
        # Results of the model without this stage must not be mixed with those after it.
        source = {f"{self.name}.source": self.own.source}
        for stage, record in workspace.folder.stages.items():
            workspace.folder.require_match(stage, source, record["outputs"])
        # A mistake in the data must show before anything is set aside.
        _ = workspace.folder.has(self.name) or self.dialogues
        super().run(workspace)

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        from negotiation.methods.warmup.launch import train_supervised

        start, thinking = self.weights_to_tune, bool(self.actor.thinking)
        dropped = {}
        if not is_scripted(self.own.source, self.data):
            dropped = account_for(self.name, self.task, self._records, sum(map(len, self.dialogues)))
        summary = train_supervised(self.dialogues, start, out, scratch, self.own, self.train, self.seed, thinking)
        return summary | {"dropped_turns": dropped}

    @cached_property
    def _records(self) -> list[Record]:
        ordered = sorted(self.data.split.records, key=lambda record: digest(self.seed, record.id))
        usable = (each for each in ordered if self._examples(as_dialogue(self.task, each)))
        return list(islice(usable, self.own.dialogues))

    @cached_property
    def dialogues(self) -> list[Examples]:
        task, data = self.task, self.data.split
        if is_scripted(self.own.source, self.data):
            played = scripted_episodes(self.data, self.seed, self.own.dialogues)
            ends = (each.dialogues(task.agent, task.counterpart)[-1] for each in played)
            return list(filter(None, map(self._examples, ends)))
        if not self._records:
            raise UserError(
                f"Tuning on a corpus needs {task.agent} messages with strategy labels; {data.source} has none."
            )
        return [self._examples(as_dialogue(task, record)) for record in self._records]

    def _examples(self, dialogue: Dialogue) -> Examples:
        if self.task.binding:
            return list(wordings(self.task, dialogue))
        return [
            {
                "prompt": policy_prompt(self.task, self.task.view(before, self.task.agent)),
                "completion": [{"role": "assistant", "content": tagged(said.strategy, " ".join(said.text.split()))}],
            }
            for before, said in agent_turns(self.task, dialogue)
            if said and said.strategy and said.strategy in self.task.strategies
        ]
