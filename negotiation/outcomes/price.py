"""A deal at one price."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from negotiation.config import SearchSettings
from negotiation.core.dialogue import Dialogue, Message, Scenario, Verdict
from negotiation.core.errors import UserError
from negotiation.core.metric import Metric
from negotiation.core.seeds import derive_seed, random_for
from negotiation.language.amounts import written_sum
from negotiation.language.answers import Option
from negotiation.language.limit import commits_beyond
from negotiation.language.offers import agrees, is_final, is_plausible, latest_amounts, offer_in
from negotiation.outcomes.base import Judge, Names, Outcome

_QUESTIONS = {
    "deal": 'Have both sides agreed on a price? An offer, a question or a "yes, if" that the other has not accepted is '
    "no deal.\n",
    "price": "What price did they agree on? Answer with the price alone.\n",
}
NO_DEAL = Option(
    "No deal",
    r"no\W*$|no,|\bno (?:deal|agreement)\b|\b(?:\w+ not|\w+n['’]t|not|never|failed to) (?:yet |been )*"
    r"(?:reach|agree|ma[dk]e a deal|come to|a deal)",
)
_SL = Metric(
    "sl",
    "SL",
    "higher",
    lambda episode: episode.scores.get("sl"),
    meaning="the agent's share of the gap between list price and target, 0 without a deal; clipped, it lies in [0, 1].",
)
_CLIPPED_SL = Metric(
    "sl_clipped",
    "SL, clipped",
    "higher",
    lambda episode: clipped(episode.scores["sl"]) if "sl" in episode.scores else None,
    headline=True,
)


def clipped(share: float) -> float:
    return min(1.0, max(0.0, share))


class PriceOutcome(Outcome):
    """One role names the `anchor` (the list price); `target_role` wants to reach the `target`."""

    anchor: str
    target: str
    target_role: str
    target_range: tuple[PositiveFloat, PositiveFloat]
    limits: dict[str, str] = Field(default_factory=dict)
    currency: str = "$"
    accept_strategy: str | None = None
    holding_line: str = "I can't agree to that."

    questions = _QUESTIONS
    score_names = ("price", "sl")
    metrics = (_SL, _CLIPPED_SL)
    scripted = True

    @model_validator(mode="after")
    def _range_lies_on_one_side(self) -> Self:
        low, high = self.target_range
        if not (low <= high < 1 or 1 < low <= high):
            raise ValueError("target_range is [low, high] as shares of the anchor, both below 1 or both above 1")
        return self

    @property
    def names(self) -> Names:
        roles, amounts = [self.target_role, *self.limits], [self.anchor, self.target, *self.limits.values()]
        return Names(roles, amounts, [self.target], self.anchor, self.accept_strategy)

    @property
    def templates(self) -> dict[str, str]:
        return {"holding_line": self.holding_line}

    @property
    def functions(self) -> dict[str, object]:
        return {"money": self.money}

    def direction(self, role: str) -> int:
        """+1 for the role that gains from a higher price, -1 for the other."""
        target_is_higher = self.target_range[0] > 1
        return 1 if target_is_higher == (role == self.target_role) else -1

    def anchor_of(self, scenario: Scenario) -> float:
        return float(scenario.facts[self.anchor])

    def target_of(self, scenario: Scenario) -> float:
        return float(scenario.facts[self.target])

    def aim_of(self, scenario: Scenario, role: str) -> float:
        """The price that a role hopes for."""
        return self.target_of(scenario) if role == self.target_role else self.anchor_of(scenario)

    def limit_of(self, scenario: Scenario, role: str) -> float | None:
        limit = scenario.facts.get(self.limits.get(role, ""))
        return None if limit is None else float(limit)

    def sale_to_list(self, scenario: Scenario, role: str, price: float) -> float:
        """SL: the share of the gap between anchor and target that a deal gives to this role. Not clipped."""
        anchor = self.anchor_of(scenario)
        share = (anchor - price) / (anchor - self.target_of(scenario))
        return share if role == self.target_role else 1 - share

    def offers(self, dialogue: Dialogue) -> list[float | None]:
        """What each message offers, read against the other side's latest plausible offer."""
        anchor = self.anchor_of(dialogue.scenario)
        offers: list[float | None] = []
        standing: dict[int, float] = {}
        for message in dialogue.messages:
            direction = self.direction(message.speaker)
            offers.append(offer := offer_in(message.text, anchor, direction, standing.get(-direction)))
            if offer is not None and is_plausible(offer, anchor):
                standing[direction] = offer
        return offers

    def offers_by(self, role: str, dialogue: Dialogue, since: int = 0) -> list[float]:
        """A role's plausible offers, oldest first, from message number `since` on."""
        anchor = self.anchor_of(dialogue.scenario)
        made = list(zip(dialogue.messages, self.offers(dialogue), strict=True))[since:]
        return [offer for message, offer in made if message.speaker == role and offer and is_plausible(offer, anchor)]

    def money(self, amount: float) -> str:
        return f"{self.currency}{' ' * self.currency[-1:].isalpha()}{written_sum(amount)}"

    def rounded(self, price: float, scenario: Scenario) -> float:
        """A price as people say it, in steps of at most 1% of the anchor."""
        power = 10.0 ** math.floor(math.log10(self.anchor_of(scenario)) - 2)
        step = 5 * power if 500 * power <= self.anchor_of(scenario) else power
        if self.anchor_of(scenario) >= 20:
            step = max(step, 1.0)
        return round(round(price / step) * step, 10)

    def require_sound(self, scenario: Scenario) -> None:
        direction = self.direction(self.target_role)
        if self.target in scenario.facts and direction * (self.target_of(scenario) - self.anchor_of(scenario)) <= 0:
            side = "above" if direction > 0 else "below"
            raise UserError(f"Scenario {scenario.id}: {self.target} must be {side} {self.anchor} to define SL.")

    def guessed(self, known: Dialogue, role: str, seed: int) -> Scenario:
        """SL needs the target even when it is the other side's secret. It is no worse for them than their offers."""
        scenario = known.scenario
        if self.target in scenario.facts:
            return scenario
        share = random_for(seed, "target").uniform(*self.target_range)
        candidates = [
            self.rounded(self.anchor_of(scenario) * share, scenario),
            *self.offers_by(self.target_role, known),
        ]
        target = max(candidates, key=lambda amount: self.direction(self.target_role) * amount)
        return replace(scenario, facts={**scenario.facts, self.target: target})

    def deal_at(self, price: float) -> Option:
        sum_alone = r"\A\S*\d\S*(?: \w+\.?)?\Z"
        return Option(f"A deal at {self.money(price)}", rf"\b(?:deal|agreed|agreement|sold)\b|{sum_alone}", price)

    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None:
        prices = latest_amounts(dialogue, self.anchor_of(dialogue.scenario))
        if not prices:
            return Verdict("open", "exact", probability=0.0)
        deal = await judge.agreement(judge.prompt("deal"), seed)
        if deal is None or deal.status != "success":
            return deal
        options = [NO_DEAL, *map(self.deal_at, prices)]
        named = await judge.choose(judge.prompt("price"), options, derive_seed(seed, "price"), shown=False)
        price = options[named.likeliest].amount if named else None
        # A judge that now says "no deal" has contradicted itself.
        return None if price is None else replace(deal, price=price)

    def deal_on(self, terms: Mapping[str, float]) -> Verdict:
        return Verdict("success", "exact", price=terms["price"])

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        return None if verdict.price is None else clipped(self.sale_to_list(scenario, role, verdict.price))

    def scores(self, scenario: Scenario, role: str, deal: Verdict | None) -> dict[str, float]:
        if deal is None or deal.price is None:
            return {"sl": 0.0}
        return {"price": deal.price, "sl": self.sale_to_list(scenario, role, deal.price)}

    def readings(self, dialogue: Dialogue) -> dict[str, float | None]:
        anchor, last = (
            self.anchor_of(dialogue.scenario),
            zip(("offer", "reply_offer"), self.offers(dialogue)[-2:], strict=True),
        )
        return {name: offer if offer is not None and is_plausible(offer, anchor) else None for name, offer in last}

    def is_closed(self, dialogue: Dialogue) -> bool:
        offered = False
        for message, offer in list(zip(dialogue.messages, self.offers(dialogue), strict=True))[dialogue.opening :]:
            if offered and (agrees(message.text) or self._is_tagged_as_accepting(message)):
                return True
            offered = offered or offer is not None
        return False

    def line_in_place_of(self, message: Message, dialogue: Dialogue) -> str | None:
        limit, gain = self.limit_of(dialogue.scenario, message.speaker), self.direction(message.speaker)
        if limit is None:
            return None
        said = zip(dialogue.messages, self.offers(dialogue), strict=True)
        theirs = [(each.text, offer) for each, offer in said if each.speaker != message.speaker]
        anchor, accepting = self.anchor_of(dialogue.scenario), self._is_tagged_as_accepting(message)
        beyond = commits_beyond(lambda amount: gain * (amount - limit) < 0, message.text, accepting, theirs, anchor)
        return self.holding_line if beyond else None

    def is_legal(self, message: Message, dialogue: Dialogue) -> bool:
        """Accepting a price that was never offered works as a bid, and a policy that is paid for it learns to do so."""
        if self._is_tagged_as_accepting(message):
            others = {each.speaker for each in dialogue.messages} - {message.speaker}
            offered = [offer for other in others for offer in self.offers_by(other, dialogue)]
            if self.offers(dialogue.then(message))[-1] not in (None, self.anchor_of(dialogue.scenario), *offered):
                return False
        return super().is_legal(message, dialogue)

    def _is_tagged_as_accepting(self, message: Message) -> bool:
        return message.strategy is not None and message.strategy == self.accept_strategy

    def prospect(self, dialogue: Dialogue, role: str, settings: SearchSettings) -> float:
        """What the agent could have by saying yes, and a share of the way to its bid while that draws concessions.

        Without the second part, a bid that gives away all the room to bargain looks as good as one that keeps it. An
        absurd bid gains nothing: SL is clipped, and a bid that is refused outright does not count.
        """
        scenario = dialogue.scenario
        gain, anchor = self.direction(role), self.anchor_of(scenario)
        theirs: float | None = None
        bid: float | None = None
        hope, idle = 1.0, 0
        for message, offer in zip(dialogue.messages, self.offers(dialogue), strict=True):
            if message.speaker == role:
                bid = offer
                continue
            standing = offer if offer is not None and is_plausible(offer, anchor) else theirs
            conceded = standing is not None and (theirs is None or gain * (standing - theirs) > 0)
            if bid is not None:
                hope = clipped(self.sale_to_list(scenario, role, bid)) * conceded
            if is_final(message.text) or not (conceded or settings.lasting_bids):
                hope = 0.0
            theirs, bid, idle = standing, None, 0 if conceded else idle + 1
        now = 0.0 if theirs is None else clipped(self.sale_to_list(scenario, role, theirs))
        fading = settings.idle_discount**idle
        # With no hope left, waiting only risks what is on the table.
        worth = now + settings.bid_weight * fading * (hope - now) if hope > now else fading * now
        return settings.open_discount * worth
