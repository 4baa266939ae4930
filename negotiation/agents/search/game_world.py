"""The game as a world to search. Rollouts cost no model call, so each move is valued by many."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from statistics import fmean

from negotiation.agents.acts.seat import view_in
from negotiation.agents.counterparts.population import Population
from negotiation.agents.search.mcts import Continuation, Node, Puct, SelectionRule, World, search
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.spec import Fingerprint, labelled
from negotiation.game.game import Case
from negotiation.game.planner import generalist_fingerprint
from negotiation.game.rows import Array
from negotiation.game.seats import View
from negotiation.tasks import Task

SEARCH_VERSION = 2
SEARCH_KEY, IMAGINED = "the version of the search", "in the search"

Draw = Sequence[int]
"""Places among the imagined cases."""


def search_fingerprint(opponents: Population | None) -> Fingerprint:
    """What a search by moves rests on beyond its settings, with the `opponents` that it imagines in the game."""
    own = {SEARCH_KEY: SEARCH_VERSION} | generalist_fingerprint()
    return own | labelled(opponents.fingerprint if opponents else {}, IMAGINED)


@dataclass(frozen=True)
class GameWorld(World[Draw]):
    """Imagined cases that go on from a dialogue, as a world to search. `root` holds only what the agent knows.

    A continuation plays a move against a draw of the cases, and the planner plays each to its end. So the tree is one
    move deep, and each simulation gives one move a further draw.
    """

    task: Task
    root: Dialogue
    opponents: Population
    settings: SearchSettings
    seed: int
    selection: SelectionRule | None = None

    @property
    @abstractmethod
    def acts(self) -> Mapping[str, Act]:
        """The act of each move."""

    @abstractmethod
    def rewards_in(self, cases: Sequence[Case], moves: Sequence[str]) -> Array:
        """The reward of each move in each case, with a row for each move."""

    def imagined(self, count: int, seed: int) -> list[Case]:
        cases = self.opponents.imagined_cases(self.task, self.root, seed, count)
        # Where no deal exists every move is worth the same.
        return [each for each in cases if each.bargaining_range.most is not None] or cases[:1]

    @cached_property
    def view(self) -> View:
        return view_in(self.task, self.root)

    @cached_property
    def _cases(self) -> list[Case]:
        return self.imagined(2 * self.settings.rollouts, self.seed)

    @cached_property
    def _rewards(self) -> dict[str, list[float]]:
        """One batch for all the simulations, which is far faster than one for each."""
        return dict(zip(self.acts, self.rewards_in(self._cases, list(self.acts)).tolist(), strict=True))

    def legal(self, state: Draw) -> Sequence[str]:
        return list(self.acts)

    async def searched(self, root_value: float, seed: int) -> Node[Draw]:
        settings = self.settings.model_copy(
            update={"continuations": self.settings.simulations + 1, "expand_root": True, "wave": 1}
        )
        return await search(
            self, root_value, settings, seed, select=self.selection or Puct(settings.c_p), legal=self.legal
        )

    async def root_value(self, seed: int) -> float:
        """It is never used, since every move is tried first."""
        return 0.0

    def draw(self, seed: int) -> Draw:
        return Random(seed).sample(range(len(self._cases)), min(len(self._cases), self.settings.rollouts))

    async def prior(self, state: Draw, seed: int) -> Mapping[str, float]:
        return dict.fromkeys(self.acts, 1 / len(self.acts))

    async def write(self, state: Draw, strategy: str, seed: int) -> str:
        return self.task.deal.sentence(self.acts[strategy], self.view.own.offer, self.root.scenario)

    async def answer(self, state: Draw, strategy: str, utterance: str, seed: int) -> Continuation[Draw]:
        return Continuation(state, utterance, "", fmean(self._rewards[strategy][place] for place in state), True)


def paired_values(root: Node[Draw]) -> dict[str, float]:
    """Each move's value. The nth continuation of each met the nth draw, so that is the value of the most visited move,
    and its own difference from that on the draws that both met."""
    most, values = max(root.visited(), key=lambda child: child.visits), {}
    for child in root.visited():
        gaps = (own.value - other.value for own, other in zip(child.continuations, most.continuations, strict=False))
        values[child.path[-1]] = most.q + fmean(gaps)
    return values
