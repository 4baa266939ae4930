"""The hidden state of the rule-based bargainer, and how the agent's turns move it: in prose and in acts alike."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from negotiation.core.seeds import random_for
from negotiation.game.columns import Column, least, negated, where
from negotiation.game.personas import Persona

FREE_REMARKS = 2
# As a share of the bargaining range. Anything smaller is not a move.
SMALLEST_MOVE = 0.05


class Mood(NamedTuple):
    """What the agent's turns have done to it. `least_cost` is that of the agent's last offer that was a move."""

    least_cost: Column = inf
    moves: Column = 0
    remarks: Column = 0
    strikes: Column = 0


@dataclass(frozen=True)
class Temperament:
    """The bargainer's hidden numbers.

    `room` is the share of the bargaining range that it can give up, which takes `steps` real moves by the agent;
    a `curve` above 1 holds out until late. It leaves after `patience` strikes. An offer more than `tolerance` of the
    range beyond its reservation price is an insult.
    """

    room: float
    steps: int
    curve: float
    patience: int
    tolerance: float

    @classmethod
    def drawn(cls, persona: Persona, seed: int) -> "Temperament":
        random = random_for(seed, "temperament")
        room = {"agreeableness": 0.1, "openness": 0.05, "conscientiousness": -0.05, "neuroticism": -0.05}
        patience = {"agreeableness": 1, "extraversion": 1, "neuroticism": -1}
        steps = {"directive": -1, "analytical": 1}
        curve = {"analytical": 0.4, "behavioural": -0.2}
        return cls(
            room=random.uniform(0.35, 0.75) + room.get(persona.trait, 0),
            steps=random.randint(4, 5) + steps.get(persona.style, 0),
            curve=random.uniform(0.8, 1.4) + curve.get(persona.style, 0),
            patience=random.randint(4, 5) + patience.get(persona.trait, 0),
            tolerance=random.uniform(0.5, 0.8),
        )

    def given_after(self, moves: Column) -> Column:
        """The share of its room that it has given up."""
        return least(1, moves / self.steps) ** self.curve

    def mood_after(self, mood: Mood, offers: Column, cost: Column, offends: Column) -> Mood:
        """Its mood after a turn of the agent's. Where that `offers`, `cost` is the share of the range that the offer
        would cost it. A repeat or an insult `offends`."""
        is_a_remark, is_an_offer = negated(offers | offends), offers & negated(offends)
        is_a_move = is_an_offer & (mood.least_cost - cost >= SMALLEST_MOVE - 1e-9) & (mood.moves < self.steps)
        tires = (is_a_remark & (mood.remarks >= FREE_REMARKS)) | (is_an_offer & negated(is_a_move))
        strikes = mood.strikes + 2 * offends + tires
        return Mood(
            where(is_a_move, cost, mood.least_cost), mood.moves + is_a_move, mood.remarks + is_a_remark, strikes
        )
