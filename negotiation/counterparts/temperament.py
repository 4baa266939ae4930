"""The hidden state of the rule-based bargainer, and how the agent's turns move it: in prose and in acts alike."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from negotiation.core.seeds import random_for
from negotiation.counterparts.personas import Persona

FREE_REMARKS = 2
# As a share of the bargaining range. Anything smaller is not a move.
SMALLEST_MOVE = 0.05

Feeling = Literal["concede", "hold", "remark", "repeat", "insult"]


class Mood(NamedTuple):
    """`least_cost` is that of the agent's last offer that was a move."""

    least_cost: float | None
    moves: int = 0
    remarks: int = 0
    strikes: int = 0


@dataclass(frozen=True)
class Temperament:
    """The hidden state.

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

    def given_after(self, moves: int) -> float:
        """The share of its room that it has given up."""
        return float(min(1, moves / self.steps) ** self.curve)

    def feeling(self, mood: Mood, cost: float | None, repeated: bool, insulting: bool) -> tuple[Feeling, Mood]:
        """`cost` is the share of the range that the agent's offer would cost it, and None for a remark."""
        least, moves, remarks, strikes = mood
        if repeated or insulting:
            return "repeat" if repeated else "insult", Mood(least, moves, remarks, strikes + 2)
        if cost is None:
            return "remark", Mood(least, moves, remarks + 1, strikes + (remarks >= FREE_REMARKS))
        if (least is None or least - cost >= SMALLEST_MOVE - 1e-9) and moves < self.steps:
            return "concede", Mood(cost, moves + 1, remarks, strikes)
        return "hold", Mood(least, moves, remarks, strikes + 1)
