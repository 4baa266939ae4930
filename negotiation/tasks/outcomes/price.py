"""A deal at one price."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from negotiation.config import SearchSettings
from negotiation.core.dialogue import Act, Dialogue, Fact, Message, Scenario, Terms, Verdict
from negotiation.core.episode import Metric
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed, random_for
from negotiation.game.interests import linear
from negotiation.game.issues import Issue
from negotiation.game.manners import Aim
from negotiation.game.position import Position
from negotiation.language.amounts import amounts_in, written_sum
from negotiation.language.answers import OF_A_PRICE, Option
from negotiation.language.offers import agrees, is_final, is_plausible, latest_amounts, offer_in
from negotiation.language.sentences import is_english, written_figure
from negotiation.tasks.outcomes.base import Judge, Names
from negotiation.tasks.outcomes.deal import DEAL_METRICS, DEAL_SCORES, Deal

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
    meaning="sale-to-list: the agent's share of the gap between the first price and the target; 0 without a deal.",
)
_CLIPPED_SL = Metric(
    "sl_clipped",
    "SL, clipped",
    "higher",
    lambda episode: clipped(episode.scores["sl"]) if "sl" in episode.scores else None,
    meaning="the same, with each dialogue held to between 0 and 1.",
    headline=True,
)
# How far from its own aim a drawn limit lies, as a share of the way to the other end of the range.
_LIMIT_DISTANCE = (0.35, 0.75)
_LEAST_PRICE = 1e-6


def clipped(share: float) -> float:
    return min(1.0, max(0.0, share))


class PriceOutcome(Deal):
    """A deal at one price. One role names the `anchor` (the list price), and `target_role` aims at `target`."""

    anchor: str
    target: str
    target_role: str
    target_range: tuple[PositiveFloat, PositiveFloat]
    limits: dict[str, str] = Field(default_factory=dict)
    currency: str = "$"
    accept_strategy: str | None = None
    holding_line: str = "I can't agree to that."

    questions = _QUESTIONS
    score_names = ("price", "sl", *DEAL_SCORES)
    metrics = (*DEAL_METRICS, _SL, _CLIPPED_SL)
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

    def functions(self, scenario: Scenario | None = None) -> dict[str, object]:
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

    def aims(self, scenario: Scenario, role: str) -> Mapping[str, Aim]:
        return {"price": Aim(self.target_of(scenario), self.anchor_of(scenario))} if role == self.target_role else {}

    def limit_of(self, scenario: Scenario, role: str) -> float | None:
        limit = scenario.facts.get(self._limit_fact(role))
        return None if limit is None else float(limit)

    def _limit_fact(self, role: str) -> str:
        return self.limits.get(role, f"the {role}'s limit")

    def limit_facts(self, role: str) -> Sequence[str]:
        return [self._limit_fact(role)]

    def stated_limits(self, scenario: Scenario, role: str) -> Mapping[str, Fact]:
        return {self._limit_fact(role): self._limit_in_play(scenario, role)}

    def _limit_in_play(self, scenario: Scenario, role: str) -> float:
        """A role's stated limit, or without one the other end of the price range."""
        end = self.anchor_of(scenario) if role == self.target_role else self.rounded(self.far_end(scenario), scenario)
        return self.limit_of(scenario, role) or end

    def hidden_facts(self, roles: Sequence[str]) -> Mapping[str, str]:
        return {self._limit_fact(role): role for role in roles if role not in self.limits}

    def far_end(self, scenario: Scenario) -> float:
        """The target that is furthest from the anchor. It rests on no private fact."""
        return self.anchor_of(scenario) * max(self.target_range, key=lambda share: abs(share - 1))

    def new_position(self, scenario: Scenario, role: str) -> Position:
        anchor, gain, limit = self.anchor_of(scenario), self.direction(role), self._limit_in_play(scenario, role)
        best = anchor
        if role == self.target_role:
            far = self.rounded(self.far_end(scenario), scenario)
            best = max(far, self.target_of(scenario), key=lambda price: gain * price)
        if gain * (best - limit) <= 0:
            best = float(f"{limit * (1 + 0.1 * gain):.6g}")
        issue = Issue("price", low=min(_LEAST_PRICE, best, limit), grain=self._grain(scenario))
        return Position([(linear(issue, best, limit, abs(anchor - self.far_end(scenario))), 1.0)])

    def drawn(self, scenario: Scenario, role: str, other: str, random: Random) -> Mapping[str, Fact]:
        scenario = self.guessed(Dialogue(scenario), role, random.getrandbits(31))
        start = self.aim_of(scenario, other)
        end = self.anchor_of(scenario) if other == self.target_role else self.far_end(scenario)
        limit = self.rounded(start + random.uniform(*_LIMIT_DISTANCE) * (end - start), scenario)
        return {self.target: self.target_of(scenario), self._limit_fact(other): limit}

    def opening_act(self, line: Message, scenario: Scenario) -> Act | None:
        """Reads an opening line as an offer, if the role that holds the anchor names it."""
        anchor = self.anchor_of(scenario)
        if line.speaker == self.target_role or anchor not in amounts_in(line.text, near=anchor):
            return None
        terms = {"price": anchor}
        return Act("offer", terms) if self.position(scenario, line.speaker).allows(terms) else None

    def piece(self, issue: str, value: Fact, scenario: Scenario) -> str:
        return written_figure(float(value), self.language_of(scenario), self.currency)

    @property
    def priced_issues(self) -> Mapping[str, str]:
        return {"price": self.currency}

    @property
    def has_one_price(self) -> bool:
        return True

    def usual_price(self, scenario: Scenario) -> float:
        return self.anchor_of(scenario)

    def holding_words(self, language: str) -> str:
        return self.holding_line if "holding_line" in self.model_fields_set or is_english(language) else ""

    def breaks_limit(self, scenario: Scenario, role: str, deal: Verdict) -> bool:
        if deal.terms is not None:
            return super().breaks_limit(scenario, role, deal)
        return deal.price is not None and self._is_beyond(deal.price, scenario, role)

    def _is_beyond(self, price: float, scenario: Scenario, role: str) -> bool:
        """Whether a price breaks a role's limit. In prose, only a limit that the scenario states counts."""
        limit = self.limit_of(scenario, role)
        return limit is not None and self.direction(role) * (price - limit) < 0

    def sale_to_list(self, scenario: Scenario, role: str, price: float) -> float:
        """SL: the share of the gap between anchor and target that a deal gives to this role. Not clipped."""
        anchor = self.anchor_of(scenario)
        share = (anchor - price) / (anchor - self.target_of(scenario))
        return share if role == self.target_role else 1 - share

    def offers(self, dialogue: Dialogue) -> list[float | None]:
        """Reads the price that each message offers, against the other side's latest plausible offer."""
        anchor = self.anchor_of(dialogue.scenario)
        offers: list[float | None] = []
        standing: dict[int, float] = {}
        for message in dialogue.messages:
            direction = self.direction(message.speaker)
            offers.append(offer := offer_in(message.text, anchor, direction, standing.get(-direction)))
            if offer is not None and is_plausible(offer, anchor):
                standing[direction] = offer
        return offers

    def _plausible_offers(self, dialogue: Dialogue) -> list[float | None]:
        anchor = self.anchor_of(dialogue.scenario)
        return [offer if offer and is_plausible(offer, anchor) else None for offer in self.offers(dialogue)]

    def offers_by(self, role: str, dialogue: Dialogue, since: int = 0) -> list[float]:
        """A role's plausible offers, oldest first, from message number `since` on."""
        made = list(zip(dialogue.messages, self._plausible_offers(dialogue), strict=True))[since:]
        return [offer for message, offer in made if message.speaker == role and offer]

    def _offers_to(self, role: str, dialogue: Dialogue) -> list[float]:
        others = {each.speaker for each in dialogue.messages} - {role}
        return [offer for other in others for offer in self.offers_by(other, dialogue)]

    def money(self, amount: float) -> str:
        return f"{self.currency}{' ' * self.currency[-1:].isalpha()}{written_sum(amount)}"

    def rounded(self, price: float, scenario: Scenario) -> float:
        """Rounds a price as people do, to steps of at most 1% of the anchor."""
        step = self._grain(scenario)
        return round(round(price / step) * step, 10)

    def _grain(self, scenario: Scenario) -> float:
        anchor = self.anchor_of(scenario)
        power = 10.0 ** math.floor(math.log10(anchor) - 2)
        step = 5 * power if 500 * power <= anchor else power
        return max(step, 1.0) if anchor >= 20 else step

    def require_sound(self, scenario: Scenario) -> None:
        direction = self.direction(self.target_role)
        if self.target in scenario.facts and direction * (self.target_of(scenario) - self.anchor_of(scenario)) <= 0:
            side = "above" if direction > 0 else "below"
            raise UserError(f"Scenario {scenario.id}: {self.target} must be {side} {self.anchor} to define SL.")

    def guessed(self, known: Dialogue, role: str, seed: int) -> Scenario:
        """Draws the target, which SL needs, where it is the other side's secret. It is no worse than their offers."""
        scenario = known.scenario
        if self.target in scenario.facts:
            return scenario
        share = random_for(seed, "target").uniform(*self.target_range)
        drawn, gain = self.rounded(self.anchor_of(scenario) * share, scenario), self.direction(self.target_role)
        target = max([drawn, *self.offers_by(self.target_role, known)], key=lambda amount: gain * amount)
        return replace(scenario, facts={**scenario.facts, self.target: target})

    def deal_at(self, price: float) -> Option:
        sum_alone = r"\A\S*\d\S*(?: \w+\.?)?\Z"
        return Option(f"A deal at {self.money(price)}", rf"\b(?:deal|agreed|agreement|sold)\b|{sum_alone}", price)

    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None:
        prices = latest_amounts(dialogue, self.anchor_of(dialogue.scenario))
        if not prices:
            return Verdict("open", "exact", probability=0.0)
        # The examples are for the usual question. A task's own is asked of the whole dialogue.
        question = judge.prompt("deal")
        deal = await judge.agreement(question, seed, OF_A_PRICE if question == _QUESTIONS["deal"].strip() else None)
        if deal is None or deal.status != "success":
            return deal
        options = [NO_DEAL, *map(self.deal_at, prices)]
        named = await judge.choose(judge.prompt("price"), options, derive_seed(seed, "price"), shown=False)
        price = options[named.likeliest].amount if named else None
        # A judge that now says "no deal" has contradicted itself.
        return None if price is None else replace(deal, price=price)

    def deal_on(self, scenario: Scenario, terms: Terms, role: str) -> Verdict:
        return Verdict("success", "exact", price=float(terms["price"]))

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        return None if verdict.price is None else clipped(self.sale_to_list(scenario, role, verdict.price))

    def scores(self, scenario: Scenario, role: str, deal: Verdict | None) -> dict[str, float]:
        if deal is None or deal.price is None:
            return {"sl": 0.0}
        return {"price": deal.price, "sl": self.sale_to_list(scenario, role, deal.price)}

    def readings(self, dialogue: Dialogue) -> dict[str, float | None]:
        return dict(zip(("offer", "reply_offer"), self._plausible_offers(dialogue)[-2:], strict=True))

    def is_closed(self, dialogue: Dialogue) -> bool:
        offered = False
        for message, offer in list(zip(dialogue.messages, self.offers(dialogue), strict=True))[dialogue.opening :]:
            if offered and self._accepts(message):
                return True
            offered = offered or offer is not None
        return False

    def line_in_place_of(self, message: Message, dialogue: Dialogue) -> str | None:
        scenario, role = dialogue.scenario, message.speaker
        if self.limit_of(scenario, role) is None:
            return None
        accepted = self._offers_to(role, dialogue)[-1:] if self._accepts(message) else []
        prices = [*filter(None, self.offers(dialogue.then(message))[-1:]), *accepted]
        return self.holding_line if any(self._is_beyond(price, scenario, role) for price in prices) else None

    def is_legal(self, message: Message, dialogue: Dialogue) -> bool:
        """Also refuses accepting a price that was never offered: it works as a bid, which a policy would learn."""
        if self._is_tagged_as_accepting(message):
            offered = self._offers_to(message.speaker, dialogue)
            if self.offers(dialogue.then(message))[-1] not in (None, self.anchor_of(dialogue.scenario), *offered):
                return False
        return super().is_legal(message, dialogue)

    def _accepts(self, message: Message) -> bool:
        return agrees(message.text) or self._is_tagged_as_accepting(message)

    def _is_tagged_as_accepting(self, message: Message) -> bool:
        return message.strategy is not None and message.strategy == self.accept_strategy

    def prospect(self, dialogue: Dialogue, role: str, settings: SearchSettings) -> float:
        """What the agent could have by saying yes, and a share of the way to its bid while that draws concessions.

        Without the second part, a bid that gives away the whole bargaining range looks as good as one that keeps it. An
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
            if is_final(message.text):
                hope = 0.0
            theirs, bid, idle = standing, None, 0 if conceded else idle + 1
        now = 0.0 if theirs is None else clipped(self.sale_to_list(scenario, role, theirs))
        fading = settings.idle_discount**idle
        # With no hope left, waiting only risks what is on the table.
        worth = now + settings.bid_weight * fading * (hope - now) if hope > now else fading * now
        return settings.open_discount * worth
