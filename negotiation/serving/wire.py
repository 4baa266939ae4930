"""The routes' JSON: the parts of requests, and a kept conversation as its caller and the operator see it."""

from typing import Any, Literal

from fastapi import Request
from pydantic import BaseModel, ConfigDict

from negotiation.core.dialogue import Act, Fact
from negotiation.core.errors import UserError
from negotiation.core.protocols import Move
from negotiation.core.spec import as_stored
from negotiation.llm.client.probe import SCENARIO_REQUIRED
from negotiation.llm.engines.schema import ApiError, Shape, parsed
from negotiation.serving.conduct.notices import Question, Standing
from negotiation.serving.kept.record import Conversation, Entry
from negotiation.serving.scene import Chosen, Scene, UnknownCase


class WireAct(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["offer", "accept", "leave", "talk"]
    terms: dict[str, Any] | None = None
    asks: Literal["accept", "leave"] | None = None

    @property
    def act(self) -> Act:
        return Act(self.kind, self.terms or {})


class Naming(BaseModel):
    """A request that names its agent and its scenario."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: str
    scenario: dict[str, Fact] | Literal["sample"] | None = None
    case: str | int | None = None

    def chosen(self, scene: Scene) -> Chosen:
        try:
            return scene.choose(self.scenario, None if self.case is None else str(self.case))
        except UnknownCase as error:
            raise ApiError(404, str(error), "case_not_found", "case") from error
        except UserError as error:
            code = None if self.scenario or self.case is not None else SCENARIO_REQUIRED
            raise ApiError(400, str(error), code, "scenario" if self.case is None else "case") from error


async def read_body(shape: type[Shape], request: Request, most: int) -> Shape:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > most:
            raise ApiError(413, f"A request can have {most:,} bytes at most.", "request_too_large")
    return parsed(shape, body or b"{}")


def act_on_the_wire(act: Act, asks: Question | None = None) -> dict[str, Any]:
    """An act as JSON. A question is a `talk` that says what it `asks`, and terms offered back are a plain offer."""
    return {"kind": act.kind, "terms": act.terms} | ({"asks": asks} if asks and act.kind == "talk" else {})


def deal_on_the_wire(standing: Standing) -> dict[str, Any]:
    return {"status": standing.status, "terms": standing.terms}


def details_of(move: Move) -> dict[str, Any]:
    return {name: part for name, part in as_stored(move).items() if name != "text"}


def for_the_caller(conversation: Conversation, details: bool = False) -> dict[str, Any]:
    about = conversation.about
    return _head(conversation) | {
        "messages": [_message(entry, about.role, details) for entry in conversation.entries],
        "offers": _offers(conversation),
        "roles": {"assistant": about.role, "user": about.other_role},
        "facts": about.shown,
        "issues": about.issues,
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
    """Each side's standing offer."""
    about, table, offers = conversation.about, conversation.table, dict[str, Any]()
    for name, role in (("assistant", about.role), ("user", about.other_role)):
        if conversation.standing.status == "open" and not conversation.frozen and (offer := table.sides[role].standing):
            written = next(each.written for each in conversation.entries if each.act and each.act.terms == offer.terms)
            offers[name] = {"terms": offer.terms, "written": written, "read": offer.read}
    return offers
