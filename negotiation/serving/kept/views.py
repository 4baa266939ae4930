"""A kept conversation as JSON: what its caller sees, and what the operator sees besides."""

from dataclasses import asdict
from typing import Any

from negotiation.serving.kept.record import Conversation, Entry
from negotiation.serving.wire import act_on_the_wire, deal_on_the_wire


def for_the_caller(conversation: Conversation, details: bool = False) -> dict[str, Any]:
    about = conversation.about
    return _head(conversation) | {
        "messages": [_message(entry, about.role, details) for entry in conversation.entries],
        "offers": _offers(conversation),
        "roles": {"assistant": about.role, "user": about.other_role},
        "facts": about.shown,
        "issues": [asdict(issue) for issue in about.issues],
    }


def summary(conversation: Conversation) -> dict[str, Any]:
    about = conversation.about
    return _head(conversation) | {
        "source": about.source,
        "case": about.scenario.id if about.source == "case" else None,
        "group": conversation.group,
        "trouble": conversation.trouble if conversation.is_live else "",
    }


def for_the_operator(conversation: Conversation) -> dict[str, Any]:
    return for_the_caller(conversation, details=True) | summary(conversation) | {"private": conversation.about.private}


def _head(conversation: Conversation) -> dict[str, Any]:
    return {
        "id": conversation.id,
        "object": "conversation",
        "model": conversation.about.model,
        "deal": deal_on_the_wire(conversation.standing),
        "written": conversation.standing.written,
        "setting": conversation.about.setting,
        "flag": conversation.standing.flag,
        "sample": conversation.about.source == "sample",
        "taken_over": conversation.taken_over is not None,
        "version": conversation.version,
        "created": int(conversation.created),
        "updated": int(conversation.updated),
    }


def _message(entry: Entry, role: str, details: bool) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant" if entry.speaker == role else "user", "content": entry.text}
    if entry.act:
        message |= {"act": act_on_the_wire(entry.act, entry.asks), "read": entry.act.read, "written": entry.written}
    if details:
        message |= {"created": int(entry.at)} | ({"details": entry.details} if entry.details else {})
    return message | {"author": entry.author}


def _offers(conversation: Conversation) -> dict[str, Any]:
    """Those that stand."""
    about, table, offers = conversation.about, conversation.table, dict[str, Any]()
    for name, role in (("assistant", about.role), ("user", about.other_role)):
        if conversation.standing.status == "open" and not conversation.frozen and (offer := table.sides[role].standing):
            written = next(each.written for each in conversation.entries if each.act and each.act.terms == offer.terms)
            offers[name] = {"terms": offer.terms, "written": written, "read": offer.read}
    return offers
