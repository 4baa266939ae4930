"""Open-loop Monte Carlo tree search: the tree, what it needs of a world, the selection rule and the simulations."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

from negotiation.config import SearchSettings
from negotiation.core.seeds import derive_seed, random_for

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


# For estimates. A simulation takes one step when it meets a new strategy, and more when it returns to one.
STEPS_PER_SIMULATION, PRIORS_PER_SIMULATION = 1.8, 0.6

SelectionRule = Callable[[Node[Any], Mapping[str, float], float, int], str]
"""From a node, the prior of each move that may be tried there, the value of the state reached and a seed."""


@dataclass(frozen=True)
class Arm:
    """A move as a user's rule sees it. Until it has `visits`, its `q` is the value of the state."""

    move: str
    visits: int
    q: float
    prior: float


@dataclass(frozen=True)
class Puct:
    """The PUCT selection rule. An unvisited move starts at `initial_q`, or else at the value of its state."""

    c_p: float
    initial_q: float | None = None

    def __call__(self, node: Node[Any], priors: Mapping[str, float], value: float, seed: int) -> str:
        unvisited = value if self.initial_q is None else self.initial_q
        visited = {child.path[-1]: child for child in node.visited()}
        total = sum(child.visits for child in visited.values())

        def score(move: str) -> tuple[float, float, int]:
            q, visits = (child.q, child.visits) if (child := visited.get(move)) else (unvisited, 0)
            # Before any visit every score is equal: the prior decides, and then the seed, not the order of the list.
            tie_break = derive_seed(seed, node.path, move)
            return q + self.c_p * priors[move] * math.sqrt(total) / (1 + visits), priors[move], tie_break

        return max(priors, key=score)


async def search(
    world: World[State],
    root_value: float,
    settings: SearchSettings,
    seed: int,
    *,
    select: SelectionRule,
    legal: Callable[[State], Sequence[str]],
) -> Node[State]:
    """Searches a world, and returns the tree. `legal` gives the moves of a state, of which there is always one."""
    run = _Search(world, select, legal, settings, seed, root_value, Node())
    if settings.expand_root:
        await run.expand_root()
    # From a bare root, simulations that do not wait for each other would never get past the first move.
    wave, numbers = settings.wave if settings.expand_root else 1, range(settings.simulations)
    for first in numbers[::wave]:
        await run.simulate(numbers[first : first + wave])
    return run.root


def best_move(root: Node[State]) -> tuple[str, str] | None:
    """The move to play: the most visited strategy and its best utterance."""
    if not root.voiced():
        return None
    node = max(root.voiced(), key=lambda child: (child.visits, child.q))
    return node.path[-1], node.best().utterance


def back_up(path: list[Node[State]], value: float) -> None:
    for node in path:
        node.visits += 1
        node.q += (value - node.q) / node.visits


def _among(prior: Mapping[str, float] | None, legal: Sequence[str]) -> Mapping[str, float]:
    """A node's prior over the legal moves of one state. A node stands for many states, whose moves differ."""
    if prior is None:
        return dict.fromkeys(legal, 1.0)
    if prior.keys() == set(legal):
        return prior
    mass = sum(prior.get(move, 0) for move in legal)
    return {move: prior.get(move, 0) / mass if mass else 1 / len(legal) for move in legal}


@dataclass
class _Descent(Generic[State]):
    """One simulation on its way down. It has `reached` nothing at the root, and where an answer could not be read."""

    number: int
    path: list[Node[State]]
    reached: Continuation[State] | None = None


