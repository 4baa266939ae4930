"""Stages: frozen specs that run, and their records in run.json.

A stage is given no settings, so it can read nothing but its own fields.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from negotiation.agents.judges.checks import CheckResult
from negotiation.config import TrainSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import Spec, keyed, unkeyed
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.curves import add_to_curves, recording
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.endpoints import Roles, probe_servers
from negotiation.stages.workspace import Workspace

Calls = tuple[str, Mapping[str, float]]
"""A part of the work, and its model calls by role."""
Facts = Mapping[str, str]
"""What a server says about the model that it serves."""

_HOW_IT_IS_COMPUTED = ("device", "zero_stage", "gradient_checkpointing", "checkpoint_seconds")
NOT_FOR_A_PLANNER = (*_HOW_IT_IS_COMPUTED, "tuning", "lora_rank", "lora_alpha", "max_length")


@dataclass(frozen=True)
class Seat(Spec):
    """The task and the side that a stage's results are for."""

    task: str
    side: str


@dataclass(frozen=True, kw_only=True)
class Recorded(Spec):
    """Work with a record of its own in run.json. It is out of date once one that it comes `after` is."""

    name: str = unkeyed()
    outputs: Sequence[str] = unkeyed()
    after: Sequence[str] = unkeyed()
    roles: Roles

    def inputs(self, folder: RunFolder) -> str | None:
        """Identifies what the stages before it gave it, so that a change outdates its results."""
        return None


@dataclass(frozen=True, kw_only=True)
class Stage(Recorded, ABC):
    """One step of a command, which can be estimated, run and resumed."""

    mines: ClassVar[bool] = False
    """`negotiate train` takes its results as they are."""

    @property
    def called(self) -> Roles:
        return self.roles

    @property
    def extent(self) -> tuple[object, ...]:
        """The sizes of its work. Working them out reads the data, and so finds the mistakes in them."""
        return ()

    @property
    def weights_to_tune(self) -> str | None:
        return None

    def estimate(self) -> list[Calls]:
        """Counts its model calls from a fresh start, if every dialogue reaches the turn cap and votes are one call."""
        return []

    @abstractmethod
    def run(self, workspace: Workspace) -> None:
        """Do what an earlier run left undone."""


class Result(BaseModel):
    """What a stage learned while it ran. `teaches` names what learns from its judge. `untold` are the sections of the
    models that moved to a server which did not say what it serves."""

    after: list[str]
    summary: dict[str, Any] = {}
    set_aside: dict[str, str] = {}
    estimators: dict[str, str] = {}
    judge_check: CheckResult | None = None
    teaches: str | None = None
    untold: list[str] = []

    @classmethod
    def of(cls, folder: RunFolder, stage: str) -> Self:
        return cls.model_validate(folder.stages[stage])


def begin(workspace: Workspace, stage: Recorded) -> None:
    """Opens or resumes a stage's record. A server that has moved is asked what it serves, even with nothing to do."""
    folder = workspace.folder
    folder.begin(stage.name, stage.fingerprint, stage.outputs, stage.inputs(folder), stage.after)
    _require_same_models(workspace, stage, {})


def note_servers(
    workspace: Workspace, stage: Recorded, endpoints: Mapping[str, Endpoint], choosers: Iterable[str] = ()
) -> None:
    """Records what the servers serve, and the estimators of the `choosers`, and refuses a change in either."""
    found = {f"the estimator of {endpoints[role].section}": endpoints[role].abilities.estimator for role in choosers}
    # A steered model gets other prompts, so new items must be steered as the old ones were.
    workspace.folder.require_match(stage.name, stage.roles.steering, stage.outputs, exactly=True)
    workspace.folder.record_estimators(stage.name, found)
    _require_same_models(workspace, stage, endpoints)


