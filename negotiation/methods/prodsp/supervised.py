"""Supervised tuning of the planner, on a corpus or on scripted dialogues."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from negotiation.agents.acts.deciders import in_words
from negotiation.agents.acts.seat import label_of, parts_of, view_in
from negotiation.agents.guidance import PlanExample, plan_examples
from negotiation.config import TrainSettings
from negotiation.config.training import EncoderSettings, PlannerSettings
from negotiation.core.dialogue import Message
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.game.planner import generalist, new_weights, with_strategies
from negotiation.llm.engines.weights import find_weights, identity_of
from negotiation.methods.base import TrainingJob
from negotiation.methods.prodsp.networks.tiny import NAME as TINY
from negotiation.methods.prodsp.networks.tiny import save_tiny
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.base import NOT_FOR_A_PLANNER, Seat, Tuning
from negotiation.stages.cases import account_for, dialogues_fingerprint, is_scripted, scripted_episodes, share_of
from negotiation.stages.data import Source
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record


@dataclass(frozen=True)
class PlannerJob(TrainingJob):
    """Tunes `start` to give each example's plan. `valid` is scored after each epoch, and decides nothing."""

    examples: tuple[PlanExample, ...]
    valid: tuple[PlanExample, ...]
    strategies: tuple[str, ...]
    start: str
    planner: PlannerSettings
    train: TrainSettings
    seed: int

    loop = "negotiation.methods.prodsp.supervised_trainer:train"

    def __post_init__(self) -> None:
        if not self.examples:
            raise UserError("There are no labelled messages to tune the planner on.")
        if unknown := {name for each in (*self.examples, *self.valid) for name in each.plan} - set(self.strategies):
            raise UserError(f"The planner's examples use {min(unknown)!r}, which is not one of the task's strategies.")


@dataclass(frozen=True, kw_only=True)
class PlannerTuning(Tuning):
    """The stage that makes the planner that PPO starts from."""

    train: TrainSettings = keyed(but=NOT_FOR_A_PLANNER)
    seat: Seat
    task: Task
    data: Source
    own: PlannerSettings = unkeyed()
    """Each is keyed by the section that the user sets it in."""
    valid: Source | None = unkeyed()
    """It is scored after each epoch, and decides nothing."""
    labels: Sequence[str] | None = keyed("the planner's moves", default=True)
    """Under binding acts it plans these, and starts from dialogues of moves that are picked at random."""

    @property
    def source(self) -> str:
        return "scripted" if self.labels else self.own.source

    def also_rests_on(self) -> Fingerprint:
        name = identity_of(self.own.name) + " from random weights" * (self.own.start == "random")
        own = self.own.model_dump(exclude={"start"}) | {"name": name}
        keys = (f"{self.name if each in EncoderSettings.model_fields else 'planner'}.{each}" for each in own)
        source = dialogues_fingerprint("The planner", self.source, self.data)
        return dict(zip(keys, own.values(), strict=True)) | source

    @property
    def extent(self) -> tuple[object, ...]:
        return (len(self.examples),) if self.needs_ray else ()

    @property
    def needs_ray(self) -> bool:
        """False for the tiny planner, whose start is only copied."""
        return self.own.name != TINY

    @property
    def weights_to_tune(self) -> str | None:
        return self.own.name if self.needs_ray else None

    @cached_property
    def examples(self) -> list[PlanExample]:
        """The examples in `planner.fraction` of the dialogues."""
        data = self.data.split
        if is_scripted(self.source, self.data):
            played = scripted_episodes(self.data, self.seed, self.own.scripted_dialogues)
            labelled = [examples for episode in played if (examples := self._examples_of(episode))]
            labelled = labelled[: math.ceil(self.own.fraction * len(labelled))]
        else:
            labelled = [examples for each in self._dialogues if (examples := self._examples(each.messages))]
        if not labelled:
            raise UserError(
                f"The planner needs {self.task.agent} messages with strategy labels, and {data.source} has none."
            )
        return [example for each in labelled for example in each]

    @property
    def _dialogues(self) -> list[Record]:
        return share_of(self.data.split.records, self.task, self.seed, self.own.fraction)

    def _examples_of(self, episode: Episode) -> list[PlanExample]:
        task = self.task.played_by(episode.role or self.task.agent)
        *stood, whole = episode.dialogues(task.agent, task.counterpart)
        if not self.labels:
            return self._examples(whole.messages)
        named = [label_of(str(turn.choice), turn.strategy) for turn in episode.turns]
        labels = [each if each in self.labels else parts_of(each)[0] for each in named]
        histories = [in_words(view_in(task, before).figures) for before in stood]
        return [
            PlanExample(history, tuple(labels[place : place + self.own.lookahead]))
            for place, history in enumerate(histories)
        ]

    def _examples(self, messages: Sequence[Message]) -> list[PlanExample]:
        return plan_examples(messages, self.task, self.own.lookahead)

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        if not self.needs_ray:
            weights = generalist().weights if self.own.start == "generalist" else new_weights(self.seed)
            argued = [
                name for name in self.task.strategies if any(parts_of(each)[1] == name for each in self.labels or ())
            ]
            with handed_over(out) as folder:
                save_tiny(folder, with_strategies(weights, len(argued)), argued)
            return {}
        held_out = self.valid.split.records if self.valid else ()
        valid = tuple(example for record in held_out for example in self._examples(record.messages))
        from_corpus = not is_scripted(self.source, self.data)
        dropped = account_for("The planner", self.task, self._dialogues, len(self.examples)) if from_corpus else {}
        strategies, start = tuple(self.labels or self.task.strategies), find_weights(self.own.name).base
        job = PlannerJob(tuple(self.examples), valid, strategies, start, self.own, self.train, self.seed)
        return {"dropped_turns": dropped} | job.run(out, scratch)
