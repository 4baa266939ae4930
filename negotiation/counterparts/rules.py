"""A bargainer that follows fixed rules, so that its outcome is exact and its optimum known. docs/concepts.md
states the rules. Results rest on them: a change here needs a new RULES_VERSION."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from negotiation.core.dialogue import Act, Dialogue, Scenario
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.seeds import derive_seed, random_for
from negotiation.core.spec import Fingerprint
from negotiation.counterparts.personas import Persona, random_persona
from negotiation.counterparts.population import Population
from negotiation.language.offers import agrees, is_plausible
from negotiation.outcomes.price import PriceOutcome
from negotiation.tasks import Task

RULES_VERSION = 1

_FREE_REMARKS = 2
_CANDIDATES = 32
# As a share of the bargaining range. Anything smaller is not a move.
_SMALLEST_MOVE = 0.05

Reaction = Literal["open", "concede", "final", "hold", "remark", "repeat", "insult", "accept", "leave"]

_LINES: dict[Reaction, tuple[str, ...]] = {
    "open": ("I was thinking more like {price}.", "Would you consider {price}?"),
    "concede": ("I could do {price}.", "That's not quite there. How about {price}?", "I can move to {price}."),
    "final": ("{price} is my final offer.", "My final price is {price}."),
    "hold": ("I'm staying at {price}.", "You'll have to move first. I'm at {price}."),
    "remark": ("I see. On the price, I'm at {price}.", "Let's talk numbers. I'm at {price}."),
    "repeat": ("You said that already. I'm still at {price}.", "We're going in circles. It's still {price}."),
    "insult": ("That's nowhere near. I'm at {price}.", "Be serious, please. I'm staying at {price}."),
    "accept": ("Deal at {price}.", "All right, we have a deal at {price}."),
    "leave": ("This isn't going anywhere. Goodbye.", "I've had enough. No deal."),
}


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


@dataclass(frozen=True)
class Heard:
    """An agent's message as the rules read it, with the price that the counterpart stood at before and after."""

    offer: float | None
    agrees: bool
    repeated: bool
    standing: float | None
    answered: float | None = None
    answered_final: bool = False


@dataclass(frozen=True)
class _Mood:
    best_offer: float | None
    moves: int = 0
    remarks: int = 0
    strikes: int = 0


def price_of(task: Task) -> PriceOutcome:
    assert isinstance(task.outcome, PriceOutcome)
    return task.outcome


def hear(task: Task, dialogue: Dialogue) -> list[Heard]:
    """The agent's turns. Only text is read, and the transcript is the only state, so any dialogue can be taken over."""
    price = price_of(task)
    anchor = price.anchor_of(dialogue.scenario)
    heard: list[Heard] = []
    seen, standing = set(), None
    for index, (message, offer) in enumerate(zip(dialogue.messages, price.offers(dialogue), strict=True)):
        if message.speaker == task.agent and index >= dialogue.opening:
            words = tuple(re.findall(r"\w+", message.text.lower()))
            heard.append(Heard(offer, agrees(message.text), words in seen, standing))
            seen.add(words)
        elif message.speaker != task.agent and offer is not None and is_plausible(offer, anchor):
            standing = offer
            if heard:
                heard[-1] = replace(heard[-1], answered=offer, answered_final="final" in message.text.lower())
    return heard


