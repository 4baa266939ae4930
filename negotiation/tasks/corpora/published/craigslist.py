"""CraigslistBargain in PPDPP's lines, and what every layout of it shares."""

from collections import Counter
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from negotiation.core.dialogue import Fact, Message, Scenario
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import Entry, Turn
from negotiation.tasks.corpora.numbers import read_amount
from negotiation.tasks.corpora.records import Corpus, Record, UniqueIds, listing_of, spoken
from negotiation.tasks.corpora.vocabulary import Vocabulary, first_label, folded

SPEAKERS = {
    **dict.fromkeys(("buyer", "sys", "system", "assistant"), "buyer"),
    **dict.fromkeys(("seller", "usr", "user"), "seller"),
}
_ACTS = ("greet", "inquire", "inform", "propose", "counter", "counter-noprice", "confirm", "affirm", "deny", "agree")
ACTS = {folded(act): act for act in (*_ACTS, "disagree")} | {"agreenoprice": "agree"}

Price = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False),
    BeforeValidator(lambda price: read_amount(price) if isinstance(price, str) else price),
]


class _Turns(BaseModel):
    dialog: list[Turn]


class _PpdppCase(_Turns):
    item_name: str
    buyer_item_description: str | None
    seller_item_description: str | None
    buyer_price: Price | None
    seller_price: Price | None


def read_ppdpp(entries: list[Entry], vocabulary: Vocabulary) -> Corpus:
    ids, skipped, records = UniqueIds(), Counter[str](), []
    for entry in entries:
        case = entry.parse(_PpdppCase)
        messages = _messages(case, entry.line, vocabulary, skipped)
        texts = case.item_name, case.buyer_item_description or "", case.seller_item_description or ""
        # The files have no advert ids, and `item_name` is only a category.
        listing = listing_of(texts[2])
        name = ids.claim(digest(listing, case.buyer_price, [message.text for message in messages]))
        scenario = scenario_of(name, listing, texts, case.seller_price, case.buyer_price, skipped)
        records.append(Record(name, scenario, messages, None, entry.line))
    return Corpus("craigslist-bargain-ppdpp", "bargain", tuple(records), dict(skipped))


def read_dialogues(entries: list[Entry], vocabulary: Vocabulary) -> Corpus:
    """PPDPP's turns without their scenarios."""
    ids, skipped, records = UniqueIds(), Counter[str](), []
    for entry in entries:
        messages = _messages(entry.parse(_Turns), entry.line, vocabulary, skipped)
        name = ids.claim(digest([(message.text, message.strategy) for message in messages]))
        records.append(Record(name, None, messages, None, entry.line))
    return Corpus("craigslist-bargain-dialogues", "bargain", tuple(records), dict(skipped))


def _messages(turns: _Turns, line: int, vocabulary: Vocabulary, skipped: Counter[str]) -> tuple[Message, ...]:
    messages = []
    for turn in turns.dialog:
        role = vocabulary.speaker(turn.speaker, line, skipped, SPEAKERS)
        messages.append(
            Message(role, (turn.text or "").strip(), act_of(first_label(turn.strategy, skipped), vocabulary, skipped))
        )
    return spoken(messages, skipped)


def act_of(written: str | None, vocabulary: Vocabulary, skipped: Counter[str]) -> str | None:
    label = vocabulary.label(written, skipped, ACTS)
    if label and label not in (*ACTS.values(), *vocabulary.strategies):
        skipped[f"label {label!r}"] += 1
        return None
    return label


def scenario_of(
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
