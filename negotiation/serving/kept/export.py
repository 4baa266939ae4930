"""Kept conversations as files: dialogues that `data.train` reads, and a sheet of the deals."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from negotiation.serving.kept.record import Conversation, Entry
from negotiation.tasks.corpora.scenarios import listing_for
from negotiation.tasks.corpora.sheets import sheet_text

DEALS = "deals.csv"
_COLUMNS = ("id", "task", "agent", "source", "case", "status", "terms", "taken_over", "started", "ended")


def export(conversations: Iterable[Conversation], folder: Path) -> Counter[str]:
    """Returns the number of rows in each file, and of the conversations that were left out, by reason."""
    counts, deals = Counter[str]({DEALS: 0}), []
    for each in conversations:
        if each.standing.terms is not None:
            deals.append(_deal(each))
        if each.standing.flag:
            counts["left out: flagged"] += 1
        elif each.about.source == "sample":
            counts["left out: about the sample"] += 1
        elif not any(entry.author == "person" for entry in _turns(each)):
            counts["left out: nobody answered"] += 1
        else:
            with (folder / (name := f"{each.about.task}.jsonl")).open("a", encoding="utf-8") as file:
                print(json.dumps(_dialogue(each)), file=file)
            counts[name] += 1
    header = list(dict.fromkeys([*_COLUMNS, *(name for deal in deals for name in deal)]))
    rows = ([deal.get(name, "") for name in header] for deal in sorted(deals, key=lambda deal: deal["ended"]))
    (folder / DEALS).write_bytes(sheet_text(header, rows).encode())
    counts[DEALS] = len(deals)
    return counts


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _deal(conversation: Conversation) -> dict[str, Any]:
    about, standing = conversation.about, conversation.standing
    case, taken_over = about.scenario.id * (about.source == "case"), "no" if conversation.taken_over is None else "yes"
    own = [conversation.id, about.task, about.model, about.source, case, standing.status, standing.written, taken_over]
    row: dict[str, Any] = dict(
        zip(_COLUMNS, [*own, *map(moment, (conversation.created, conversation.updated))], strict=True)
    )
    public = {name: value for name, value in about.scenario.facts.items() if name in about.shown}
    return row | _prefixed("deal_", standing.terms or {}) | _prefixed("fact_", public)


def _prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        prefix + name: int(each) if isinstance(each, float) and each.is_integer() else each
        for name, each in values.items()
    }


def _turns(conversation: Conversation) -> list[Entry]:
    """What the agent and the other side said to each other."""
    return [each for each in conversation.entries[: conversation.taken_over] if each.plain and not each.aside]


def _dialogue(conversation: Conversation) -> dict[str, Any]:
    about, standing = conversation.about, conversation.standing
    said = _turns(conversation)
    facts = {**about.guessed, **about.scenario.facts}
    if about.own_words and not facts[about.own_words]:
        facts[about.own_words] = said[0].plain
    # Talks about one charity are independent of each other, and those about one advert are not.
    listing = conversation.id if not about.issues else about.scenario.listing
    messages = [
        {"speaker": each.speaker, "text": each.plain} | ({"strategy": each.strategy} if each.strategy else {})
        for each in said
    ]
    dialogue: dict[str, Any] = {"id": conversation.id, "listing": listing_for(facts) if listing == "given" else listing}
    if conversation.group == "closed" and conversation.taken_over is None:
        dialogue["success"] = "yes" if standing.status in ("agreed", "pledged") else "no"
    if dialogue.get("success") == "yes" and standing.terms and standing.terms.keys() == {"price"}:
        dialogue["deal_price"] = standing.terms["price"]
    return dialogue | {"scenario": facts, "messages": messages}
