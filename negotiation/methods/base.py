"""The interface of a training method, and the job that its stages send to Ray Train's workers."""

from abc import ABC, abstractmethod
from typing import Any

from negotiation.agents.design import Trained
from negotiation.config import Settings, TrainSettings
from negotiation.core.errors import UserError
from negotiation.core.spec import Fingerprint
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Stage
from negotiation.stages.endpoints import Roles
from negotiation.stages.setup import Setup
from negotiation.tasks.task import BOTH


def seat_to_match(setup: Setup, folder: RunFolder, stage: str) -> Fingerprint:
    """The task and side that a stage's weights must have been trained for. Those for both seats can play either."""
    trained_for = folder.stages.get(stage, {}).get("fingerprint", {}).get("side")
    return setup.seat.fingerprint | ({"side": BOTH} if trained_for == BOTH else {})


class Method(ABC):
    """A way to train a writer or a planner, which designs name by its `output`."""

    output: Trained

    @abstractmethod
    def stages(self, setup: Setup) -> list[Stage]:
        """Its stages in order, with those of other methods that they rest on."""

    def output_in(self, settings: Settings, folder: RunFolder) -> Trained:
        """Its output as it is in this run, or will be."""
        return self.output

    def is_switched_on(self, settings: Settings) -> bool:
        return True

    def require_usable(self, setup: Setup, folder: RunFolder, agent: str) -> None:
        """Raises unless its weights are there, and were trained for this task and side."""
        output = self.output
        if output.folder not in setup.made and not output.fallback:
            raise UserError(f"{agent} needs {folder.name}/{output.folder}. Run `negotiate train` with this agent.")
        folder.require_match(output.stages[-1], seat_to_match(setup, folder, output.stages[-1]), [output.folder])
        for stage in folder.stages.keys() & output.stages:
            record = folder.stages[stage]
            # What was trained on prose picks no moves, and the reverse.
            held = setup.task.has_a_deal and not output.prose and "acts" in record["fingerprint"]
            acts = {"acts": setup.task.acts} if held else {}
            folder.require_match(stage, seat_to_match(setup, folder, stage) | acts, record["outputs"])

    def tuning_fields(self, setup: Setup) -> dict[str, Any]:
        """The fields of the stage that makes its output by supervised tuning, which calls no model."""
        names = {"name": self.output.stages[-1], "outputs": [self.output.folder]}
        return names | {
            "roles": Roles(),
            "seed": setup.settings.seed,
            "train": setup.settings.train,
            "seat": setup.seat,
        }


class TrainingJob:
    """A base for the frozen dataclasses that hold all that a training loop reads.

    A job's class name and repr name its checkpoints, so a change in either keeps stored runs from resuming.
    """

    loop: str
    """The function that each worker calls with the job, as "module:function"."""
    train: TrainSettings

    def run(self, out: Place, work: Place) -> dict[str, Any]:
        """Trains in the caller's `ray_session()`, from any checkpoint in `work`, and saves the weights in `out`."""
        from negotiation.stages.training.ray_train import run_on_workers

        return run_on_workers(self.loop, self, out, work, self.train)
