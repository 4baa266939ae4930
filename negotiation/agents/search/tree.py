"""The search tree, and what a search needs of the world."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

State = TypeVar("State")


@dataclass(frozen=True)
class Continuation(Generic[State]):
    """The agent's utterance and the answer to it. Value and being terminal belong here, not to the node.

    The utterance is empty where the agent failed to write one.
    """

    state: State
    utterance: str
    answer: str
    value: float
    terminal: bool
    estimator: str = "exact"


class World(Protocol[State]):
    """What a search plays in. None, from `prior` or `answer`, means that a model's answer could not be read."""

    def draw(self, seed: int) -> State:
        """The root, with the counterpart's hidden state drawn afresh."""
        ...

    async def prior(self, state: State, seed: int) -> Mapping[str, float] | None: ...

    async def write(self, state: State, strategy: str, seed: int) -> str | None:
        """The agent's utterance for a strategy. None where it fails to write."""
        ...

    async def answer(self, state: State, strategy: str, utterance: str, seed: int) -> Continuation[State] | None:
        """The counterpart's answer, with its value. An empty utterance ends the dialogue as a failure."""
        ...


@dataclass
class Node(Generic[State]):
    """A sequence of strategies from the root. `q` is the mean of the `visits` values backed up through it."""

    path: tuple[str, ...] = ()
    visits: int = 0
    q: float = 0.0
    prior: Mapping[str, float] | None = None
    continuations: list[Continuation[State]] = field(default_factory=list)
    children: dict[str, "Node[State]"] = field(default_factory=dict)
    missing: int = 0

    def child(self, strategy: str) -> "Node[State]":
        return self.children.setdefault(strategy, Node((*self.path, strategy)))

    def keep(self, continuation: Continuation[State] | None) -> None:
        if continuation:
            self.continuations.append(continuation)
        else:
            self.missing += 1

    def counting(self, under_way: Mapping[str, int], unvisited: float) -> "Node[State]":
        """The node as if the simulations under way to each child had come back with what is expected of it."""
        coming = {
            name: replace(child, visits=child.visits + count, q=child.q if child.visits else unvisited)
            for name, child in self.children.items()
            if (count := under_way.get(name))
        }
        return replace(self, children=self.children | coming) if coming else self

    def visited(self) -> list["Node[State]"]:
        return [child for child in self.children.values() if child.visits]

    def voiced(self) -> list["Node[State]"]:
        """The visited children that have an utterance to offer."""
        return [child for child in self.visited() if child.spoken()]

    def spoken(self) -> list[Continuation[State]]:
        return [continuation for continuation in self.continuations if continuation.utterance]

    def best(self) -> Continuation[State]:
        return max(self.spoken(), key=lambda continuation: continuation.value)

    def total_missing(self) -> int:
        return self.missing + sum(child.total_missing() for child in self.children.values())

    def as_data(self) -> dict[str, Any]:
        return {
            "strategy": self.path[-1] if self.path else None,
            "visits": self.visits,
            "q": self.q,
            "prior": self.prior,
            "missing": self.missing,
            "continuations": [
                {name: value for name, value in vars(continuation).items() if name != "state"}
                for continuation in self.continuations
            ],
            "children": [child.as_data() for child in self.children.values()],
        }
