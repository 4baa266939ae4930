"""The six baselines as methods."""

from dataclasses import dataclass, replace

from negotiation.agents.design import Trained
from negotiation.config import Settings
from negotiation.methods.base import Method
from negotiation.methods.baselines.networks import load_responder
from negotiation.methods.baselines.stages import Inferring, ResponderTuning, Turns
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.data import Source
from negotiation.stages.roles import Roles
from negotiation.stages.setup import Setup

_INFERRING = "commonsense"


@dataclass(frozen=True)
class Responder(Method):
    output: Trained
    reads_commonsense: bool

    def output_in(self, settings: Settings, folder: RunFolder) -> Trained:
        made = (
            folder.stages.get(self.output.folder, {}).get("fingerprint", {}) if folder.has(self.output.folder) else {}
        )
        return replace(
            self.output, infers=self.reads_commonsense and not made.get("responder.comet", settings.responder.comet)
        )

    def stages(self, setup: Setup) -> list[Stage]:
        settings, task, name = setup.settings, setup.task.in_prose(), self.output.folder
        own = settings.responder if self.reads_commonsense else settings.responder.model_copy(update={"comet": None})
        turns = Turns(task.reading(), Source(task, settings.data, "train"), settings.seed, own.fraction)
        inferring = Inferring(
            name=_INFERRING,
            outputs=[_INFERRING],
            after=[],
            roles=setup.roles([_INFERRING]),
            turns=turns,
            task=task.reading([_INFERRING]),
        )
        before = [inferring] if self.reads_commonsense and not own.comet else []
        tuning = ResponderTuning(
            name=name,
            outputs=[name],
            after=[each.name for each in before],
            roles=Roles(),
            seed=settings.seed,
            train=settings.train,
            seat=setup.seat,
            turns=turns,
            responder=own,
        )
        return [*before, tuning]


RESPONDERS = {
    name: Responder(
        Trained(name, [name], prose=True, speaks=True, load=load_responder), reads_commonsense=name in ("misc", "glhg")
    )
    for name in ("blenderbot-joint", "multiesc", "misc", "glhg", "fehed", "dialograph")
}