@dataclass(frozen=True)
class RuleCounterpart:
    task: Task
    scenario: Scenario
    temperament: Temperament

    @property
    def _price(self) -> PriceOutcome:
        return price_of(self.task)

    @property
    def _holds_anchor(self) -> bool:
        return self.task.counterpart != self._price.target_role

    @property
    def _start(self) -> float:
        return self._price.aim_of(self.scenario, self.task.counterpart)

    @property
    def _range(self) -> float:
        """From its first price to the furthest that the agent could hope for. It never rests on the agent's target."""
        anchor = self._price.anchor_of(self.scenario)
        furthest = max(self._price.target_range, key=lambda share: abs(share - 1)) if self._holds_anchor else 1
        return furthest * anchor - self._start

    def _given_up(self, price: float) -> float:
        """How much of the range a price costs it: 0 at its first price, and more as the agent gains."""
        return (price - self._start) / self._range

    @property
    def reservation(self) -> float:
        """The worst price that it will ever take."""
        return self._asking(self.temperament.steps)

    def _asking(self, moves: int) -> float:
        hidden = self.temperament
        if moves == 0:
            return self._start
        share = hidden.room * min(1, moves / hidden.steps) ** hidden.curve
        asking = max(
            self._start, self._price.rounded(self._start + share * self._range, self.scenario), key=self._given_up
        )
        limit = self._price.limit_of(self.scenario, self.task.counterpart)
        return asking if limit is None else min(asking, limit, key=self._given_up)

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        reactions = list(self.reactions(hear(self.task, dialogue)))
        reaction, price = reactions[-1] if reactions else ("open", self._start)
        text = random_for(seed, "line").choice(_LINES[reaction]).format(price=self._price.money(price))
        return Move(text, act={"accept": Act("accept", {"price": price}), "leave": Act("leave")}.get(reaction))

    def surprise(self, heard: Sequence[Heard]) -> float:
        """How far the answers given so far are from those that it would have given: 0 if it could have given them."""
        surprise = 0.0
        for turn, (reaction, price) in zip(heard, self.reactions(heard), strict=True):
            surprise += (reaction in ("accept", "leave")) + ((reaction == "final") != turn.answered_final)
            if turn.answered is not None:
                surprise += abs(self._given_up(price) - self._given_up(turn.answered))
        return surprise

    def mood_after(self, heard: Sequence[Heard]) -> _Mood:
        # An agent that holds the anchor made its first offer in the opening.
        mood = _Mood(best_offer=None if self._holds_anchor else self._price.anchor_of(self.scenario))
        for turn in heard:
            _, mood = self._feeling(turn, mood)
        return mood

    def reactions(self, heard: Sequence[Heard]) -> Iterator[tuple[Reaction, float]]:
        """What it answers to each turn, and at what price."""
        mood = self.mood_after([])
        for turn in heard:
            standing = self._start if turn.standing is None else turn.standing
            reaction, mood = self._feeling(turn, mood)
            # It never takes back a price that was said for it.
            asking = max(standing, self._asking(mood.moves), key=self._given_up) if reaction == "concede" else standing
            if turn.offer is not None and self._given_up(turn.offer) <= self._given_up(asking):
                yield "accept", max(turn.offer, standing, key=self._given_up)
            elif turn.offer is None and turn.agrees:
                yield "accept", standing
            elif mood.strikes >= self.temperament.patience:
                yield "leave", standing
            else:
                yield ("final" if mood.moves >= self.temperament.steps else reaction), asking

    def _feeling(self, turn: Heard, mood: _Mood) -> tuple[Reaction, _Mood]:
        hidden = self.temperament
        if turn.repeated:
            return "repeat", replace(mood, strikes=mood.strikes + 2)
        if turn.offer is None:
            strike = mood.remarks >= _FREE_REMARKS
            return "remark", replace(mood, remarks=mood.remarks + 1, strikes=mood.strikes + strike)
        cost = self._given_up(turn.offer)
        if cost > hidden.room + hidden.tolerance and self._holds_anchor:
            return "insult", replace(mood, strikes=mood.strikes + 2)
        moved = mood.best_offer is None or self._given_up(mood.best_offer) - cost >= _SMALLEST_MOVE - 1e-9
        if moved and mood.moves < hidden.steps:
            return "concede", replace(mood, best_offer=turn.offer, moves=mood.moves + 1)
        return "hold", replace(mood, strikes=mood.strikes + 1)


class RulePopulation(Population):
    sends_acts = True

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return None if isinstance(task.outcome, PriceOutcome) else "only bargains over a price"

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the rules": RULES_VERSION}

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> RuleCounterpart:
        return RuleCounterpart(task, scenario, Temperament.drawn(persona, seed))

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        heard = hear(task, known)
        candidates = [
            self.member(task, task.outcome.guessed(known, task.agent, each), random_persona(each), each, models)
            for each in (derive_seed(seed, index) for index in range(_CANDIDATES if heard else 1))
        ]
        likeliest = min(candidates, key=lambda candidate: candidate.surprise(heard))
        return likeliest.scenario, likeliest
