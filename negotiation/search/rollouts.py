"""Against coded opponents a rollout costs no model call, so a move is valued by many, which all moves share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from statistics import fmean
from typing import Self

from negotiation.binding.deciders import moves_prompt
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.protocols import ChatMessage
from negotiation.counterparts.batch import rewards_after
from negotiation.counterparts.league import League
from negotiation.deals.bout import Bout
from negotiation.deals.menu import MOVES, Rule
from negotiation.language.answers import LETTERS
from negotiation.search.mcts import search
from negotiation.search.selection import Puct, SelectionRule
from negotiation.search.tree import Continuation, Node
from negotiation.tasks import Task

Draw = Sequence[int]
"""Places among the imagined bouts."""


@dataclass(frozen=True)
class BoutWorld:
    """A continuation plays the move against a draw of imagined opponents, and then each bout to its end by the rule
    `onward`. So the tree is one move deep, and each simulation gives one move a further draw."""

    task: Task
    root: Dialogue
    bouts: Sequence[Bout]
    onward: Rule
    settings: SearchSettings
    selection: SelectionRule | None = None

    @classmethod
    def imagined(
        cls, task: Task, league: League, root: Dialogue, onward: Rule, settings: SearchSettings, seed: int
    ) -> Self:
        known = task.view(root, task.agent)
        bouts = league.imagined_bouts(task, known, seed, 2 * settings.rollouts)
        # Where no deal exists every move is worth the same.
        return cls(task, known, [each for each in bouts if each.room.most is not None] or bouts[:1], onward, settings)

    @cached_property
    def _menu(self) -> dict[str, Act]:
        return self.bouts[0].view.menu()

    @cached_property
    def _rewards(self) -> dict[str, list[float]]:
        """Of each move in each bout. Two moves may well come to the same offer."""
        acts = list(self._menu.values())
        distinct = [act for place, act in enumerate(acts) if act not in acts[:place]]
        rewards = rewards_after(self.bouts, distinct, self.onward).tolist()
        return {move: rewards[distinct.index(act)] for move, act in self._menu.items()}

    @cached_property
    def _prompt(self) -> list[ChatMessage]:
        return moves_prompt(self.task, self.bouts[0].view)

    def legal(self, state: Draw) -> Sequence[str]:
        return list(self._menu)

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
        return Random(seed).sample(range(len(self.bouts)), min(len(self.bouts), self.settings.rollouts))

    async def prior(self, state: Draw, seed: int) -> Mapping[str, float]:
        moves = self.legal(state)
        return dict.fromkeys(moves, 1 / len(moves))

    async def write(self, state: Draw, strategy: str, seed: int) -> str:
        return self.task.deal.sentence(self._menu[strategy], self.bouts[0].view.own.offer, self.root.scenario)

    async def answer(self, state: Draw, strategy: str, utterance: str, seed: int) -> Continuation[Draw]:
        return Continuation(state, utterance, "", fmean(self._rewards[strategy][place] for place in state), True)

    def as_a_choice(self, labels: Sequence[str]) -> tuple[list[ChatMessage], list[str]]:
        return self._prompt, [LETTERS[MOVES.index(move)] for move in labels]
