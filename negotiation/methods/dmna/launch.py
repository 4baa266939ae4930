"""What the driver hands to the workers of DPO. docs/training.md describes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from negotiation.agents.counterparts.cases import Cases
from negotiation.config import DpoSettings, TrainSettings
from negotiation.core.errors import UserError
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.engines.weights import Weights, find_weights
from negotiation.methods.dmna.pairs import are_prose
from negotiation.runtime.store.storage import Place
from negotiation.stages.training.ray_train import run_on_workers
from negotiation.stages.training.tokens import Chat, as_chat


@dataclass(frozen=True)
class State:
    """A prompt, its distinct replies, and its pairs as (chosen, rejected) indices into them. Pairs of moves have the
    `gaps` between their values."""

    prompt: Chat
    replies: tuple[Chat, ...]
    pairs: tuple[tuple[int, int], ...]
    gaps: tuple[float, ...] = ()


def group_by_prompt(rows: Iterable[Mapping[str, Any]]) -> tuple[State, ...]:
    """Everything is sorted, so the order in which the rows were mined leaves no trace."""
    by_prompt: dict[Chat, list[tuple[Chat, Chat, float]]] = {}
    for row in rows:
        pair = as_chat(row["chosen"]), as_chat(row["rejected"]), row.get("gap", 0.0)
        by_prompt.setdefault(as_chat(row["prompt"]), []).append(pair)
    return tuple(_state(prompt, sorted(by_prompt[prompt])) for prompt in sorted(by_prompt))


def _state(prompt: Chat, pairs: Sequence[tuple[Chat, Chat, float]]) -> State:
    replies, gaps = sorted({reply for pair in pairs for reply in pair[:2]}), tuple(gap for *_, gap in pairs)
    place = {reply: index for index, reply in enumerate(replies)}
    indices = tuple((place[chosen], place[rejected]) for chosen, rejected, _ in pairs)
    return State(prompt, tuple(replies), indices, gaps if all(gaps) else ())


@dataclass(frozen=True)
class PolicyValidation:
    """The `count` cases that choose a policy's checkpoint, and the models of their opponents."""

    cases: Cases
    count: int
    endpoints: Mapping[str, Endpoint]


@dataclass(frozen=True)
class DpoJob:
    states: tuple[State, ...]
    start: Weights
    dpo: DpoSettings
    train: TrainSettings
    seed: int
    thinking: bool = field(default=False, repr=False)
    """Not in the repr, which names stored checkpoints. The stage's fingerprint, which names their folder, has it."""
    validation: PolicyValidation | None = field(default=None, repr=False)
    first_round: bool = field(default=True, repr=False)


def train_dpo(
    pairs: Sequence[Mapping[str, Any]],
    start: str,
    out: Place,
    work: Place,
    dpo: DpoSettings,
    train: TrainSettings,
    seed: int,
    thinking: bool = False,
    validation: PolicyValidation | None = None,
    first_round: bool = True,
) -> dict[str, Any]:
    """Tune `start` on rows of `prompt`, `chosen` and `rejected` messages, with `start` itself as the reference."""
    states = group_by_prompt(pairs)
    if not states:
        raise UserError("There are no pairs to train on.")
    job = DpoJob(states, find_weights(start), dpo, train, seed, thinking, validation, first_round)
    trainer = "trainer" if are_prose(pairs) else "move_trainer"
    return run_on_workers(f"negotiation.methods.dmna.{trainer}:train", job, out, work, train)
