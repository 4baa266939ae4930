"""The stage that tunes the policy by DPO, on the run's pairs or on those that `data.pairs` names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from negotiation.agents.counterparts.cases import Cases
from negotiation.config import DpoSettings, TrainSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest, random_for
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.language.answers import LETTERS
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.engines.weights import Weights, find_weights
from negotiation.methods.base import TrainingJob
from negotiation.runtime.progress import say
from negotiation.runtime.resources import require_resources
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place
from negotiation.stages.base import Calls, Seat, Tuning
from negotiation.stages.cases import CaseSource
from negotiation.stages.endpoints import Role, Roles, hosting_for, serving, weights_of
from negotiation.stages.training.tokens import Chat, as_chat
from negotiation.stages.workspace import Workspace
from negotiation.tasks.corpora.pairs import read_pairs

Pairs = list[dict[str, Any]]

ON_PROSE, ON_MOVES = "negotiation.methods.dmna.trainer:train", "negotiation.methods.dmna.move_trainer:train"


def shuffled(pairs: Pairs, seed: int) -> Pairs:
    """A control: a coin decides which reply of each pair counts as the chosen one."""
    return [
        pair | {"chosen": pair["rejected"], "rejected": pair["chosen"]}
        if random_for(seed, pair).random() < 0.5
        else pair
        for pair in pairs
    ]


def pairs_in(source: str | RunFolder, table: str) -> Pairs:
    """Reads the pairs of a file, or of a run's table. Only a pair of moves keeps the `gap` between their values."""
    if isinstance(source, str) and (Place.at(source).remote or (Place.at(source) / "run.json").exists()):
        source = RunFolder(source)
    if isinstance(source, str):
        pairs = read_pairs(source)
    elif pairs := list(source.shards(table).rows(["prompt", "chosen", "rejected", "chosen_q", "rejected_q"])):
        for pair in pairs:
            pair["gap"] = pair.pop("chosen_q") - pair.pop("rejected_q")
    else:
        raise UserError(f"{source.name} has no pairs.")
    return [{key: pair[key] for key in pair if key != "gap"} for pair in pairs] if are_prose(pairs) else pairs


def are_prose(pairs: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the replies are messages. Those of pairs of moves are single letters."""
    return not {pair[side][0]["content"].strip() for pair in pairs for side in ("chosen", "rejected")} <= set(LETTERS)


@dataclass(frozen=True)
class State:
    """A prompt, its distinct replies, and its pairs as (chosen, rejected) indices into them. Pairs of moves have the
    `gaps` between their values."""

    prompt: Chat
    replies: tuple[Chat, ...]
    pairs: tuple[tuple[int, int], ...]
    gaps: tuple[float, ...] = ()


def group_by_prompt(rows: Iterable[Mapping[str, Any]]) -> tuple[State, ...]:
    """Groups rows of `prompt`, `chosen` and `rejected` messages. It sorts them, so their order leaves no trace."""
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
class DpoJob(TrainingJob):
    """Tunes `start` on the pairs of some states, with `start` itself as the reference."""

    states: tuple[State, ...]
    start: Weights
    dpo: DpoSettings
    train: TrainSettings
    seed: int
    thinking: bool = field(default=False, repr=False)
    """Not in the repr, which names stored checkpoints. The stage's fingerprint, which names their folder, has it."""
    validation: PolicyValidation | None = field(default=None, repr=False)
    first_round: bool = field(default=True, repr=False)
    loop: str = field(default=ON_PROSE, repr=False)

    def __post_init__(self) -> None:
        if not self.states:
            raise UserError("There are no pairs to train on.")


@dataclass(frozen=True, kw_only=True)
class Dpo(Tuning):
    """One round's DPO. Its inputs are the weights of the `start`, and the pairs in a `file` or else those `mined`."""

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
        return (sorted(map(digest, pairs_in(self.file, self.mined))) if self.file else None,)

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
        pairs = pairs_in(self.file or folder, self.mined)
        return digest(sorted(map(digest, pairs)), weights_of(self.start.located(folder)))

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        from negotiation.stages.training.ray_train import training_demand

        folder = workspace.folder
        pairs, start = pairs_in(self.file or folder, self.mined), find_weights(self.start.located(folder).name)
        say(f"Training on {len(pairs)} pairs.")
        states = group_by_prompt(shuffled(pairs, self.seed) if self.dpo.shuffled else pairs)
        loop = ON_PROSE if are_prose(pairs) else ON_MOVES
        job = DpoJob(states, start, self.dpo, self.train, self.seed, self.start.thinking, None, self.first_round, loop)
        with serving(workspace, self.called) as endpoints:
            if any(each.engine for each in endpoints.values()):
                demand = Counter(hosting_for(workspace, self.called).demand) + Counter(training_demand(self.train))
                require_resources("DPO with the engine of its validation's opponents (see validate_against)", demand)
            if (source := self.validation) and (cases := source.located(folder).cases):
                cases = replace(cases, opponents=cases.opponents.ready())
                count = source.validation_size(self.dpo.validation_cases)
                job = replace(job, validation=PolicyValidation(cases, count, endpoints))
            return job.run(out, scratch) | {"prose": loop == ON_PROSE}
