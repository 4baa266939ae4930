"""A rule that moves as a chat model's policy does, so that rollouts can go on with that policy and call no model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, Self

import numpy as np

from negotiation.agents.acts.deciders import Choosing
from negotiation.agents.acts.seat import parts_of
from negotiation.agents.counterparts.cases import Cases
from negotiation.core.dialogue import Dialogue
from negotiation.game.columns import Column
from negotiation.game.game import Game, rewards_of
from negotiation.game.observation import Figures, known_or
from negotiation.game.schedules import Script, exploring
from negotiation.game.seats import MOVES, Seats
from negotiation.game.table import Acts
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint

_LEAST_STATES_A_LEAF = 4
ASKED_DIALOGUES = 100
_TRIAL_CASES = 500
# Rollouts that go on with the script teach the same moves in every round, so a policy just behind it would stay there.
_LEAST_OF_THE_SCRIPTS = 0.85


def _inputs(seen: Figures) -> list[Column]:
    """The figures that the policy's prompt shows, before they are rounded."""
    own, theirs = known_or(seen.own, seen.room), known_or(seen.theirs, -1.0)
    moved = known_or(next(iter(seen.moves), None), -1.0)
    return [seen.max_turns - seen.turn - seen.last_word, own, theirs, own - theirs, moved]


@dataclass(frozen=True)
class Surrogate:
    """A decision tree. A node is a move, or else a figure, its threshold, and the nodes for below and above it."""

    nodes: Sequence[str | Sequence[float]]

    @classmethod
    def fitted(cls, seen: Sequence[Figures], moves: Sequence[str]) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        fit = DecisionTreeClassifier(min_samples_leaf=_LEAST_STATES_A_LEAF, random_state=0)
        tree = fit.fit(list(map(_inputs, seen)), moves).tree_
        splits = zip(tree.feature, tree.threshold, tree.children_left, tree.children_right, strict=True)
        return cls(
            [
                list(map(float, split)) if split[2] > 0 else str(fit.classes_[counts.argmax()])
                for split, counts in zip(splits, tree.value, strict=True)
            ]
        )

    def __call__(self, seats: Seats) -> Acts:
        figures = np.array(np.broadcast_arrays(*_inputs(seats.figures)))
        figure, threshold, below, above, moves = self._columns
        node = np.zeros(figures.shape[1:], int)
        while (moves[node] < 0).any():
            asked = np.take_along_axis(figures, figure[node][None], 0)[0]
            node = np.where(asked <= threshold[node], below[node], above[node])
        return seats.move(moves[node] if node.ndim else int(moves[node]))

    @cached_property
    def _columns(self) -> tuple[Any, ...]:
        """A leaf leads to itself, and a split has no move."""
        rows = [
            (0, 0.0, place, place, MOVES.index(parts_of(node)[0])) if isinstance(node, str) else (*node, -1)
            for place, node in enumerate(self.nodes)
        ]
        figure, threshold, *others = np.array(rows).T
        return figure.astype(int), threshold, *(each.astype(int) for each in others)


async def surrogate_for(endpoint: Endpoint, cases: Cases, script: Script) -> dict[str, Any]:
    """Fits a decision tree to the policy's moves in some dialogues, as a fast rule for rollouts. It is `used` unless
    it does much worse on training cases than the tuned script."""
    async with connect({"policy": endpoint}) as models:
        policy = Choosing(cases.task, models["policy"], 0.0, figures_only=True)

        async def asked(number: int, game: Game) -> list[tuple[Figures, str]]:
            acts, seen = list[Acts](), []
            explorer = exploring(lambda seats: acts[-1], Random(number))
            while game.is_under_way:
                decision = await policy.decide(Dialogue(cases.scenarios[0]), view := game.view, number)
                seen.append((view.figures, move := decision.choice or "offer-0"))
                acts.append(view.seats.move(MOVES.index(move)))
                game = game.step(explorer(view.seats))
            return seen

        games = map(Game.reset, cases.drawn(ASKED_DIALOGUES, "asked"))
        answers = [each for seen in await asyncio.gather(*(asked(*each) for each in enumerate(games))) for each in seen]
    if not answers:
        return {"used": False}
    surrogate = Surrogate.fitted([figures for figures, _ in answers], [move for _, move in answers])
    trial = cases.drawn(_TRIAL_CASES, "trial")
    own, scripts = (float(rewards_of(trial, rule).mean()) for rule in (surrogate, script))
    return {"used": own > _LEAST_OF_THE_SCRIPTS * scripts, "se": own, "script_se": scripts, "nodes": surrogate.nodes}
