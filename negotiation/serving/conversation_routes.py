"""The routes of kept conversations: the caller's, and the operator's."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Self, get_args

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

from negotiation.core.dialogue import Act
from negotiation.core.seeds import digest
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.desk import Change, Desk, Sent, changed_unseen
from negotiation.serving.kept import steps, views
from negotiation.serving.kept.record import Conversation, Group
from negotiation.serving.wire import Naming, WireAct, read_body

_LONGEST_MESSAGE, _MOST_LISTED = 10_000, 5000
# Whoever knows the key that started a conversation gets that conversation.
_SHORTEST_KEY_TO_START = 16
_NOT_OF_THE_MESSAGE: dict[str, Any] = {"version": True, "dry_run": True, "act": {"asks"}}
_STEPS: dict[str, Change] = {
    "approve": partial(steps.decided, approves=True),
    "decline": partial(steps.decided, approves=False),
    "take-over": steps.taken_over,
    "dealt-with": steps.dealt_with,
}


class _Start(Naming, extra="forbid"):
    pass


class _Saying(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    content: str | None = Field(None, max_length=_LONGEST_MESSAGE)
    act: WireAct | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.content or self.act):
            raise ValueError("give content, an act, or both")
        return self

    @property
    def typed(self) -> Act | None:
        return self.act.act if self.act else None


class _Step(BaseModel, extra="forbid"):
    """One of the operator's steps. `version` is that of the conversation as they saw it."""

    version: int | None = None
    dry_run: bool = False


class _OperatorSaying(_Saying, _Step):
    beyond_limit: bool = False


def _sent(request: Request, body: BaseModel) -> Sent:
    key = request.headers.get("idempotency-key")
    return (digest(key) + digest(key, "more"), digest(body.model_dump(exclude=_NOT_OF_THE_MESSAGE))) if key else None


def caller_routes(desk: Desk) -> APIRouter:
    routes = APIRouter(prefix="/v1/conversations", dependencies=[Depends(desk.require_a_database)])
    service, settings = desk.turns.service, desk.turns.service.settings

    def shown(conversation: Conversation) -> JSONResponse:
        # It is plain data already. FastAPI would walk through all of it again, which takes longer than the turn.
        return JSONResponse(views.for_the_caller(conversation, settings.details))

    @routes.post("")
    async def start(request: Request) -> Any:
        with desk.turns.admitted():
            body = await read_body(_Start, request, settings.max_bytes)
            if 0 < len(request.headers.get("idempotency-key", "")) < _SHORTEST_KEY_TO_START:
                raise ApiError(400, "The Idempotency-Key that starts a conversation must be hard to guess: use a UUID.")
            return shown(await desk.start(body.model, body.chosen(service.scene), _sent(request, body)))

    @routes.get("/{name}")
    async def get(name: str) -> Any:
        return shown(await desk.get(name))

    @routes.post("/{name}/messages")
    async def say(name: str, request: Request) -> Any:
        with desk.turns.admitted():
            body = await read_body(_Saying, request, settings.max_bytes)
            return shown(await desk.hear(name, body.content or "", body.typed, _sent(request, body)))

    return routes


def operator_routes(desk: Desk) -> APIRouter:
    routes = APIRouter(prefix="/v1/operator/conversations", dependencies=[Depends(desk.require_a_database)])
    service = desk.turns.service

    async def taken(name: str, change: Change, step: _Step, sent: Sent = None) -> Any:
        if not step.dry_run:
            return views.for_the_operator(await desk.operate(name, change, step.version, sent))
        before = await desk.get(name)
        after = await desk.tried(before, change, step.version)
        named = [each.act.terms for each in after.entries[len(before.entries) :] if each.act and each.act.terms]
        terms = after.standing.terms if after.standing.status == "agreed" else next(iter(named), None)
        beyond = steps.beyond_the_limit(after, desk.notices(after), terms) if terms else []
        return views.for_the_operator(after) | {"beyond_limit": beyond}

    @routes.get("")
    async def listed(limit: str = "50") -> Any:
        if not (limit.isascii() and limit.isdigit() and len(limit) < 6 and int(limit) <= _MOST_LISTED):
            raise ApiError(400, f"limit must be a whole number up to {_MOST_LISTED}.", param="limit")
        task, data, counts = service.scene.task.spec.name, list[object](), {}
        for group in get_args(Group):
            latest, counts[group] = await asyncio.to_thread(desk.store.latest, task, group, int(limit))
            data += map(views.summary, latest)
        return {"object": "list", "data": data, "counts": counts}

    @routes.get("/{name}")
    async def get(name: str) -> Any:
        return views.for_the_operator(await desk.get(name))

    @routes.delete("/{name}")
    async def delete(name: str, request: Request) -> Any:
        step, conversation = await read_body(_Step, request, service.settings.max_bytes), await desk.get(name)
        deleted = not step.dry_run and await asyncio.to_thread(desk.store.delete, conversation.id, step.version)
        if not deleted and step.version is not None and not step.dry_run:
            raise changed_unseen()
        return {"id": name, "deleted": deleted}

    @routes.post("/{name}/messages")
    async def say(name: str, request: Request) -> Any:
        body = await read_body(_OperatorSaying, request, service.settings.max_bytes)
        if body.typed == Act("accept") and body.version is None:
            raise ApiError(409, "Give the `terms` that you accept, or the `version` that you saw.", "version_needed")
        means_it = body.beyond_limit or body.dry_run
        says = partial(steps.operator_says, text=body.content or "", act=body.typed, beyond_limit=means_it)
        return await taken(name, says, body, _sent(request, body))

    def route_of(change: Change) -> Callable[[str, Request], Any]:
        async def step(name: str, request: Request) -> Any:
            return await taken(name, change, await read_body(_Step, request, service.settings.max_bytes))

        return step

    for path, change in _STEPS.items():
        routes.add_api_route(f"/{{name}}/{path}", route_of(change), methods=["POST"], name=path)
    return routes
