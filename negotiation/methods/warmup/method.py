"""Supervised tuning of a chat model: the warm-up, which mining and DPO start from, and the `joint` baseline."""

from collections.abc import Callable, Iterator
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
from negotiation.methods.base import Method, TrainingJob, seat_to_match
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Seat, Stage, Tuning
from negotiation.stages.cases import account_for, dialogues_fingerprint, is_scripted, scripted_episodes
from negotiation.stages.data import Source
from negotiation.stages.endpoints import finish, weights_of
from negotiation.stages.setup import Setup
from negotiation.stages.training.tokens import Chat, as_chat
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

Turn = tuple[Chat, Chat]
"""A prompt, and the completion that is taught."""


def _turn(prompt: Any, completion: str) -> Turn:
    return as_chat(prompt), (("assistant", completion),)


def _whole_messages(task: Task, dialogue: Dialogue) -> Iterator[Turn]:
    """In prose, the model learns each of the agent's labelled messages, with its strategy's tag."""
    for before, said in agent_turns(task, dialogue):
        if said and said.strategy and said.strategy in task.strategies:
            prompt = policy_prompt(task, task.view(before, task.agent))
            yield _turn(prompt, tagged(said.strategy, " ".join(said.text.split())))


def _wordings(task: Task, dialogue: Dialogue) -> Iterator[Turn]:
    """Under binding acts, it learns the words before each act's sentence. The rules read the acts of a corpus."""
    voice, known = Voice(task, Reader(task)), task.view(dialogue, task.agent)
    for before, said in agent_turns(task, finish(with_acts(known, voice.reader))):
        if said and table_in(task, before).status == "open":
            statement = voice.statement(before, view_in(task, before), said.act or TALK)
            strategy = said.strategy if said.strategy in task.strategies else None
            if words := " ".join(said.text.removesuffix(statement.sentence).split()):
                yield _turn(wording_prompt(task, told(task, before), statement, strategy), words)


@dataclass(frozen=True)
class SupervisedJob(TrainingJob):
    """Tunes `start` on the agent's turns in some dialogues."""

    dialogues: tuple[tuple[Turn, ...], ...]
    start: Weights
    warmup: WarmupSettings
    train: TrainSettings
    seed: int
    thinking: bool = field(default=False, repr=False)

    loop = "negotiation.methods.warmup.trainer:train"

    def __post_init__(self) -> None:
        if not any(self.dialogues):
            raise UserError("There are no dialogues to warm up on.")


@dataclass(frozen=True, kw_only=True)
class Imitation(Tuning):
    """The stage that tunes a chat model to imitate a corpus's dialogues, or scripted ones."""

    seat: Seat
    task: Task
    data: Source
    own: WarmupSettings = unkeyed()
    """The section of settings that has its name. Where that names no model, it starts from the actor."""
    actor: ModelSettings = unkeyed()
    turns_in: Callable[[Task, Dialogue], Iterator[Turn]] = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        own = {name: identity_of(self.weights_to_tune) if name == "name" else value for name, value in self.own}
        found = {f"{self.name}.{name}": value for name, value in own.items()}
        found["models.actor.name"] = weights_of(self.actor)
        return found | dialogues_fingerprint(self.name, self.own.source, self.data)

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
        dropped = {}
        if not is_scripted(self.own.source, self.data):
            dropped = account_for(self.name, self.task, self._records, sum(map(len, self.dialogues)))
        start = find_weights(self.weights_to_tune)
        job = SupervisedJob(self.dialogues, start, self.own, self.train, self.seed, bool(self.actor.thinking))
        return job.run(out, scratch) | {"dropped_turns": dropped}

    @cached_property
    def _records(self) -> list[Record]:
        ordered = sorted(self.data.split.records, key=lambda record: digest(self.seed, record.id))
        usable = (each for each in ordered if any(self.turns_in(self.task, as_dialogue(self.task, each))))
        return list(islice(usable, self.own.dialogues))

    @cached_property
    def dialogues(self) -> tuple[tuple[Turn, ...], ...]:
        task = self.task
        if is_scripted(self.own.source, self.data):
            played = scripted_episodes(self.data, self.seed, self.own.dialogues)
            whole = [each.dialogues(task.agent, task.counterpart)[-1] for each in played]
        elif not (whole := [as_dialogue(task, record) for record in self._records]):
            source = self.data.split.source
            raise UserError(f"Tuning on a corpus needs {task.agent} messages with strategy labels; {source} has none.")
        return tuple(turns for each in whole if (turns := tuple(self.turns_in(task, each))))


def _imitation(method: Method, setup: Setup, own: WarmupSettings) -> Imitation:
    prompts, turns_in = (WORDING_PROMPTS, _wordings) if setup.task.binding else (["policy"], _whole_messages)
    return Imitation(
        **method.tuning_fields(setup),
        after=[],
        task=setup.task.reading(prompts),
        data=setup.training_data,
        own=own,
        actor=setup.settings.models.of("actor"),
        turns_in=turns_in,
    )


class Warmup(Method):
    output = Trained("warmup", ["warmup"], role="reference", fallback="actor")

    def is_switched_on(self, settings: Settings) -> bool:
        return settings.warmup.source != "none"

    def stages(self, setup: Setup) -> list[Stage]:
        return [_imitation(self, setup, setup.settings.warmup)] if self.is_switched_on(setup.settings) else []

    def require_usable(self, setup: Setup, folder: RunFolder, agent: str) -> None:
        """As a control, it must also be the model that DPO started from."""
        super().require_usable(setup, folder, agent)
        actor = {"models.actor.name": weights_of(setup.settings.models.of("actor"))}
        if setup.designs[agent].trained_writer == self.output:
            seat = seat_to_match(setup, folder, "train")
            folder.require_match("train", seat | ({} if folder.has("warmup") else actor), ["policy"])


class JointBaseline(Method):
    output = Trained("joint", ["joint"], role="joint", prose=True)

    def stages(self, setup: Setup) -> list[Stage]:
        return [_imitation(self, replace(setup, task=setup.task.in_prose()), setup.settings.joint)]


WARMUP = Warmup()
