"""The planner in training as its own opponent: at its latest update, or at an earlier one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.opponents import updates_in
from negotiation.stages.participants import planner_in

if TYPE_CHECKING:
    from negotiation.stages.training.tunable import Weights


@dataclass(frozen=True)
class SelfPlay:
    """It gives the weights of each update to the opponents that play with them. `earlier` draws from `updates`."""

    start: Place
    updates: Place | None

    def publish(self, weights: "Weights", version: int, is_kept: bool) -> None:
        from negotiation.methods.prodsp.networks.storage import load_planner, save_planner

        planner_in(load_planner, self.start, True).load_weights(weights, version)
        if not self.updates:
            return
        # A run that was stopped may have got further than the checkpoint that it resumes from.
        for stale in (number for number in updates_in(self.updates) if number >= version):
            (self.updates / str(stale)).delete()
        if is_kept:
            (network := load_planner(self.start.on_disk())).load_weights(weights)
            self.updates.fs.create_dir(self.updates.path)
            with handed_over(self.updates / str(version)) as folder:
                save_planner(network, folder)
