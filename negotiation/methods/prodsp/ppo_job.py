"""What the driver hands to PPO's workers. It needs no torch."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from negotiation.config import TrainSettings
from negotiation.config.training import PpoSettings
from negotiation.core.errors import UserError
from negotiation.llm.engines.weights import identity_of
from negotiation.methods.base import TrainingJob
from negotiation.methods.prodsp.games import Validation
from negotiation.methods.prodsp.rollouts import Play
from negotiation.runtime.store.storage import Place

_VALIDATIONS = 10


def is_validated(update: int, updates: int) -> bool:
    """Whether the planner is validated after this update: at the start, and after each tenth of them."""
    return not update or (updates - update) % math.ceil(updates / _VALIDATIONS) == 0


@dataclass(frozen=True)
class PpoJob(TrainingJob):
    """Improves the planner in `start` on what `rollouts` plays.

    A checkpoint is resumed whatever `rollouts` is, so a caller that changes the opponents or the reward must change the
    folder of checkpoints. Where it `meets_itself`, some updates are kept in `earlier` for that opponent to draw from.
    """

    start: Place = field(repr=False)
    # Its repr holds memory and server addresses, which differ after a restart.
    rollouts: Callable[[], AbstractContextManager[Play]] = field(repr=False)
    start_digest: str = field(init=False)
    ppo: PpoSettings
    train: TrainSettings
    seed: int
    label: str = field(default="PPO", repr=False)
    validation: Validation | None = field(default=None, repr=False)
    meets_itself: bool = field(default=False, repr=False)
    earlier: Place | None = field(default=None, repr=False)
    decays: bool = field(default=False, repr=False)
    """Whether the rate and the bonus for entropy fall to 0."""

    loop = "negotiation.methods.prodsp.ppo:train"

    def __post_init__(self) -> None:
        if not self.start.exists():
            raise UserError(f"Cannot load the planner {self.start}: there are no weights there.")
        object.__setattr__(self, "start_digest", identity_of(str(self.start)))
        # Rollout actors plan in float32, and bfloat16's rounding would pass for a change of policy.
        object.__setattr__(self, "train", self.train.model_copy(update={"dtype": "float32"}))
