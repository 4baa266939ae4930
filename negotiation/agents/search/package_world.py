"""The game as GDP-Zero searches it at play time: over the planner's own candidates, with its odds as the prior."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from heapq import nlargest

import numpy as np

from negotiation.agents.search.game_world import Draw, GameWorld, paired_values
from negotiation.agents.search.mcts import Node
from negotiation.core.dialogue import Act
from negotiation.core.seeds import derive_seed
from negotiation.game.belief import softmax
from negotiation.game.game import Case, rewards_of, stacked_acts
from negotiation.game.planner import ACCEPT, OFFER, acting, forward, generalist, inputs_at
from negotiation.game.rows import Array
from negotiation.game.table import Acts

_MOST_OFFERS, _MOST_RECHECKED = 12, 3
# A move replaces the planner's only if it is better by so many standard errors.
_STANDARD_ERRORS = 1.0


class PackageWorld(GameWorld):
    """A game whose moves are the planner's likeliest offers, and accepting."""

    @cached_property
    def _moves(self) -> dict[str, tuple[Act, float]]:
        """Each move's act and the planner's odds of it. The planner's own move is the first."""
        seats, planner = self.view.seats, generalist()
        logits, _ = forward(planner.weights, inputs_at(seats), lambda each: np.maximum(each, 0), softmax)
        (refusing, accepting), offers = (softmax(logits[place][0].astype(float)) for place in (ACCEPT, OFFER))
        plans = {(0, place): refusing * offers[place] for place in np.argsort(-offers)[:_MOST_OFFERS]}
        moves = {self._name_of(act := planner(seats).act): (act, 0.0)}
        for plan, odds in (plans | {(1, 0): accepting}).items():
            if odds:
                name = self._name_of(act := acting(seats, np.array([plan])).act)
                moves[name] = act, moves.get(name, (act, 0.0))[1] + float(odds)
        return moves

    def _name_of(self, act: Act) -> str:
        return f"offer {self.task.deal.phrase(act.terms, self.root.scenario)}" if act.offers and act.terms else act.kind

    @cached_property
    def acts(self) -> dict[str, Act]:
        return {name: act for name, (act, _) in self._moves.items()}

    async def prior(self, state: Draw, seed: int) -> Mapping[str, float]:
        return {name: odds for name, (_, odds) in self._moves.items()}

    def rewards_in(self, cases: Sequence[Case], moves: Sequence[str]) -> Array:
        acts = stacked_acts([self.acts[move] for move in moves], [cases[0]] * len(moves))
        ways = Acts({name: each[:, None] for name, each in acts.terms.items()}, *(each[:, None] for each in acts[1:4]))
        return np.asarray(rewards_of(cases, generalist(), len(moves), first=lambda seats: ways))

    def move_to_play(self, tree: Node[Draw]) -> str:
        """The planner's move, unless one that did better in the tree also beats it clearly in fresh cases. The best of
        a dozen noisy values is mostly chance, and worse than a good prior."""
        values, planned = paired_values(tree), next(iter(self.acts))
        better = [move for move in values if values[move] > values[planned]]
        best = nlargest(_MOST_RECHECKED, better, values.__getitem__)
        if not (best and self.settings.rechecks):
            return next(iter(best), planned)
        cases = self.imagined(2 * self.settings.rollouts * self.settings.rechecks, derive_seed(self.seed, "recheck"))
        rewards = self.rewards_in(cases, [planned, *best])
        gains = rewards[1:] - rewards[0]
        sure = gains.mean(1) - _STANDARD_ERRORS * gains.std(1) / np.sqrt(len(cases))
        return best[sure.argmax()] if sure.max() > 0 else planned
