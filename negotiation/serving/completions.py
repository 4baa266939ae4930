"""Agents behind OpenAI's chat completions route, to which a caller sends the whole conversation each time."""

import asyncio
import json
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

from fastapi import Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, model_validator

from negotiation.core.dialogue import Act, Dialogue, Message, Scenario
from negotiation.core.recent import Recent
from negotiation.core.seeds import digest
from negotiation.llm.client.chat import Meter
from negotiation.llm.engines.schema import ApiError, WireMessage, require_model
from negotiation.serving.conduct.history import Memory
from negotiation.serving.conduct.notices import Answer, Notices, without_asides
from negotiation.serving.conduct.signs import shows_danger
from negotiation.serving.kept.record import CaseKey
from negotiation.serving.service import Turns
from negotiation.serving.wire import Naming, WireAct, act_on_the_wire, deal_on_the_wire, details_of, read_body

# Each with the values that ask for nothing. So does `tools` alone, which chat programs send with every call.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "response_format": ({"type": "text"},),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
}
_FLAGGED = "A conversation that is not kept was flagged: someone may be in danger."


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


class Completions:
    def __init__(self, turns: Turns) -> None:
        self.turns, self.service = turns, turns.service
        self._passed = {name: Recent[tuple[Dialogue, Dialogue]]() for name in self.service.agents}

    async def complete(self, request: Request) -> Response:
        with self.turns.admitted():
            chat = await read_body(_Chat, request, self.service.settings.max_bytes)
            try:
                return await self._answered(chat, request.headers.get("idempotency-key"))
            except ApiError as refusal:
                if chat.messages and chat.messages[-1].role == "user" and shows_danger(chat.messages[-1].text):
                    self._add_help(refusal, chat)
                raise

    async def _answered(self, chat: _Chat, key: str | None) -> Response:
        service = self.service
        self._require_allowed(chat)
        chosen = chat.chosen(service.scene)
        notices, scripted = service.notices(chosen.scenario), len(service.scene.opening(chosen.scenario))
        turns = said = _said(chat, notices)
        no_turns = sum(each.opening for each in chat.messages if each.role in ("user", "assistant"))
        question = None
        if notices.task.has_a_deal:
            start = [*map(notices.unintroduced, said[:scripted])]
            first = max(no_turns, service.scene.opening_in(chosen.scenario, start))
            turns, question = without_asides(said[first:], notices)
            turns = said[:first] + turns
        is_a_planner = chat.model in service.planners
        answer, meter = await self.turns.take(
            chat.model,
            service.dialogue(chosen.scenario, turns, no_turns),
            chat.seed,
            question=question,
            introduced=any(each.speaker == notices.task.agent and notices.is_in("ai", each.text) for each in said),
            memory=Memory(self.turns.store, self._passed[chat.model], chosen.secret, is_a_planner, scripted),
        )
        in_danger, has_a_case = answer.standing.flag == "crisis", chosen.source == "case" and notices.task.has_a_deal
        if has_a_case and not await self._has_the_case(said, answer, notices, key):
            refusal = ApiError(409, notices.say("case_closed"), "case_closed", "case")
            if in_danger:
                self._add_help(refusal, chat)
            raise refusal
        if in_danger:
            service.tell(_FLAGGED)
        return _respond(chat, answer, meter, chosen.source == "sample")

    def _add_help(self, refusal: ApiError, chat: _Chat) -> None:
        """Puts the help lines before a refusal, once, and tells the operator."""
        service, scenario = self.service, Scenario("", "", {})
        with suppress(ApiError):
            scenario = chat.chosen(service.scene).scenario
        help_lines, error = service.notices(scenario).say("help"), refusal.body["error"]
        if help_lines not in str(error["message"]):
            error["message"] = f"{help_lines} {error['message']}"
            service.tell(_FLAGGED)

    async def _has_the_case(self, said: Sequence[Message], answer: Answer, notices: Notices, key: str | None) -> bool:
        """Whether no other conversation has closed the case. A deal in this one closes it."""
        task, claim = notices.task, None
        case, own = CaseKey(task.spec.name, task.agent, notices.scenario.id), None
        if terms := answer.standing.terms:
            # The history up to the deal names the conversation, since a caller may send it again with more.
            agreed = task.deal.sentence(Act("accept", terms), None, notices.scenario)
            earlier = [*takewhile(lambda each: not _is_the_agents_yes(each, task.agent, agreed), said)]
            history = digest([(each.text, each.act) for each in earlier if each.speaker != task.agent], terms)
            # Two suppliers may say just the same, so only its key shows that the closing request has come again.
            claim = history + digest(key or uuid.uuid4())
            own = claim if len(earlier) == len(said) else history
        winner = await asyncio.to_thread(self.turns.store.closed_by, case, claim)
        return winner is None or bool(own and winner.startswith(own)) or self.service.settings.many_deals

    def _require_allowed(self, chat: _Chat) -> None:
        service, settings = self.service, self.service.settings
        require_model(chat.model, list(service.agents))
        for name, idle in _UNSUPPORTED.items():
            if (chat.model_extra or {}).get(name) not in (None, *idle):
                raise ApiError(400, f"{name}: an agent answers only in words.", "unsupported_parameter", name)
        if settings.approval:
            raise ApiError(400, "Deals on this server need approval, so it must keep them. Use /v1/conversations.")
        if chat.details and not settings.details:
            raise ApiError(
                403, "This server does not give details. Its operator can set serve.details.", param="details"
            )
        if len(chat.messages) > (most := service.max_messages):
            raise ApiError(413, f"A conversation can have {most} messages at most.", "request_too_large", "messages")
        if not (task := service.scene.task).has_a_deal and any(each.act for each in chat.messages):
            raise ApiError(400, f"The task {task.spec.name} has no deal, so a message has no act.", param="messages")


def _said(chat: _Chat, notices: Notices) -> list[Message]:
    task, said = notices.task, []
    speakers = {"user": task.counterpart, "assistant": task.agent}
    for each in (each for each in chat.messages if each.role in speakers):
        text, strategy = each.text, each.strategy if each.strategy in task.strategies else None
        if not text and each.role == "assistant" and each.act and each.act.asks:
            # A question is known by its words.
            text = notices.say("ask_leave" if each.act.asks == "leave" else "how_to_confirm")
        said.append(Message(speakers[each.role], text, strategy, each.act.act if each.act else None))
    return said


def _is_the_agents_yes(message: Message, agent: str, sentence: str) -> bool:
    return message.speaker == agent and (message.act.kind == "accept" if message.act else sentence in message.text)


def _respond(chat: _Chat, answer: Answer, meter: Meter, is_the_sample: bool) -> Response:
    move, reading = answer.move, answer.reading if chat.messages and not chat.messages[-1].act else None
    act = {"act": act_on_the_wire(move.act, answer.asks)} if move.act else {}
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
