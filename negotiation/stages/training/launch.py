"""What the driver and the training workers tell each other."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from negotiation.config import TrainSettings
from negotiation.core.seeds import digest
from negotiation.runtime.curves import Row
from negotiation.runtime.store.storage import Place

SEEN_BY_ALL = ".seen"


class Update(NamedTuple):
    """How far a phase of the loop has come."""

    label: str
    unit: str
    done: int
    total: int
    rows: Sequence[Row] = ()
    """What has been added to its history."""


@dataclass(frozen=True)
class Launch:
    """What every worker is told besides its job. All nodes see `storage`, which holds the checkpoints."""

    storage: Place
    out: Place
    train: TrainSettings
    gpu: bool
    coordinator: Any

    @property
    def folder(self) -> Path:
        """Where a worker writes: the storage itself or, since libraries write only to disks, its node's scratch."""
        if self.storage.remote:
            return Path(tempfile.gettempdir(), f"negotiation-{digest(self.storage.location)}")
        return Path(self.storage.path)

    @property
    def saved(self) -> Path:
        """Where the loop saves its result."""
        return self.folder / "saved"
