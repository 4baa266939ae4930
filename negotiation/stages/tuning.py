"""What all the training stages share: a folder of weights that is made once."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from negotiation.config import TrainSettings
from negotiation.core.seeds import digest
from negotiation.core.spec import keyed
from negotiation.runtime.curves import add_to_curves, recording
from negotiation.runtime.progress import say
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Stage
from negotiation.stages.records import begin
from negotiation.stages.workspace import Workspace

_HOW_IT_IS_COMPUTED = ("device", "zero_stage", "gradient_checkpointing", "checkpoint_seconds")
NOT_FOR_A_PLANNER = (*_HOW_IT_IS_COMPUTED, "tuning", "lora_rank", "lora_alpha", "max_length")


@dataclass(frozen=True, kw_only=True)
class Tuning(Stage):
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
        """Returns its summary."""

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
        if validation := folder.stages[self.name]["summary"].get("validation"):
            say(validation_note(output, validation))
        elif self.validates:
            say(f"There are no validation cases, so {output}/ holds the last checkpoint, and perhaps not the best.")


def validation_note(output: str, validation: Mapping[str, Any]) -> str:
    measure = validation.get("measure", "se")
    start, kept, step = validation["start"], validation["kept"], validation["step"]
    if not step:
        return f"Training did not raise {measure} on validation cases above {start:.2f}, so {output}/ holds its start."
    return f"On validation cases, {measure} rose from {start:.2f} to {kept:.2f}, at step {step}."