@dataclass(frozen=True)
class _Search(Generic[State]):
    """One search under way."""

    world: World[State]
    select: SelectionRule
    legal: Callable[[State], Sequence[str]]
    settings: SearchSettings
    seed: int
    root_value: float
    root: Node[State]
    draws: dict[int, State] = field(default_factory=dict)

    async def expand_root(self) -> None:
        children = [self.root.child(strategy) for strategy in self.legal(self._draw(0))]
        sampling = asyncio.gather(*(self._sample(child, 0, None) for child in children))
        sampled, _ = await asyncio.gather(sampling, self._ask_for_prior(self.root, self._draw(0)))
        # In strategy order, whichever answer came first.
        for child, continuation in zip(children, sampled, strict=True):
            child.keep(continuation)
            if continuation:
                back_up([self.root, child], continuation.value)

    async def simulate(self, numbers: Sequence[int]) -> None:
        """Runs simulations side by side. They choose and back up in their order, so timing cannot change the tree."""
        descents = [_Descent(number, [self.root]) for number in numbers]
        await self._descend(self.root, descents)
        for each in descents:
            if each.reached:
                back_up(each.path, each.reached.value)

    async def _descend(self, node: Node[State], descents: Sequence[_Descent[State]]) -> None:
        await self._ask_for_prior(node, self._state(descents[0]))
        chosen: dict[str, list[_Descent[State]]] = {}
        for each in descents:
            move = self._select(each, {name: len(before) for name, before in chosen.items()})
            each.path.append(node.child(move))
            chosen.setdefault(move, []).append(each)
        await asyncio.gather(*(self._step(node.child(move), arrived) for move, arrived in chosen.items()))

    async def _step(self, node: Node[State], arrived: Sequence[_Descent[State]]) -> None:
        """Takes simulations through a node. Each samples a continuation or reuses one, and none passes a new node."""
        is_new, free = not node.continuations, range(len(node.continuations), self.settings.continuations)
        sampling = (self._sample(node, index, each.reached) for index, each in zip(free, arrived, strict=False))
        for each, sampled in zip(arrived, await asyncio.gather(*sampling), strict=False):
            each.reached = sampled
            node.keep(sampled)
        for each in arrived[len(free) :]:
            each.reached = random_for(self.seed, "reuse", each.number, node.path).choice(node.continuations or [None])
        if onward := [each for each in arrived if each.reached and not (is_new or each.reached.terminal)]:
            await self._descend(node, onward)

    def _state(self, descent: _Descent[State]) -> State:
        return descent.reached.state if descent.reached else self._draw(0)

    async def _ask_for_prior(self, node: Node[State], state: State) -> None:
        """Asks for a node's prior: once, and only when a simulation is about to select from it."""
        if node.prior is None and self.settings.use_prior and self.settings.simulations:
            prior, legal = await self.world.prior(state, derive_seed(self.seed, node.path, "prior")), self.legal(state)
            node.missing += prior is None
            node.prior = prior or dict.fromkeys(legal, 1 / len(legal))

    def _select(self, descent: _Descent[State], under_way: Mapping[str, int]) -> str:
        node, value = descent.path[-1], descent.reached.value if descent.reached else self.root_value
        priors = _among(node.prior, self.legal(self._state(descent)))
        # A strategy whose answers can never be read stays unvisited, and would otherwise draw every simulation.
        hopeless = [
            name
            for name, child in node.children.items()
            if child.missing + under_way.get(name, 0) >= self.settings.continuations and not child.continuations
        ]
        hopeful = {name: prior for name, prior in priors.items() if name not in hopeless}
        unvisited = value if self.settings.initial_q is None else self.settings.initial_q
        return self.select(node.counting(under_way, unvisited), hopeful or priors, value, self.seed)

    async def _sample(
        self, node: Node[State], index: int, reached: Continuation[State] | None
    ) -> Continuation[State] | None:
        """The node's nth continuation, of the transcript that this simulation has reached."""
        state = reached.state if reached else self._draw(index)
        strategy, attempt = node.path[-1], (index, node.missing)
        utterance = await self.world.write(state, strategy, derive_seed(self.seed, node.path, attempt, "write"))
        # The seed of the answer leaves the last strategy out, so that siblings meet the same draws.
        answer_seed = derive_seed(self.seed, node.path[:-1], attempt, "answer")
        return await self.world.answer(state, strategy, utterance or "", answer_seed)

    def _draw(self, index: int) -> State:
        """The nth draw of the hidden state, which the nth continuation of every root strategy meets."""
        if index not in self.draws:
            self.draws[index] = self.world.draw(derive_seed(self.seed, "draw", index))
        return self.draws[index]
