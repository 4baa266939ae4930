"""A method whose planner is the supervised one's start, untrained."""

from dataclasses import dataclass

from negotiation.agents.design import Trained
from negotiation.config.training import PlannerSettings
from negotiation.methods import Method
from negotiation.methods.prodsp.networks import load_planner
from negotiation.stages.base import Seat, Tuning
from negotiation.stages.endpoints import Roles


@dataclass(frozen=True, kw_only=True)
class Copying(Tuning):
    seat: Seat
    planner: PlannerSettings
    strategies: tuple[str, ...]

    def estimate(self):
        return [("copy", {"actor": 7})]

    def tune(self, workspace, out, scratch):
        from negotiation.methods.prodsp.networks.network import Layout
        from negotiation.methods.prodsp.networks.storage import new_planner, save_planner

        layout = Layout(self.strategies, self.planner.lookahead, self.planner.max_tokens)
        save_planner(new_planner(self.planner.name, layout), out.on_disk())
        return {}


class Untrained(Method):
    output = Trained("copied", ["copy"], load=load_planner)

    def stages(self, setup):
        settings = setup.settings
        own = {"seat": setup.seat, "planner": settings.planner, "strategies": setup.task.strategies}
        shared = {"seed": settings.seed, "train": settings.train, "roles": Roles()}
        return [Copying(name="copy", outputs=["copied"], after=[], **shared, **own)]
