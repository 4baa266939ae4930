"""CraigslistBargain, as its authors (cocoa) and PPDPP publish it."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from negotiation.corpora.files import Entry, Unreadable
from negotiation.corpora.records import Corpus, Record, TrueOutcome, UniqueIds, listing_of, spoken
from negotiation.dialogue import Fact, Message, Scenario
from negotiation.seeds import digest

_ROLES = {"sys": "buyer", "usr": "seller"}
_ACTS = {
    *("greet", "inquire", "inform", "propose", "counter", "counter-noprice"),
    *("confirm", "affirm", "deny", "agree", "disagree"),
}

# Strict, because a price in quotes may be written either way: "1.200".
_Price = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class _Turn(BaseModel):
    speaker: Literal["sys", "usr"]
    text: str | None
    strategy: str | None = None


class _Turns(BaseModel):
    dialog: list[_Turn]


class _PpdppCase(_Turns):
    item_name: str
    buyer_item_description: str
    seller_item_description: str
    buyer_price: _Price | None
    seller_price: _Price | None


class _Personal(BaseModel):
    Role: Literal["buyer", "seller"]
    Target: _Price | None


class _Item(BaseModel):
    Title: str
    Description: list[str]
    Price: _Price | None


class _Side(BaseModel):
    personal: _Personal
    item: _Item


class _CocoaScenario(BaseModel):
    post_id: str | int
    kbs: tuple[_Side, _Side]


class _Offer(BaseModel):
    price: _Price | None = None


class _Outcome(BaseModel):
    reward: Literal[0, 1] | None = None
    offer: _Offer | None = None


class _Event(BaseModel):
    action: str
    agent: Literal[0, 1]
    data: str | dict[str, Any] | None


class _CocoaDialogue(BaseModel):
    uuid: str
    scenario: _CocoaScenario
    outcome: _Outcome | None
    events: list[_Event]


def read_ppdpp(entries: list[Entry]) -> Corpus:
    ids, skipped, records = UniqueIds(), Counter[str](), []
    for entry in entries:
        case = entry.parse(_PpdppCase)
        messages = _messages(case, entry.line, skipped)
        # The files have no advert ids, and `item_name` is only a category.
        listing = listing_of(case.seller_item_description)
        name = ids.claim(digest(listing, case.buyer_price, [message.text for message in messages]))
        texts = case.item_name, case.buyer_item_description, case.seller_item_description
        scenario = _scenario(name, listing, texts, case.seller_price, case.buyer_price, skipped)
        records.append(Record(name, scenario, messages, None))
    return Corpus("craigslist-bargain-ppdpp", "bargain", tuple(records), dict(skipped))


def read_dialogues(entries: list[Entry]) -> Corpus:
    """PPDPP's turns without their scenarios."""
    ids, skipped, records = UniqueIds(), Counter[str](), []
    for entry in entries:
        messages = _messages(entry.parse(_Turns), entry.line, skipped)
        name = ids.claim(digest([(message.text, message.strategy) for message in messages]))
        records.append(Record(name, None, messages, None))
    return Corpus("craigslist-bargain-dialogues", "bargain", tuple(records), dict(skipped))


def read_cocoa(entries: list[Entry]) -> Corpus:
    """Offers, acceptances and quits are button presses: they make the outcome, and are not messages."""
    ids, skipped, records = UniqueIds(), Counter[str](), []
    for entry in entries:
        dialogue = entry.parse(_CocoaDialogue)
        sides = dialogue.scenario.kbs
        buyer, seller = sorted(sides, key=lambda side: side.personal.Role)
        if buyer.personal.Role == seller.personal.Role:
            raise Unreadable("scenario.kbs must hold one buyer and one seller", entry.line)
        messages = [
            Message(sides[event.agent].personal.Role, event.data.strip() if isinstance(event.data, str) else "")
            for event in dialogue.events
            if event.action == "message"
        ]
        name, listing = ids.claim(dialogue.uuid), str(dialogue.scenario.post_id)
        texts = seller.item.Title, " ".join(buyer.item.Description), " ".join(seller.item.Description)
        scenario = _scenario(name, listing, texts, seller.item.Price, buyer.personal.Target, skipped)
        records.append(Record(name, scenario, spoken(messages, skipped), _true_outcome(dialogue.outcome)))
    return Corpus("craigslist-bargain-cocoa", "bargain", tuple(records), dict(skipped))


def _messages(turns: _Turns, line: int, skipped: Counter[str]) -> tuple[Message, ...]:
    messages = []
    for turn in turns.dialog:
        act = (turn.strategy or "").strip().lower().replace("agree-noprice", "agree")
        if act and act not in _ACTS:
            raise Unreadable(f"{turn.strategy!r} is not one of the acts {', '.join(sorted(_ACTS))}", line)
        messages.append(Message(_ROLES[turn.speaker], (turn.text or "").strip(), act or None))
    return spoken(messages, skipped)


def _scenario(
    name: str,
    listing: str,
    texts: tuple[str, str, str],
    list_price: float | None,
    buyer_target: float | None,
    skipped: Counter[str],
) -> Scenario | None:
    if list_price is None or buyer_target is None or min(list_price, buyer_target) <= 0:
        skipped["scenario without a positive list price and target"] += 1
        return None
    item, description, seller_description = (text.strip() for text in texts)
    facts: dict[str, Fact] = {
        "item": item,
        "description": description or item,
        "seller_description": seller_description or description or item,
        "list_price": float(list_price),
        "buyer_target": float(buyer_target),
    }
    return Scenario(name, listing, facts)


def _true_outcome(outcome: _Outcome | None) -> TrueOutcome | None:
    if outcome is None or outcome.reward is None:
        return None
    # A rejected offer keeps its price in the file.
    price = outcome.offer.price if outcome.reward and outcome.offer else None
    return TrueOutcome(bool(outcome.reward), price, "the offer submitted and accepted")
