"""Open-loop Monte Carlo tree search. It returns the whole tree; pairs.py says what to make of it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic

from negotiation.config import SearchSettings
from negotiation.core.seeds import derive_seed, random_for
from negotiation.search.selection import SelectionRule
from negotiation.search.tree import Continuation, Node, State, World

# For estimates. A simulation takes one step when it meets a new strategy, and more when it returns to one.
STEPS_PER_SIMULATION, PRIORS_PER_SIMULATION = 1.8, 0.6


async def search(
    world: World[State],
    root_value: float,
    settings: SearchSettings,
    seed: int,
    *,
    select: SelectionRule,
    legal: Callable[[State], Sequence[str]],
) -> Node[State]:
    """`legal` gives the moves of a state, of which there is always one."""
    run = _Search(world, select, legal, settings, seed, root_value, Node())
    if settings.expand_root:
        await run.expand_root()
    # From a bare root, simulations that do not wait for each other would never get past the first move.
    wave, numbers = settings.wave if settings.expand_root else 1, range(settings.simulations)
    for first in numbers[::wave]:
        await run.simulate(numbers[first : first + wave])
    return run.root


def best_move(root: Node[State]) -> tuple[str, str] | None:
    """To act: the most visited strategy and its best utterance."""
    if not root.voiced():
        return None
    node = max(root.voiced(), key=lambda child: (child.visits, child.q))
    return node.path[-1], node.best().utterance


def back_up(path: list[Node[State]], value: float) -> None:
    for node in path:
        node.visits += 1
        node.q += (value - node.q) / node.visits


def _among(prior: Mapping[str, float] | None, legal: Sequence[str]) -> Mapping[str, float]:
    """A node stands for many states, and each has legal moves of its own."""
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
        sampled = await asyncio.gather(*(self._sample(child, 0, None) for child in children))
        # In strategy order, whichever answer came first.
        for child, continuation in zip(children, sampled, strict=True):
            child.keep(continuation)
            if continuation:
                back_up([self.root, child], continuation.value)

    async def simulate(self, numbers: Sequence[int]) -> None:
        """They go down level by level, and choose and back up in their order. So timing cannot change the tree."""
        descents = going = [_Descent(number, [self.root]) for number in numbers]
        while going:
            await self._ask_for_priors(going)
            under_way = Counter[tuple[str, ...]]()
            for each in going:
                each.path.append(each.path[-1].child(self._select(each, under_way)))
                under_way[each.path[-1].path] += 1
            in_known_nodes = [each for each in going if each.path[-1].continuations]
            await self._step(going)
            going = [each for each in in_known_nodes if each.reached and not each.reached.terminal]
        for each in descents:
            if each.reached:
                back_up(each.path, each.reached.value)

    async def _step(self, going: Sequence[_Descent[State]]) -> None:
        """Each samples a continuation of its node, or reuses one once the node is full."""
        begun, sampling = Counter[tuple[str, ...]](), {}
        for each in going:
            node = each.path[-1]
            if (index := len(node.continuations) + begun[node.path]) < self.settings.continuations:
                sampling[each.number] = self._sample(node, index, each.reached)
                begun[node.path] += 1
        sampled = dict(zip(sampling, await asyncio.gather(*sampling.values()), strict=True))
        for each in going:
            node = each.path[-1]
            if each.number in sampled:
                each.reached = sampled[each.number]
                node.keep(each.reached)
            else:
                each.reached = random_for(self.seed, "reuse", each.number, node.path).choice(
                    node.continuations or [None]
                )

    def _state(self, descent: _Descent[State]) -> State:
        return descent.reached.state if descent.reached else self._draw(0)

    async def _ask_for_priors(self, going: Sequence[_Descent[State]]) -> None:
        """A node asks once, about the state of the first simulation that selects from it."""

        async def ask(node: Node[State], state: State) -> None:
            prior, legal = await self.world.prior(state, derive_seed(self.seed, node.path, "prior")), self.legal(state)
            node.missing += prior is None
            node.prior = prior or dict.fromkeys(legal, 1 / len(legal))

        firsts = {each.path[-1].path: each for each in reversed(going) if each.path[-1].prior is None}
        if self.settings.use_prior:
            await asyncio.gather(*(ask(each.path[-1], self._state(each)) for each in firsts.values()))

    def _select(self, descent: _Descent[State], under_way: Mapping[tuple[str, ...], int]) -> str:
        node, value = descent.path[-1], descent.reached.value if descent.reached else self.root_value
        priors = _among(node.prior, self.legal(self._state(descent)))
        # A strategy whose answers can never be read stays unvisited, and would otherwise draw every simulation.
        hopeless = [
            name
            for name, child in node.children.items()
            if child.missing + under_way.get(child.path, 0) >= self.settings.continuations and not child.continuations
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
        # The seed of the answer leaves the last strategy out, so that siblings meet the same luck.
        answer_seed = derive_seed(self.seed, node.path[:-1], attempt, "answer")
        return await self.world.answer(state, strategy, utterance or "", answer_seed)

    def _draw(self, index: int) -> State:
        """The nth continuation of every root strategy meets the nth draw."""
        if index not in self.draws:
            self.draws[index] = self.world.draw(derive_seed(self.seed, "draw", index))
        return self.draws[index]
