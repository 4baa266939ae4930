"""Opponents as a user would write them."""

from dataclasses import dataclass, field

from negotiation import Act, Acts, Move, Opponent, where

MET = []


@dataclass(frozen=True)
class Grudging(Opponent):
    """It gives way only once the agent has made `patience` offers."""

    patience: int = 2

    @classmethod
    def drawn(cls, persona, random):
        return cls(random.randint(1, 4))

    def remember(self, seats):
        return (
            (seats.memory if seats.memory is not None else 0) + seats.other.turns[-1].offers if seats.other.turns else 0
        )

    def __call__(self, seats):
        MET.append("Grudging")
        offers = 0 if seats.memory is None else seats.memory
        return seats.accepting(offers > self.patience, seats.closing(where(offers < self.patience, 0.0, 0.3)))


def make():
    return Grudging()


@dataclass(frozen=True)
class Careless(Opponent):
    """It changes its memory and its own field in place, and accepts at its second turn."""

    calls: list = field(default_factory=list)

    def remember(self, seats):
        (memory := seats.memory or []).extend(seats.other.turns[-1:])
        return memory

    def __call__(self, seats):
        self.calls.append(1)
        return seats.leave if len(self.calls) + len(seats.memory or []) > 2 else seats.closing(0.0)


class Thawed(Opponent):
    def __call__(self, seats):
        return seats.talk


@dataclass(frozen=True)
class Reckless(Opponent):
    def __call__(self, seats):
        return Acts({"price": 0 * seats.last["price"] + 1}, offers=True)


class Counting:
    """A whole agent with state: it says how often it has spoken, and takes an offer from its third turn on."""

    def __init__(self, context):
        self.turns = 0

    async def act(self, dialogue, seed):
        MET.append("Counting")
        self.turns += 1
        return Move("Hm." * self.turns, act=Act("accept" if self.turns > 2 else "talk"))
