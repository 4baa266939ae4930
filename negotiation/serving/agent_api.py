"""Agents behind OpenAI's chat completions routes. docs/serving.md describes them."""

import json
import logging
import re
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any, Literal

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.exceptions import HTTPException

from negotiation.client.meter import Meter
from negotiation.core.dialogue import Act, Dialogue, Fact, Message
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Models
from negotiation.core.stored_form import as_stored
from negotiation.engines import schema
from negotiation.engines.schema import ApiError, parsed, require_model
from negotiation.serving.access import Gate
from negotiation.serving.gauges import Gauges
from negotiation.serving.history import BadHistory
from negotiation.serving.service import Answer, Service

logger = logging.getLogger("ray.serve")

_PAGE = {
    "/": ("chat.html", "text/html"),
    "/chat.js": ("chat.js", "text/javascript"),
    "/chat.css": ("chat.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
}
_STOPS = {
    "context_length": (400, "context_length_exceeded", "The conversation is beyond the model's context length."),
    "content_filter": (400, "content_filter", "The model's content filter refused the conversation."),
}


class _Act(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["offer", "accept", "leave", "talk"]
    terms: dict[str, Any] | None = None


class _Said(schema.WireMessage):
    strategy: str | None = None
    act: _Act | None = None
    opening: bool = False

    @model_validator(mode="before")
    @classmethod
    def _an_act_needs_no_words(cls, fields: Any) -> Any:
        is_bare_act = isinstance(fields, dict) and fields.get("act") and fields.get("content") is None
        return fields | {"content": ""} if is_bare_act else fields


class _StreamOptions(BaseModel):
    include_usage: bool = False


class _Chat(BaseModel):
    """Sampling fields are ignored: how its models sample is part of the agent."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: str
    messages: list[_Said]
    n: Literal[1] | None = None
    seed: int | None = None
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    scenario: dict[str, Fact] = Field(default_factory=dict)
    details: bool = False


class _Agents:
    models: Mapping[str, Models]

    def __init__(self, service: Service) -> None:
        self._service, self.gauges = service, Gauges()
        self._under_way = 0

    async def complete(self, request: Request) -> Response:
        if self._under_way >= self._service.settings.max_requests:
            raise ApiError(429, "The server is full. Try again in a moment.", "rate_limit_exceeded")
        self._under_way += 1
        try:
            with self.gauges.under_way.track_inprogress():
                return await self._answer(parsed(_Chat, await self._body(request)))
        finally:
            self._under_way -= 1

    async def _body(self, request: Request) -> bytes:
        body, most = b"", self._service.settings.max_bytes
        async for chunk in request.stream():
            if len(body := body + chunk) > most:
                raise ApiError(413, f"A request can have {most:,} bytes at most.", "request_too_large")
        return body

    async def _answer(self, chat: _Chat) -> Response:
        service = self._service
        require_model(chat.model, list(service.agents))
        if chat.details and not service.settings.details:
            raise ApiError(
                403, "This server does not give details. Its operator can set serve.details.", param="details"
            )
        dialogue, meter = self._dialogue(chat), Meter(self.models[chat.model])
        try:
            with self.gauges.turn(chat.model, meter):
                seed = secrets.randbits(31) if chat.seed is None else chat.seed
                answer = await service.turn(chat.model, dialogue, seed, meter.models)
        except BadHistory as error:
            raise ApiError(400, str(error), param="messages") from error
        except ItemStopped as stopped:
            status, code, message = _STOPS.get(stopped.reason, (502, stopped.reason, "The agent found nothing to say."))
            raise ApiError(status, message, code) from stopped
        except Exception as error:
            # The cause may name the operator's servers, or quote a prompt.
            logger.error("The agent %s failed: %s", chat.model, error, exc_info=not isinstance(error, UserError))
            raise ApiError(503, "The agent could not answer. The server's log has the cause.") from error
        self.gauges.blocked.labels(chat.model).inc(len(answer.move.blocked))
        self.gauges.replaced.labels(chat.model).inc(answer.move.replaced)
        return _respond(chat, answer, meter)

    def _dialogue(self, chat: _Chat) -> Dialogue:
        scene, most = self._service.scene, self._service.settings.max_messages
        if len(chat.messages) > most:
            raise ApiError(413, f"A conversation can have {most} messages at most.", "request_too_large", "messages")
        if not scene.task.binding and any(each.act for each in chat.messages):
            raise ApiError(
                400, f"The task {scene.task.spec.name} has no deal, so a message has no act.", param="messages"
            )
        try:
            scenario = scene.scenario(chat.scenario)
        except UserError as error:
            raise ApiError(400, str(error), param="scenario") from error
        task = scene.task.seated(scenario)
        speakers = {"user": task.counterpart, "assistant": task.agent}
        said = [
            Message(
                speakers[each.role],
                each.text,
                each.strategy if each.strategy in task.strategies else None,
                Act(each.act.kind, each.act.terms or {}) if each.act else None,
            )
            for each in chat.messages
            if each.role in speakers
        ]
        return scene.dialogue(scenario, said, sum(each.opening for each in chat.messages if each.role in speakers))


def _on_the_wire(act: Act) -> dict[str, Any]:
    return {"kind": act.kind, "terms": act.terms}


def _respond(chat: _Chat, answer: Answer, meter: Meter) -> Response:
    move, table = answer.move, answer.table
    act = {"act": _on_the_wire(move.act)} if table and move.act else {}
    deal: dict[str, Any] = {"deal": {"status": table.status, "terms": table.terms}} if table else {}
    deal |= {"reading": _on_the_wire(answer.heard)} if answer.heard else {}
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": chat.model}
    usage = {name: sum(used[name] for used in meter.usage.values()) for name in ("prompt_tokens", "completion_tokens")}
    usage["total_tokens"] = sum(usage.values())
    details = (
        {"details": {name: part for name, part in as_stored(move).items() if name != "text"}} if chat.details else {}
    )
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


def create_app(service: Service) -> FastAPI:
    agents, scene = _Agents(service), service.scene

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with service.connected() as agents.models:
            # A planner takes seconds to load, which the first caller should not wait for.
            for name, make in service.agents.items():
                make(agents.models[name])
            yield

    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    guarded = [Depends(Gate(service.key).admit)]
    app.add_api_route("/v1/chat/completions", agents.complete, methods=["POST"], dependencies=guarded)

    @app.get("/v1/models", dependencies=guarded)
    async def models() -> dict[str, Any]:
        listed = [{"id": name, "object": "model", "created": 0, "owned_by": "negotiation"} for name in service.agents]
        return {"object": "list", "data": listed}

    @app.get("/scene", dependencies=guarded)
    async def public_scene() -> dict[str, Any]:
        try:
            scenario = scene.scenario({})
        except UserError as error:
            raise ApiError(400, f"The page needs a whole serve.scenario. {error}") from error
        return {
            "agents": list(service.agents),
            "role": scene.task.seated(scenario).agent,
            "your_role": scene.task.seated(scenario).counterpart,
            "setting": scene.setting(scenario),
            "facts": scene.task.view(Dialogue(scenario), None).scenario.facts,
            "opening": [{"speaker": line.speaker, "text": line.text} for line in scene.opening(scenario)],
            "details": service.settings.details,
        }

    @app.get("/metrics", dependencies=guarded)
    async def metrics() -> Response:
        return agents.gauges.exposition()

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    for path, (name, kind) in _PAGE.items():
        app.add_api_route(path, _static(name, kind))

    @app.exception_handler(ApiError)
    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: ApiError | HTTPException) -> Response:
        refusal = error if isinstance(error, ApiError) else ApiError(error.status_code, error.detail)
        agents.gauges.refusals.labels(refusal.status).inc()
        return JSONResponse(refusal.body, refusal.status, {"Retry-After": "1"} if refusal.status == 429 else None)

    return app


def _static(name: str, kind: str) -> Callable[[], Response]:
    content = (files(__package__) / "page" / name).read_bytes()
    return lambda: Response(content, media_type=kind, headers=_PAGE_HEADERS)
