"""CraigslistBargain: the authors' cocoa files, Hugging Face's columns, and PPDPP's lines."""

from typing import Annotated, Any, Literal

from pydantic import AliasPath, BaseModel, BeforeValidator, Field

from negotiation.core.dialogue import Fact, Message
from negotiation.core.seeds import digest
from negotiation.tasks.corpora.entries import DialogTurn, FileEntry, Labels, Unreadable
from negotiation.tasks.corpora.numbers import read_amount
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, TrueOutcome, listing_of
from negotiation.tasks.corpora.vocabulary import Vocabulary, folded

_SPEAKERS = {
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
# These make the outcome, and are not messages.
_BUTTONS = ("offer", "accept", "reject", "quit")
_SOURCE = "the offer submitted and accepted"

_Role = Annotated[Literal["buyer", "seller"], BeforeValidator(lambda role: str(role).strip().lower())]


class _Turns(BaseModel):
    dialog: list[DialogTurn]


class _PpdppCase(_Turns):
    item_name: str
    buyer_item_description: str | None
    seller_item_description: str | None
    buyer_price: Price | None
    seller_price: Price | None


class _Side(BaseModel):
    role: _Role = Field(validation_alias=AliasPath("personal", "Role"))
    target: Price | None = Field(validation_alias=AliasPath("personal", "Target"))
    title: str = Field(validation_alias=AliasPath("item", "Title"))
    description: list[str] | str = Field(validation_alias=AliasPath("item", "Description"))
    price: Price | None = Field(validation_alias=AliasPath("item", "Price"))

    @property
    def advert(self) -> str:
        return self.description if isinstance(self.description, str) else " ".join(self.description)


class _Event(BaseModel):
    action: str | None = None
    agent: int | None = None
    data: Any = None
    intent: str | None = Field(None, validation_alias=AliasPath("metadata", "intent"))


class _Dialogue(BaseModel):
    uuid: str | None = None
    post_id: str | int | None = Field(None, validation_alias=AliasPath("scenario", "post_id"))
    sides: tuple[_Side, _Side] = Field(validation_alias=AliasPath("scenario", "kbs"))
    reward: Literal[0, 1] | None = Field(None, validation_alias=AliasPath("outcome", "reward"))
    price: Price | None = Field(None, validation_alias=AliasPath("outcome", "offer", "price"))
    events: list[_Event]


class _Columns(BaseModel):
    agent_info: dict[str, tuple[Any, Any]]
    items: dict[str, tuple[Any, Any]]
    agent_turn: list[int]
    utterance: list[str]
    intents: list[str] = Field([], validation_alias=AliasPath("dialogue_acts", "intent"))
    prices: list[float] = Field([], validation_alias=AliasPath("dialogue_acts", "price"))


def read_ppdpp(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    for entry in entries:
        case = entry.parse(_PpdppCase)
        messages = _messages(case, entry.line, corpus)
        texts = case.item_name, case.buyer_item_description or "", case.seller_item_description or ""
        # The files have no advert ids, and `item_name` is only a category.
        listing = listing_of(texts[2])
        name = digest(listing, case.buyer_price, [message.text for message in messages])
        facts = _facts(texts, case.seller_price, case.buyer_price, corpus)
        corpus.add(name, listing, facts, messages, line=entry.line)
    return corpus.build("craigslist-bargain-ppdpp", "bargain")


def read_dialogues(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    """Reads PPDPP's turns where they come without their scenarios."""
    for entry in entries:
        messages = _messages(entry.parse(_Turns), entry.line, corpus)
        corpus.add(digest([(each.text, each.strategy) for each in messages]), None, None, messages, line=entry.line)
    return corpus.build("craigslist-bargain-dialogues", "bargain")


def _messages(turns: _Turns, line: int, corpus: CorpusBuilder) -> tuple[Message, ...]:
    messages = []
    for turn in turns.dialog:
        role = corpus.speaker(turn.speaker, line, _SPEAKERS)
        messages.append(Message(role, (turn.text or "").strip(), _act_of(turn.strategy, corpus)))
    return corpus.spoken(messages)


def _act_of(written: Labels, corpus: CorpusBuilder) -> str | None:
    label = corpus.label(written, ACTS)
    if label and label not in (*ACTS.values(), *corpus.vocabulary.strategies):
        corpus.skipped[f"label {label!r}"] += 1
        return None
    return label


def _facts(
    texts: tuple[str, str, str], list_price: float | None, buyer_target: float | None, corpus: CorpusBuilder
) -> dict[str, Fact] | None:
    if list_price is None or buyer_target is None or min(list_price, buyer_target) <= 0:
        corpus.skipped["scenario without a positive list price and target"] += 1
        return None
    item, description, seller_description = (text.strip() for text in texts)
    return {
        "item": item,
        "description": description or item,
        "seller_description": seller_description or description or item,
        "list_price": float(list_price),
        "buyer_target": float(buyer_target),
    }


def read_cocoa(entries: list[FileEntry], corpus: CorpusBuilder, layout: str = "craigslist-bargain-cocoa") -> Corpus:
    dialogues = [entry.parse(_Dialogue) for entry in entries]
    labelled = _has_the_acts(dialogues, corpus.vocabulary)
    for entry, dialogue in zip(entries, dialogues, strict=True):
        buyer, seller = sorted(dialogue.sides, key=lambda side: side.role)
        if buyer.role == seller.role:
            raise Unreadable("scenario.kbs must hold one buyer and one seller", entry.line)
        said = []
        for event in dialogue.events:
            if event.action == "message" and event.agent in (0, 1):
                text = event.data.strip() if isinstance(event.data, str) else ""
                act = _act_of(event.intent, corpus) if labelled and text else None
                said.append(Message(dialogue.sides[event.agent].role, text, act))
            elif event.action not in _BUTTONS:
                reason = "message without a speaker" if event.action == "message" else f"event {event.action!r}"
                corpus.skipped[reason] += 1
        messages = corpus.spoken(said)
        listing = listing_of(seller.title, seller.advert) if dialogue.post_id is None else str(dialogue.post_id)
        name = dialogue.uuid or digest(listing, buyer.target, [message.text for message in messages])
        facts = _facts((seller.title, buyer.advert, seller.advert), seller.price, buyer.target, corpus)
        # A rejected offer keeps its price in the file.
        outcome = TrueOutcome(bool(dialogue.reward), dialogue.price if dialogue.reward else None, _SOURCE)
        corpus.add(name, listing, facts, messages, None if dialogue.reward is None else outcome, entry.line)
    return corpus.build(layout, "bargain")


def read_columns(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    return read_cocoa([_as_published(entry) for entry in entries], corpus, "craigslist-bargain-columns")


def _has_the_acts(dialogues: list[_Dialogue], vocabulary: Vocabulary) -> bool:
    """Whether the intents are the 11 acts. The authors' rule-based intents share three names with them."""
    intents = [event.intent for each in dialogues for event in each.events if event.intent and event.data]
    labels = [folded(label or "") for label in map(CorpusBuilder(vocabulary).label, intents)]
    return any(label in ACTS and label not in ("inform", "agree", "disagree") for label in labels)


def _as_published(entry: FileEntry) -> FileEntry:
    """Converts a row of columns to cocoa's layout. A button press is an empty utterance that its intent names."""
    row = entry.parse(_Columns)
    if len(row.agent_turn) != len(row.utterance):
        raise Unreadable("agent_turn and utterance differ in length", entry.line)
    intents = row.intents + [""] * len(row.utterance)
    events = [
        {"action": intent if intent in _BUTTONS and not text else "message", "agent": agent, "data": text}
        for agent, text, intent in zip(row.agent_turn, row.utterance, intents, strict=False)
    ]
    kbs = [
        {
            "personal": {key: pair[side] for key, pair in row.agent_info.items()},
            "item": {key: pair[side] for key, pair in row.items.items()},
        }
        for side in (0, 1)
    ]
    offers = [price for intent, price in zip(row.intents, row.prices, strict=False) if intent == "offer" and price > 0]
    outcome = {"reward": int("accept" in row.intents), "offer": {"price": offers[-1] if offers else None}}
    return FileEntry(entry.line, {"scenario": {"kbs": kbs}, "events": events, "outcome": any(row.intents) and outcome})
