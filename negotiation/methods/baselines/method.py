"""The six encoder-decoder baselines, and their stages: inferring commonsense, and tuning."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from negotiation.agents.design import Trained
from negotiation.config import Settings, TrainSettings
from negotiation.config.training import ResponderSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Models
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, Spec, keyed
from negotiation.llm.engines.weights import identity_of
from negotiation.methods.base import Method, TrainingJob
from negotiation.methods.baselines.responding import Example, Responding, examples_in, inference_on
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.runtime.store.tables import Row, new_shard_name
from negotiation.stages.base import NOT_FOR_A_PLANNER, Calls, Seat, Stage, Tuning, begin, note_servers
from negotiation.stages.cases import account_for, share_of, turns_fingerprint
from negotiation.stages.data import Source
from negotiation.stages.endpoints import serving
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Work, Workspace, fan_out
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

_INFERRING = "commonsense"
_INFERENCES = pa.schema([("text", pa.string()), ("inference", pa.string())])


@dataclass(frozen=True)
class ResponderJob(TrainingJob):
    """Tunes the baseline of one `kind`."""

    kind: str
    examples: tuple[Example, ...]
    strategies: tuple[str, ...]
    responder: ResponderSettings
    train: TrainSettings
    seed: int

    loop = "negotiation.methods.baselines.trainer:train"


def load_responder(folder: Path) -> Any:
    """Loads the baseline in a folder, ready to play. Only this imports torch."""
    from negotiation.methods.baselines.network import LoadedResponder

    return LoadedResponder(folder)


@dataclass(frozen=True)
class LabelledTurns(Spec):
    """The agent's turns in a corpus, as the examples that a baseline learns from."""

    task: Task
    data: Source
    seed: int
    fraction: float = keyed("responder.fraction")

    def also_rests_on(self) -> Fingerprint:
        marks = sorted(repr([each.marks for each in record.messages]) for record in self.data.split.records)
        return turns_fingerprint(self.task) | {"data.train, in its further labels": digest(marks)}

    @cached_property
    def records(self) -> list[Record]:
        return share_of(self.data.split.records, self.task, self.seed, self.fraction)

    @cached_property
    def examples(self) -> list[Example]:
        dialogues = (Dialogue(each.scenario, each.messages) for each in self.records if each.scenario)
        if not (found := [example for each in dialogues for example in examples_in(self.task, each)]):
            raise UserError(
                f"An encoder-decoder baseline needs {self.task.agent} messages with strategy labels, and "
                f"{self.data.split.source} has none. Set data.train."
            )
        return found


async def _inferred(task: Task, text: str, models: Models) -> Row:
    with suppress(ItemStopped):
        return {"text": text, "inference": await inference_on(text, task, models["commonsense"])}
    return {"text": text, "inference": ""}


@dataclass(frozen=True, kw_only=True)
class Inferring(Stage):
    """The stage that asks a chat model for commonsense about the texts that MISC and GLHG read."""

    turns: LabelledTurns
    task: Task

    @cached_property
    def texts(self) -> list[str]:
        return sorted({text for each in self.turns.examples for text in each.context.to_infer_from} - {""})

    @property
    def extent(self) -> tuple[object, ...]:
        return (len(self.texts),)

    def estimate(self) -> list[Calls]:
        return [(f"commonsense, {len(self.texts)} texts", {"commonsense": len(self.texts)})]

    def run(self, workspace: Workspace) -> None:
        begin(workspace, self)
        (stored := workspace.folder.shards(self.name)).set_damaged_aside()
        if not (todo := sorted({*self.texts} - {row["text"] for row in stored.rows(["text"])})):
            return
        with serving(workspace, self.roles) as endpoints:
            note_servers(workspace, self, endpoints)
            job = partial(_inferred, self.task)
            work = Work(self.name, job, lambda rows: stored.write(new_shard_name(), rows, _INFERENCES), digest)
            progress = Progress("Commonsense", len(self.texts), "texts", len(self.texts) - len(todo))
            fan_out(workspace, work, todo, endpoints, progress)


@dataclass(frozen=True, kw_only=True)
class ResponderTuning(Tuning):
    train: TrainSettings = keyed(but=NOT_FOR_A_PLANNER)
    seat: Seat
    turns: LabelledTurns
    responder: ResponderSettings

    def also_rests_on(self) -> Fingerprint:
        return {"responder.name": identity_of(self.responder.name)}

    @property
    def extent(self) -> tuple[object, ...]:
        return (len(self.turns.examples),)

    @property
    def weights_to_tune(self) -> str:
        return self.responder.name

    def _inferences(self, folder: RunFolder) -> dict[str, str]:
        return {row["text"]: row["inference"] for stage in self.after for row in folder.shards(stage).rows()}

    def inputs(self, folder: RunFolder) -> str | None:
        return digest(sorted(self._inferences(folder).items())) if self.after else None

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        known, task = self._inferences(workspace.folder), self.turns.task
        examples = tuple(replace(each, context=each.context.with_inferences(known)) for each in self.turns.examples)
        dropped = account_for(self.name, task, self.turns.records, len(examples))
        if self.name == "multiesc" and not any(each.feedback for each in examples):
            say(f"Warning: {self.turns.data.split.source} has no feedback, so multiesc cannot look ahead.")
        job = ResponderJob(self.name, examples, task.strategies, self.responder, self.train, self.seed)
        return job.run(out, scratch) | {"dropped_turns": dropped}


@dataclass(frozen=True)
class Responder(Method):
    output: Trained
    reads_commonsense: bool

    def output_in(self, settings: Settings, folder: RunFolder) -> Trained:
        name = self.output.folder
        made = folder.stages.get(name, {}).get("fingerprint", {}) if folder.has(name) else {}
        comet = made.get("responder.comet", settings.responder.comet)
        return replace(self.output, infers=self.reads_commonsense and not comet)

    def stages(self, setup: Setup) -> list[Stage]:
        settings, task = setup.settings, setup.task.in_prose()
        own = settings.responder if self.reads_commonsense else settings.responder.model_copy(update={"comet": None})
        turns = LabelledTurns(task.reading(), Source(task, settings.data, "train"), settings.seed, own.fraction)
        inferring = Inferring(
            name=_INFERRING,
            outputs=[_INFERRING],
            after=[],
            roles=setup.roles([_INFERRING]),
            turns=turns,
            task=task.reading([_INFERRING]),
        )
        before = [inferring] if self.reads_commonsense and not own.comet else []
        after = [each.name for each in before]
        return [*before, ResponderTuning(**self.tuning_fields(setup), after=after, turns=turns, responder=own)]


RESPONDERS = {
    name: Responder(
        Trained(name, [name], prose=True, speaker=Responding, load=load_responder),
        reads_commonsense=name in ("misc", "glhg"),
    )
    for name in ("blenderbot-joint", "multiesc", "misc", "glhg", "fehed", "dialograph")
}
