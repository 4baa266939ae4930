"""DPO on the run's pairs, or on those that `data.pairs` names."""

from dataclasses import dataclass
from typing import Any

from negotiation.config import DpoSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest, random_for
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.corpora.pairs import read_pairs
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stage.base import Seat
from negotiation.stage.roles import Role, weights_of
from negotiation.stage.tuning import Tuning
from negotiation.stage.workspace import Workspace

Pairs = list[dict[str, Any]]


def shuffled(pairs: Pairs, seed: int) -> Pairs:
    """A control: a coin decides which reply of each pair counts as the chosen one."""
    return [
        pair | {"chosen": pair["rejected"], "rejected": pair["chosen"]}
        if random_for(seed, pair).random() < 0.5
        else pair
        for pair in pairs
    ]


def pairs_in(source: str | RunFolder, table: str) -> Pairs:
    """Those of a file, or of a run's table."""
    if isinstance(source, str):
        if not (Place.at(source).remote or (Place.at(source) / "run.json").exists()):
            return read_pairs(source)
        source = RunFolder(source)
    if pairs := list(source.shards(table).rows(["prompt", "chosen", "rejected"])):
        return pairs
    raise UserError(f"{source.name} has no pairs.")


def are_prose(pairs: Pairs) -> bool:
    """Pairs of moves are of single letters."""
    return any(len(pair["chosen"][-1]["content"].strip()) > 1 for pair in pairs)


@dataclass(frozen=True, kw_only=True)
class Dpo(Tuning):
    """The pairs, in a `file` or else `mined`, and the weights of the `start` are its inputs."""

    seat: Seat | None = None
    # Both forms compute the same loss.
    dpo: DpoSettings = keyed(but=["one_pass"])
    actor: str = keyed("models.actor.name")
    warmup: str = keyed("warmup.source")
    rounds: int
    start: Role = unkeyed()
    file: str | None = unkeyed()
    mined: str = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        return {"data.pairs": "a file" if self.file else "the run's own"}

    @property
    def extent(self) -> tuple[object, ...]:
        return (sorted(map(digest, self._pairs(None))) if self.file else None,)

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
        summary = train_dpo(taught, start, out, scratch, self.dpo, self.train, self.seed, self.start.thinking)
        return summary | {"prose": are_prose(pairs)}

    def _pairs(self, folder: RunFolder | None) -> Pairs:
        source = self.file or folder
        assert source
        return pairs_in(source, self.mined)
