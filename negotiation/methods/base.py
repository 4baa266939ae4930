"""What a method of training is."""

from abc import ABC, abstractmethod

from negotiation.agents.design import Trained
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.core.spec import Fingerprint
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.setup import Setup
from negotiation.tasks.task import BOTH


def seat_to_match(setup: Setup, folder: RunFolder, stage: str) -> Fingerprint:
    """The task and side that a stage's weights must have been trained for. Those for both seats can play either."""
    trained_for = folder.stages.get(stage, {}).get("fingerprint", {}).get("side")
    return setup.seat.fingerprint | ({"side": BOTH} if trained_for == BOTH else {})


class Method(ABC):
    output: Trained

    @abstractmethod
    def stages(self, setup: Setup) -> list[Stage]:
        """In order, with those of other methods that they rest on."""

    def output_in(self, settings: Settings, folder: RunFolder) -> Trained:
        """As it is in this run, or will be."""
        return self.output

    def is_switched_on(self, settings: Settings) -> bool:
        return True

    def require_usable(self, setup: Setup, folder: RunFolder, agent: str) -> None:
        """Its weights must be there, and be for this task and side."""
        output = self.output
        if output.folder not in setup.made and not output.fallback:
            raise UserError(f"{agent} needs {folder.name}/{output.folder}. Run `negotiate train` with this agent.")
        folder.require_match(output.stages[-1], seat_to_match(setup, folder, output.stages[-1]), [output.folder])
        for stage in folder.stages.keys() & output.stages:
            record = folder.stages[stage]
            # What was trained on prose picks no moves, and the reverse.
            held = setup.task.has_a_deal and not output.prose and "acts" in record["fingerprint"]
            acts = {"acts": "binding" if setup.task.binding else "text"} if held else {}
            folder.require_match(stage, seat_to_match(setup, folder, stage) | acts, record["outputs"])
