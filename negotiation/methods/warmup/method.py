"""The warm-up, whose model is then the actor of mining, DPO's reference and the control; and `joint`."""

from dataclasses import replace

from negotiation.agents.acts.writer import WORDING_PROMPTS
from negotiation.agents.design import Trained
from negotiation.config import Settings, WarmupSettings
from negotiation.methods.base import Method, seat_to_match
from negotiation.methods.warmup.stage import Imitation
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.roles import Roles, weights_of
from negotiation.stages.setup import Setup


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
