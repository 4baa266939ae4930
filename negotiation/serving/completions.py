"""Agents behind OpenAI's chat completions route, to which a caller sends the whole conversation each time."""

import json
import re
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, model_validator

from negotiation.client.meter import Meter
from negotiation.core.dialogue import Message, Scenario
from negotiation.engines.schema import ApiError, WireMessage, require_model
from negotiation.serving.kept.store import Store
from negotiation.serving.memory import Memory
from negotiation.serving.service import Answer
from negotiation.serving.turns import Turns
from negotiation.serving.wire import Naming, WireAct, act_on_the_wire, deal_on_the_wire, details_of, read_body

# Each with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "response_format": ({"type": "text"},),
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "functions": ([],),
    "function_call": ("none", "auto"),
}


class _Said(WireMessage):
    strategy: str | None = None
    act: WireAct | None = None
    opening: bool = False

    @model_validator(mode="before")
    @classmethod
    def _an_act_needs_no_words(cls, fields: Any) -> Any:
        is_bare_act = isinstance(fields, dict) and fields.get("act") and fields.get("content") is None
        return fields | {"content": ""} if is_bare_act else fields


class _StreamOptions(BaseModel):
    include_usage: bool = False


class _Chat(Naming, extra="allow"):
    """Sampling fields are ignored: how its models sample is part of the agent."""

    messages: list[_Said]
    n: Literal[1] | None = None
    seed: int | None = None
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    details: bool = False


@dataclass(frozen=True)
class Completions:
    turns: Turns
    store: Store

    async def complete(self, request: Request) -> Response:
        service = self.turns.service
        with self.turns.admitted():
            chat = await read_body(_Chat, request, service.settings.max_bytes)
            self._require_allowed(chat)
            chosen = chat.chosen(service.scene)
            said, notices = self._said(chat, chosen.scenario), service.notices(chosen.scenario)
            no_turns = sum(each.opening for each in chat.messages if each.role in ("user", "assistant"))
            scripted = len(service.scene.opening(chosen.scenario))
            answer, meter = await self.turns.take(
                chat.model,
                service.dialogue(chosen.scenario, said, no_turns),
                chat.seed,
                introduced=any(each.speaker == notices.task.agent and notices.is_in("ai", each.text) for each in said),
                memory=Memory(self.store, chosen.secret, chat.model in service.planners, scripted),
            )
        if answer.standing.flag == "crisis":
            service.tell("A conversation that is not kept was flagged: someone may be in danger.")
        return _respond(chat, answer, meter, chosen.source == "sample")

    def _require_allowed(self, chat: _Chat) -> None:
        service, settings = self.turns.service, self.turns.service.settings
        require_model(chat.model, list(service.agents))
        for name, idle in _UNSUPPORTED.items():
            if (chat.model_extra or {}).get(name) not in (None, *idle):
                raise ApiError(400, f"{name}: an agent does not support it.", "unsupported_parameter", name)
        if settings.approval:
            raise ApiError(400, "Deals on this server need approval, so it must keep them. Use /v1/conversations.")
        if chat.details and not settings.details:
            raise ApiError(
                403, "This server does not give details. Its operator can set serve.details.", param="details"
            )
        if len(chat.messages) > (most := settings.max_messages):
            raise ApiError(413, f"A conversation can have {most} messages at most.", "request_too_large", "messages")
        if not (task := service.scene.task).binding and any(each.act for each in chat.messages):
            raise ApiError(400, f"The task {task.spec.name} has no deal, so a message has no act.", param="messages")

    def _said(self, chat: _Chat, scenario: Scenario) -> list[Message]:
        task = self.turns.service.scene.task.seated(scenario)
        speakers = {"user": task.counterpart, "assistant": task.agent}
        return [
            Message(
                speakers[each.role],
                each.text,
                each.strategy if each.strategy in task.strategies else None,
                each.act.act if each.act else None,
            )
            for each in chat.messages
            if each.role in speakers
        ]


def _respond(chat: _Chat, answer: Answer, meter: Meter, is_the_sample: bool) -> Response:
    move, reading = answer.move, answer.reading if chat.messages and not chat.messages[-1].act else None
    act = {"act": act_on_the_wire(move.act)} if move.act else {}
    known = {"reading": reading and act_on_the_wire(reading), "flag": answer.standing.flag, "sample": is_the_sample}
    deal = {"deal": deal_on_the_wire(answer.standing)} | {name: each for name, each in known.items() if each}
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": chat.model}
    usage = {name: sum(used[name] for used in meter.usage.values()) for name in ("prompt_tokens", "completion_tokens")}
    usage["total_tokens"] = sum(usage.values())
    details = {"details": details_of(move)} if chat.details else {}
    if not chat.stream:
        choice = {"index": 0, "message": {"role": "assistant", "content": move.text, **act}, "finish_reason": "stop"}
        return JSONResponse(head | {"object": "chat.completion", "choices": [choice], "usage": usage} | deal | details)

    # Nothing is sent before the whole message has been checked.
    def chunks() -> Iterator[dict[str, Any]]:
        for delta in [{"role": "assistant"}, *({"content": word} for word in re.findall(r"\s*\S+", move.text))]:
            yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield {"choices": [{"index": 0, "delta": act, "finish_reason": "stop"}], **act, **deal, **details}
        if chat.stream_options and chat.stream_options.include_usage:
            yield {"choices": [], "usage": usage, **act, **deal}

    events = [*(json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks()), "[DONE]"]
    return Response("".join(f"data: {event}\n\n" for event in events), media_type="text/event-stream")
