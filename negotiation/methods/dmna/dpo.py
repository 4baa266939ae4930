"""DPO on the run's pairs, or on those that `data.pairs` names."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from negotiation.config import DpoSettings
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.methods.dmna.pairs import Pairs, are_prose, pairs_in, shuffled
from negotiation.runtime.progress import say
from negotiation.runtime.resources import require_resources
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Calls, Seat, Tuning
from negotiation.stages.cases import CaseSource
from negotiation.stages.endpoints import hosting_for, serving
from negotiation.stages.roles import Role, Roles, weights_of
from negotiation.stages.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Dpo(Tuning):
    """The pairs, in a `file` or else `mined`, and the weights of the `start` are its inputs."""

    seat: Seat | None = None
    # Both forms compute the same loss.
    dpo: DpoSettings = keyed(but=["one_pass", "validation_cases"])
    actor: str = keyed("models.actor.name")
    warmup: str = keyed("warmup.source")
    rounds: int
    start: Role = unkeyed()
    file: str | None = unkeyed()
    mined: str = unkeyed()
    first_round: bool = unkeyed()
    validation: CaseSource | None = keyed(default=True)

    def also_rests_on(self) -> Fingerprint:
        cases = {"dpo.validation_cases": self.dpo.validation_cases} if self.validation else {}
        return {"data.pairs": "a file" if self.file else "the run's own"} | cases

    @property
    def extent(self) -> tuple[object, ...]:
        return (sorted(map(digest, self._pairs(None))) if self.file else None,)

    @property
    def validates(self) -> bool:
        return self.validation is not None

    @property
    def weights_to_tune(self) -> str:
        return self.start.named.name

    @property
    def called(self) -> Roles:
        return self.validation.roles if self.validation and self.validation.cases else self.roles

    def estimate(self) -> list[Calls]:
        if not (source := self.validation):
            return []
        dialogues = (1 + self.dpo.epochs) * source.validation_size(self.dpo.validation_cases)
        return source.estimate(f"validate {self.outputs[0]}", dialogues)

    def inputs(self, folder: RunFolder) -> str:
        return digest(sorted(map(digest, self._pairs(folder))), weights_of(self.start.located(folder)))

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        from negotiation.methods.dmna.launch import PolicyValidation, train_dpo
        from negotiation.stages.training.ray_train import training_demand

        pairs, start = self._pairs(workspace.folder), self.start.located(workspace.folder).name
        say(f"Training on {len(pairs)} pairs.")
        taught = shuffled(pairs, self.seed) if self.dpo.shuffled else pairs
        with serving(workspace, self.called) as endpoints:
            if any(each.engine for each in endpoints.values()):
                demand = Counter(hosting_for(workspace, self.called).demand) + Counter(training_demand(self.train))
                require_resources("DPO with the engine of its validation's opponents (see validate_against)", demand)
            validation = None
            if (source := self.validation) and (cases := source.located(workspace.folder).cases):
                cases = replace(cases, opponents=cases.opponents.ready())
                validation = PolicyValidation(cases, source.validation_size(self.dpo.validation_cases), endpoints)
            thinking, first_round = self.start.thinking, self.first_round
            summary = train_dpo(
                taught, start, out, scratch, self.dpo, self.train, self.seed, thinking, validation, first_round
            )
        return summary | {"prose": are_prose(pairs)}

    def _pairs(self, folder: RunFolder | None) -> Pairs:
        source = self.file or folder
        assert source
        return pairs_in(source, self.mined)
