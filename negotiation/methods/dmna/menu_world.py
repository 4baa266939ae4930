"""The game as DMNA searches it: over the menu, for a policy that reads only rounded figures."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from negotiation.agents.acts.deciders import moves_prompt
from negotiation.agents.search.game_world import GameWorld
from negotiation.core.dialogue import Act
from negotiation.core.protocols import ChatMessage
from negotiation.game.game import Case, rewards_of
from negotiation.game.planner import generalist
from negotiation.game.rows import Array
from negotiation.game.schedules import Script
from negotiation.game.seats import MOVES, Rule, Seats
from negotiation.game.table import Acts
from negotiation.language.answers import LETTERS

_BRISK_SHARE = 0.3


class MenuWorld(GameWorld):
    """A game whose moves are the menu's. Two things make their values fit a policy that sees less than the planner.

    Each move is made twice before the planner takes over. The planner makes up for one idle turn at no cost, but a
    policy that has learned to wait sees nearly the same figures at its next turn, and waits again.

    Where a brisk rule does better after a move, the move has that value. Against opponents with whom the planner holds
    out too long, every move would otherwise look poor but those that close at once.
    """

    @cached_property
    def acts(self) -> dict[str, Act]:
        return self.view.menu()

    def rewards_in(self, cases: Sequence[Case], moves: Sequence[str]) -> Array:
        places, now = np.array([[MOVES.index(move)] for move in moves]), len(self.view.own.turns)

        def going_on(rule: Rule) -> Array:
            def onward(seats: Seats) -> Acts:
                repeats = len(seats.own.turns) == now + 1 and seats.moves_left
                return seats.move(places) if repeats else rule(seats)

            return np.asarray(rewards_of(cases, onward, len(moves), first=lambda seats: seats.move(places)))

        planned, brisk = going_on(generalist()), going_on(Script(_BRISK_SHARE, _BRISK_SHARE, self.task.max_turns // 2))
        return np.where((brisk - planned).mean(1, keepdims=True) > 0, brisk, planned)

    @cached_property
    def _prompt(self) -> list[ChatMessage]:
        return moves_prompt(self.task, self.view)

    def as_a_choice(self, labels: Sequence[str]) -> tuple[list[ChatMessage], list[str]]:
        return self._prompt, [LETTERS[MOVES.index(move)] for move in labels]