def _require_same_models(workspace: Workspace, stage: Recorded, endpoints: Mapping[str, Endpoint]) -> None:
    folder, untold = workspace.folder, Result.of(workspace.folder, stage.name).untold
    served: dict[str, Any] = dict(folder.stages[stage.name].get("served", {}))
    has_results = any(map(folder.has, stage.outputs))
    for name, role in stage.roles.by_name.items():
        model, before = role.model, served.get(role.section)
        known = before if before and has_results and before["name"] == model.name else None
        moved = known and known["address"] != model.base_url
        if role.output or not (moved or name in endpoints):
            continue
        asked = endpoints
        if known and known["facts"] and name not in endpoints:
            asked = probe_servers(workspace, stage.roles.only([name]))
        facts = {"root": model.name} if not model.base_url else asked[name].serves if name in asked else {}
        if known and (same := _same(known["facts"], facts)) is False:
            raise UserError(
                f"{folder.name}/{stage.outputs[0]} was made when {model.name} was {_words(known['facts'])}, and now "
                f"{role.section} gives {_words(facts)}. Go back to that model, or choose another `out`."
            )
        if moved and not same:
            workspace.warn_once(untold_warning(role.section))
            untold = list(dict.fromkeys([*untold, role.section]))
        facts = {**known["facts"], **facts} if known else facts
        served[role.section] = {"name": model.name, "address": model.base_url, "facts": facts}
    if served != folder.stages[stage.name].get("served", {}):
        folder.record(stage.name, served=served, untold=untold)


def untold_warning(section: str) -> str:
    return (
        f"{section} has moved to another address, and the servers do not say whether it is the same model. "
        "The earlier results are kept as if it were."
    )


def _same(before: Facts, now: Facts) -> bool | None:
    """Whether two servers serve one model, or None if that cannot be told. Its folder may differ by machine."""
    pairs = [(before[name], now[name]) for name in before.keys() & now.keys()]
    if any(PurePosixPath(one).name.casefold() != PurePosixPath(other).name.casefold() for one, other in pairs):
        return False
    return True if pairs and all(one == other for one, other in pairs) else None


def _words(facts: Facts) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())


@dataclass(frozen=True, kw_only=True)
class Tuning(Stage):
    """A stage that makes one folder of weights, once."""

    seed: int
    train: TrainSettings = keyed(but=_HOW_IT_IS_COMPUTED)

    @property
    def needs_ray(self) -> bool:
        return True

    @property
    def validates(self) -> bool:
        """Whether it hands over the checkpoint that does best on validation cases, if there are any."""
        return False

    @abstractmethod
    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        """Trains, writes the weights to `out`, and returns a summary."""

    def run(self, workspace: Workspace) -> None:
        folder, (output,) = workspace.folder, self.outputs
        begin(workspace, self)
        if folder.has(output):
            return say(f"Already trained: {folder.name}/{output}")
        folder.outdate_after(self.name)
        workspace.record_settings()
        if self.needs_ray:
            workspace.start_ray()
        # Checkpoints are resumed only by the very job that wrote them. A changed fingerprint starts a new record.
        record, scratch = folder.stages[self.name], folder.place(f"checkpoints/{self.name}")
        own = record.get("checkpoints") or digest(self.fingerprint, record["inputs"])
        folder.record(self.name, checkpoints=own)
        with recording(workspace.curves, folder.root.name, self.name, folder.place(f"curves/{self.name}")):
            folder.record(self.name, summary=(summary := self.tune(workspace, folder.place(output), scratch / own)))
            add_to_curves(summary.get("history", ()))
        scratch.delete()
        if not folder.has("checkpoints"):
            folder.place("checkpoints").delete()
        say(f"Trained: {folder.name}/{output}")
        if validation := summary.get("validation"):
            say(validation_note(output, validation))
        elif self.validates:
            say(f"There are no validation cases, so {output}/ holds the last checkpoint, and perhaps not the best.")


def validation_note(output: str, validation: Mapping[str, Any]) -> str:
    measure = validation.get("measure", "se")
    start, kept, step = validation["start"], validation["kept"], validation["step"]
    if not step:
        return f"Training did not raise {measure} on validation cases above {start:.2f}, so {output}/ holds its start."
    return f"On validation cases, {measure} rose from {start:.2f} to {kept:.2f}, at step {step}."
