"""Open-loop Monte Carlo tree search. It returns the whole tree; pairs.py says what to make of it."""

import asyncio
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
    for number in range(settings.simulations):
        await run.simulate(number)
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

    async def simulate(self, number: int) -> None:
        path = [self.root]
        reached: Continuation[State] | None = None
        while True:
            node = path[-1].child(await self._select(path[-1], reached))
            path.append(node)
            is_new = not node.continuations
            if len(node.continuations) < self.settings.continuations:
                reached = await self._sample(node, len(node.continuations), reached)
                node.keep(reached)
            else:
                reached = random_for(self.seed, "reuse", number, node.path).choice(node.continuations)
            if reached is None:
                return
            if is_new or reached.terminal:
                return back_up(path, reached.value)

    async def _select(self, node: Node[State], reached: Continuation[State] | None) -> str:
        state, value = (reached.state, reached.value) if reached else (self._draw(0), self.root_value)
        priors = await self._prior(node, state) if self.settings.use_prior else dict.fromkeys(self.legal(state), 1.0)
        # A strategy whose answers can never be read stays unvisited, and would otherwise draw every simulation.
        hopeless = [
            name
            for name, child in node.children.items()
            if child.missing >= self.settings.continuations and not child.continuations
        ]
        hopeful = {name: prior for name, prior in priors.items() if name not in hopeless}
        return self.select(node, hopeful or priors, value, self.seed)

    async def _prior(self, node: Node[State], state: State) -> Mapping[str, float]:
        """A node asks once. It stands for many states, and each has legal moves of its own."""
        legal = self.legal(state)
        if node.prior is None:
            prior = await self.world.prior(state, derive_seed(self.seed, node.path, "prior"))
            node.missing += prior is None
            node.prior = prior or dict.fromkeys(legal, 1 / len(legal))
        if node.prior.keys() == set(legal):
            return node.prior
        mass = sum(node.prior.get(move, 0) for move in legal)
        return {move: node.prior.get(move, 0) / mass if mass else 1 / len(legal) for move in legal}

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
