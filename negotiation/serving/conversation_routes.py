"""The routes of kept conversations: the caller's, and the operator's."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Self, get_args

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator

from negotiation.conduct.notices import Notices
from negotiation.core.dialogue import Act
from negotiation.core.seeds import digest
from negotiation.engines.schema import ApiError
from negotiation.serving.desk import Desk, Sent
from negotiation.serving.kept import people, views
from negotiation.serving.kept.record import Conversation, Group
from negotiation.serving.wire import Naming, WireAct, read_body

_LONGEST_MESSAGE, _MOST_LISTED = 10_000, 5000
# Whoever knows the key that started a conversation gets that conversation.
_SHORTEST_KEY_TO_START = 16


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


class _OperatorSaying(_Saying):
    beyond_limit: bool = False


def _sent(request: Request, body: BaseModel) -> Sent:
    key = request.headers.get("idempotency-key")
    return (digest(key) + digest(key, "more"), digest(body.model_dump())) if key else None


def caller_routes(desk: Desk) -> APIRouter:
    routes = APIRouter(prefix="/v1/conversations", dependencies=[Depends(desk.require_a_database)])
    service, settings = desk.turns.service, desk.turns.service.settings
    shown = partial(views.for_the_caller, details=settings.details)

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

    async def changed(name: str, change: Callable[[Conversation, Notices], Conversation], sent: Sent = None) -> Any:
        async def step(conversation: Conversation, notices: Notices) -> Conversation:
            return change(conversation, notices)

        return views.for_the_operator(await desk.change(name, step, sent))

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
    async def delete(name: str) -> Any:
        return {"id": name, "deleted": await asyncio.to_thread(desk.store.delete, (await desk.get(name)).id)}

    @routes.post("/{name}/approve")
    async def approve(name: str) -> Any:
        return await changed(name, partial(people.decided, approves=True))

    @routes.post("/{name}/decline")
    async def decline(name: str) -> Any:
        return await changed(name, partial(people.decided, approves=False))

    @routes.post("/{name}/take-over")
    async def take_over(name: str) -> Any:
        return await changed(name, people.taken_over)

    @routes.post("/{name}/messages")
    async def say(name: str, request: Request) -> Any:
        body = await read_body(_OperatorSaying, request, service.settings.max_bytes)
        says = partial(people.operator_says, text=body.content or "", act=body.typed, beyond_limit=body.beyond_limit)
        return await changed(name, says, _sent(request, body))

    return routes
