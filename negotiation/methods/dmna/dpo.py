"""DPO on the run's pairs, or on those that `data.pairs` names."""

from dataclasses import dataclass
from typing import Any

from negotiation.config import DpoSettings
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.methods.dmna.pairs import Pairs, are_prose, pairs_in, shuffled
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stage.base import Seat
from negotiation.stage.practice import Practice
from negotiation.stage.roles import Role, weights_of
from negotiation.stage.tuning import Tuning
from negotiation.stage.workspace import Workspace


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
    validation: Practice | None = keyed(default=True)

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

    def inputs(self, folder: RunFolder) -> str:
        return digest(sorted(map(digest, self._pairs(folder))), weights_of(self.start.located(folder)))

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        from negotiation.methods.dmna.launch import train_dpo

        pairs, start = self._pairs(workspace.folder), self.start.located(workspace.folder).name
        say(f"Training on {len(pairs)} pairs.")
        taught = shuffled(pairs, self.seed) if self.dpo.shuffled else pairs
        cases = self.validation.cases if self.validation else None
        summary = train_dpo(
            taught, start, out, scratch, self.dpo, self.train, self.seed, self.start.thinking, cases, self.first_round
        )
        return summary | {"prose": are_prose(pairs)}

    def _pairs(self, folder: RunFolder | None) -> Pairs:
        source = self.file or folder
        assert source
        return pairs_in(source, self.mined)
