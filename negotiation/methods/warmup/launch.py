"""What the driver hands to the workers of supervised tuning. docs/training.md describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from negotiation.config import TrainSettings, WarmupSettings
from negotiation.core.errors import UserError
from negotiation.llm.engines.weights import Weights, find_weights
from negotiation.runtime.store.storage import Place
from negotiation.stages.training.ray_train import run_on_workers
from negotiation.stages.training.tokens import Chat, as_chat


@dataclass(frozen=True)
class SupervisedJob:
    """Each dialogue is a (prompt, completion) for each of the agent's turns."""

    dialogues: tuple[tuple[tuple[Chat, Chat], ...], ...]
    start: Weights
    warmup: WarmupSettings
    train: TrainSettings
    seed: int
    thinking: bool = field(default=False, repr=False)


def train_supervised(
    dialogues: Sequence[Sequence[Mapping[str, Any]]],
    start: str,
    out: Place,
    work: Place,
    warmup: WarmupSettings,
    train: TrainSettings,
    seed: int,
    thinking: bool = False,
) -> dict[str, Any]:
    """Tune `start` on dialogues, each a row of `prompt` and `completion` messages for each of the agent's turns."""
    chats = tuple(
        tuple((as_chat(turn["prompt"]), as_chat(turn["completion"])) for turn in turns) for turns in dialogues if turns
    )
    if not chats:
        raise UserError("There are no dialogues to warm up on.")
    job = SupervisedJob(chats, find_weights(start), warmup, train, seed, thinking)
    return run_on_workers("negotiation.methods.warmup.trainer:train", job, out, work, train)
