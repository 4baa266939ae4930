"""A bargainer in prose, with fixed rules, so that its outcome is exact and its optimum known. docs/concepts.md
states the rules. Results rest on them: a change here needs a new RULES_VERSION."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from negotiation.agents.counterparts.population import Population
from negotiation.core.dialogue import Act, Dialogue, Scenario
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.seeds import derive_seed, random_for
from negotiation.core.spec import Fingerprint
from negotiation.game.personas import Persona, random_persona
from negotiation.game.temperament import Mood, Temperament
from negotiation.language.amounts import amounts_in
from negotiation.language.offers import agrees, is_plausible
from negotiation.tasks import Task
from negotiation.tasks.outcomes.price import PriceOutcome

RULES_VERSION = 2

_CANDIDATES = 32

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
class Heard:
    """An agent's message as the rules read it, with the price that the counterpart stood at before and after."""

    offer: float | None
    agrees: bool
    repeated: bool
    standing: float | None
    answered: float | None = None
    answered_final: bool = False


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
            accepts = agrees(message.text) and set(amounts_in(message.text, near=anchor)) <= {standing}
            heard.append(Heard(offer, accepts, words in seen, standing))
            seen.add(words)
        elif message.speaker != task.agent and offer is not None and is_plausible(offer, anchor):
            standing = offer
            if heard:
                heard[-1] = replace(heard[-1], answered=offer, answered_final="final" in message.text.lower())
    return heard


@dataclass(frozen=True)
class RuleCounterpart:
    """The bargainer in prose, with its hidden temperament."""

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
        return (self._price.far_end if self._holds_anchor else self._price.anchor_of)(self.scenario) - self._start

    def _given_up(self, price: float) -> float:
        """How much of the range a price costs it: 0 at its first price, and more as the agent gains."""
        return (price - self._start) / self._range

    @property
    def reservation(self) -> float:
        """The worst price that it will ever take."""
        return self._asking(self.temperament.steps)

    def _asking(self, moves: int) -> float:
        share = self.temperament.room * self.temperament.given_after(moves)
        asking = self._price.rounded(self._start + share * self._range, self.scenario) if moves else self._start
        return self._within_limit(max(self._start, asking, key=self._given_up))

    def _within_limit(self, price: float) -> float:
        limit = self._price.limit_of(self.scenario, self.task.counterpart)
        return price if limit is None else min(price, limit, key=self._given_up)

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        reactions = list(self.reactions(hear(self.task, dialogue)))
        reaction, price = reactions[-1] if reactions else ("open", self._asking(0))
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

    def mood_after(self, heard: Sequence[Heard]) -> Mood:
        # An agent that holds the anchor made its first offer in the opening.
        mood = Mood() if self._holds_anchor else Mood(self._given_up(self._price.anchor_of(self.scenario)))
        for turn in heard:
            _, mood = self._feeling(turn, mood)
        return mood

    def reactions(self, heard: Sequence[Heard]) -> Iterator[tuple[Reaction, float]]:
        """What it answers to each turn, and at what price."""
        mood = self.mood_after([])
        for turn in heard:
            said = self._start if turn.standing is None else turn.standing
            standing = self._within_limit(said)
            reaction, mood = self._feeling(turn, mood)
            # It takes back no price that was said for it, unless that is beyond its limit.
            asking = max(standing, self._asking(mood.moves), key=self._given_up) if reaction == "concede" else standing
            if turn.offer is not None and self._given_up(turn.offer) <= self._given_up(asking):
                yield "accept", max(turn.offer, standing, key=self._given_up)
            elif turn.offer is None and turn.agrees and standing == said:
                yield "accept", standing
            elif mood.strikes >= self.temperament.patience:
                yield "leave", standing
            else:
                yield ("final" if mood.moves >= self.temperament.steps else reaction), asking

    def _feeling(self, turn: Heard, mood: Mood) -> tuple[Reaction, Mood]:
        hidden, offers = self.temperament, turn.offer is not None
        cost = 0.0 if turn.offer is None else self._given_up(turn.offer)
        insulting = offers and self._holds_anchor and cost > hidden.room + hidden.tolerance
        after = hidden.mood_after(mood, offers, cost, turn.repeated or insulting)
        if turn.repeated or insulting:
            return "repeat" if turn.repeated else "insult", after
        return "concede" if after.moves > mood.moves else "hold" if offers else "remark", after


class RulePopulation(Population):
    """The population of `counterpart=rules` under acts=text."""

    sends_acts = True

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return None if isinstance(task.outcome, PriceOutcome) else "reads only a price from prose"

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
