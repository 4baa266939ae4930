"""A search against opponents on columns. Rollouts cost no model call, so each move is valued by many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from statistics import fmean
from typing import Self

import numpy as np

from negotiation.agents.acts.deciders import moves_prompt
from negotiation.agents.acts.seat import view_in
from negotiation.agents.counterparts.population import Population
from negotiation.agents.search.mcts import Continuation, Node, Puct, SelectionRule, search
from negotiation.config import SearchSettings
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.protocols import ChatMessage
from negotiation.game.game import Case, rewards_of
from negotiation.game.seats import MOVES, Rule, View
from negotiation.language.answers import LETTERS
from negotiation.tasks import Task

Draw = Sequence[int]
"""Places among the imagined cases."""


@dataclass(frozen=True)
class GameWorld:
    """A batch of imagined cases as a world to search.

    A continuation plays the move against a draw of the cases, and then each to its end by the rule `onward`. So the
    tree is one move deep, and each simulation gives one move a further draw.
    """

    task: Task
    root: Dialogue
    cases: Sequence[Case]
    onward: Rule
    settings: SearchSettings
    selection: SelectionRule | None = None

    @classmethod
    def imagined(
        cls, task: Task, opponents: Population, root: Dialogue, onward: Rule, settings: SearchSettings, seed: int
    ) -> Self:
        known = task.view(root, task.agent)
        cases = opponents.imagined_cases(task, known, seed, 2 * settings.rollouts)
        # Where no deal exists every move is worth the same.
        return cls(
            task,
            known,
            [each for each in cases if each.bargaining_range.most is not None] or cases[:1],
            onward,
            settings,
        )

    @cached_property
    def _view(self) -> View:
        return view_in(self.task, self.root)

    @cached_property
    def _menu(self) -> dict[str, Act]:
        return self._view.menu()

    @cached_property
    def _rewards(self) -> dict[str, list[float]]:
        """Of each move in each case."""
        moves = np.array([[MOVES.index(move)] for move in self._menu])
        rewards = rewards_of(self.cases, self.onward, len(moves), first=lambda seats: seats.move(moves))
        return dict(zip(self._menu, rewards.tolist(), strict=True))

    @cached_property
    def _prompt(self) -> list[ChatMessage]:
        return moves_prompt(self.task, self._view)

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
        return Random(seed).sample(range(len(self.cases)), min(len(self.cases), self.settings.rollouts))

    async def prior(self, state: Draw, seed: int) -> Mapping[str, float]:
        moves = self.legal(state)
        return dict.fromkeys(moves, 1 / len(moves))

    async def write(self, state: Draw, strategy: str, seed: int) -> str:
        return self.task.deal.sentence(self._menu[strategy], self._view.own.offer, self.root.scenario)

    async def answer(self, state: Draw, strategy: str, utterance: str, seed: int) -> Continuation[Draw]:
        return Continuation(state, utterance, "", fmean(self._rewards[strategy][place] for place in state), True)

    def as_a_choice(self, labels: Sequence[str]) -> tuple[list[ChatMessage], list[str]]:
        return self._prompt, [LETTERS[MOVES.index(move)] for move in labels]
