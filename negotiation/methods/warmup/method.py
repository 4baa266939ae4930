"""The warm-up, whose model is then the actor of mining, DPO's reference and the control; and `joint`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from negotiation.agents.actor import policy_prompt
from negotiation.agents.acts.player import Voice
from negotiation.agents.acts.reader import Reader, with_acts
from negotiation.agents.acts.seat import table_in, view_in
from negotiation.agents.acts.writer import WORDING_PROMPTS, told, wording_prompt
from negotiation.agents.design import Trained
from negotiation.agents.search.roots import agent_turns, as_dialogue
from negotiation.config import ModelSettings, Settings, TrainSettings, WarmupSettings
from negotiation.core.dialogue import TALK, Dialogue
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, unkeyed
from negotiation.language.utterances import tagged
from negotiation.llm.engines.weights import Weights, find_weights, identity_of
from negotiation.methods.base import Method, seat_to_match
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Seat, Stage, Tuning
from negotiation.stages.cases import (
    account_for,
    is_scripted,
    scripted_episodes,
    scripted_fingerprint,
    turns_fingerprint,
)
from negotiation.stages.data import Source
from negotiation.stages.endpoints import Roles, finish, weights_of
from negotiation.stages.setup import Setup
from negotiation.stages.training.tokens import Chat, as_chat
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record


def wordings(task: Task, dialogue: Dialogue) -> Iterator[dict[str, Any]]:
    """For each of the agent's messages, the writer's prompt and the words that stand before the act's sentence. In a
    corpus, the acts are as the rules read them."""
    voice, known = Voice(task, Reader(task)), task.view(dialogue, task.agent)
    for before, said in agent_turns(task, finish(with_acts(known, voice.reader))):
        if said and table_in(task, before).status == "open":
            statement = voice.statement(before, view_in(task, before), said.act or TALK)
            strategy = said.strategy if said.strategy in task.strategies else None
            if words := " ".join(said.text.removesuffix(statement.sentence).split()):
                prompt = wording_prompt(task, told(task, before), statement, strategy)
                yield {"prompt": prompt, "completion": [{"role": "assistant", "content": words}]}


@dataclass(frozen=True)
class SupervisedJob:
    """Each dialogue is a (prompt, completion) for each of the agent's turns."""

    dialogues: tuple[tuple[tuple[Chat, Chat], ...], ...]
    start: Weights
    warmup: WarmupSettings
    train: TrainSettings
    seed: int
    thinking: bool = field(default=False, repr=False)


def train_supervised(
    dialogues: Sequence[Sequence[Mapping[str, Any]]],
    start: str,
    out: Place,
    work: Place,
    warmup: WarmupSettings,
    train: TrainSettings,
    seed: int,
    thinking: bool = False,
) -> dict[str, Any]:
    """Tune `start` on dialogues, each a row of `prompt` and `completion` messages for each of the agent's turns."""
    from negotiation.stages.training.ray_train import run_on_workers

    chats = tuple(
        tuple((as_chat(turn["prompt"]), as_chat(turn["completion"])) for turn in turns) for turns in dialogues if turns
    )
    if not chats:
        raise UserError("There are no dialogues to warm up on.")
    job = SupervisedJob(chats, find_weights(start), warmup, train, seed, thinking)
    return run_on_workers("negotiation.methods.warmup.trainer:train", job, out, work, train)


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


def _imitation(name: str, setup: Setup, own: WarmupSettings) -> Imitation:
    settings, task = setup.settings, setup.task
    return Imitation(
        name=name,
        outputs=[name],
        after=[],
        roles=Roles(),
        seed=settings.seed,
        train=settings.train,
        seat=setup.seat,
        task=task.reading(WORDING_PROMPTS if task.binding else ["policy"]),
        data=setup.training_data,
        own=own,
        actor=settings.models.of("actor"),
    )


class Warmup(Method):
    output = Trained("warmup", ["warmup"], role="reference", fallback="actor")

    def is_switched_on(self, settings: Settings) -> bool:
        return settings.warmup.source != "none"

    def stages(self, setup: Setup) -> list[Stage]:
        return [_imitation("warmup", setup, setup.settings.warmup)] if self.is_switched_on(setup.settings) else []

    def require_usable(self, setup: Setup, folder: RunFolder, agent: str) -> None:
        """A control must be the model that DPO started from."""
        super().require_usable(setup, folder, agent)
        actor = {"models.actor.name": weights_of(setup.settings.models.of("actor"))}
        if setup.designs[agent].trained_writer == self.output:
            seat = seat_to_match(setup, folder, "train")
            folder.require_match("train", seat | ({} if folder.has("warmup") else actor), ["policy"])


class Joint(Method):
    output = Trained("joint", ["joint"], role="joint", prose=True)

    def stages(self, setup: Setup) -> list[Stage]:
        return [_imitation("joint", replace(setup, task=setup.task.in_prose()), setup.settings.joint)]


WARMUP = Warmup()
