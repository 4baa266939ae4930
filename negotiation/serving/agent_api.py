"""The agent endpoint: its routes, its pages and its errors. docs/serving.md describes them."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any, Self, get_args

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import to_json
from ray import serve
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from negotiation.core.dialogue import Act
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.seeds import digest
from negotiation.llm.engines.schema import ApiError, require_model
from negotiation.runtime.applications import LIFECYCLE, end_with
from negotiation.runtime.ray_private import keep_replica_on_loopback
from negotiation.serving.completions import Completions
from negotiation.serving.desk import Change, Desk, Sent, changed_unseen
from negotiation.serving.kept import steps
from negotiation.serving.kept.record import Conversation, Group
from negotiation.serving.kept.store import cause_of
from negotiation.serving.service import Service, Turns, is_loopback
from negotiation.serving.wire import Naming, WireAct, for_the_caller, for_the_operator, read_body, summary

_PAGES = {"/": "chat.html", "/operator": "operator.html"}
_PAGES |= {f"/{name}": name for name in ("page.css", "page.js", "chat.js", "operator.js")}
_KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_SECONDS_BETWEEN_PURGES, _SECONDS_TO_DRAIN = 600, 30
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


def create_app(service: Service) -> FastAPI:
    desk = Desk(turns := Turns(service))
    purge = partial(turns.store.purge, service.scene.task.spec.name, service.settings.keep_days)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with service.connected() as turns.models:
            # Neither a planner's loading nor a reader's check should keep the first caller waiting.
            for name, make in service.agents.items():
                make(turns.models[name])
                with suppress(UserError, ItemStopped):
                    await service.watch(name, turns.models[name])
            await asyncio.to_thread(purge)
            await desk.revise_all()
            purging = asyncio.create_task(keep_purging())
            yield
            purging.cancel()
            turns.store.close()

    async def keep_purging() -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_PURGES)
            try:
                await asyncio.to_thread(purge)
            except SQLAlchemyError as error:
                service.tell(f"Old conversations could not be deleted: {cause_of(error)}")

    async def admit(request: Request) -> None:
        if service.key:
            return _require(request, service.key, "this server's key")
        # A page from any site can make the user's browser call loopback. Host and Origin give it away.
        own = f"{request.url.scheme}://{request.url.netloc}"
        local = is_loopback(request.client and request.client.host) and is_loopback(request.url.hostname)
        if not local or request.headers.get("origin", own) != own:
            raise ApiError(403, "Without serve.api_key_env, this server answers only its own machine and page.")

    async def admit_operator(request: Request) -> None:
        if not service.operator_key:
            raise ApiError(403, "This server has no operator. Start it with serve.operator_key_env.")
        _require(request, service.operator_key, "the operator's key")

    async def require_a_database() -> None:
        if service.database is None:
            raise ApiError(501, "This server keeps no conversations. Its operator can set serve.database.")

    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    guarded, kept = [Depends(admit)], Depends(require_a_database)
    app.add_api_route("/v1/chat/completions", Completions(turns).complete, methods=["POST"], dependencies=guarded)
    app.include_router(_caller_routes(desk), dependencies=[*guarded, kept])
    app.include_router(_operator_routes(desk), dependencies=[Depends(admit_operator), kept])

    @app.get("/v1/models", dependencies=guarded)
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [await model(name) for name in service.agents]}

    @app.get("/v1/models/{name:path}", dependencies=guarded)
    async def model(name: str) -> dict[str, Any]:
        require_model(name, list(service.agents))
        return {"id": name, "object": "model", "created": 0, "owned_by": "negotiation"}

    @app.get("/metrics", dependencies=guarded)
    async def metrics() -> Response:
        return Response(generate_latest(turns.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    for path, name in _PAGES.items():
        app.add_api_route(path, _static(name))

    @app.exception_handler(ApiError)
    @app.exception_handler(HTTPException)
    @app.exception_handler(SQLAlchemyError)
    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, SQLAlchemyError):
            service.tell(f"The database failed: {cause_of(error)}")
            error = ApiError(503, "The conversation could not be read or saved. Send it again.", "database_error")
        refusal = ApiError(error.status_code, error.detail) if isinstance(error, HTTPException) else error
        assert isinstance(refusal, ApiError)
        turns.refusals.labels(refusal.status).inc()
        # OpenAI's clients would otherwise send a 409 again.
        headers = {429: {"Retry-After": "1"}, 409: {"X-Should-Retry": "false"}}.get(refusal.status)
        return JSONResponse(refusal.body, refusal.status, headers)

    return app


def _static(name: str) -> Callable[[], Response]:
    content = (files(__package__) / "page" / name).read_bytes()
    return lambda: Response(content, media_type=_KINDS[PurePath(name).suffix], headers=_PAGE_HEADERS)


def _require(request: Request, key: str, name: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), key.encode()):
        raise ApiError(401, f"Send {name} as a bearer token.", "invalid_api_key")


class _Start(Naming, extra="forbid"):
    """The request that starts a kept conversation."""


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


def _caller_routes(desk: Desk) -> APIRouter:
    routes = APIRouter(prefix="/v1/conversations")
    service, settings = desk.service, desk.service.settings

    def shown(conversation: Conversation) -> Response:
        # It is plain data already. FastAPI would walk through all of it again, which takes longer than the turn.
        return Response(to_json(for_the_caller(conversation, settings.details)), media_type="application/json")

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


def _operator_routes(desk: Desk) -> APIRouter:
    routes = APIRouter(prefix="/v1/operator/conversations")
    service = desk.service

    async def taken(name: str, change: Change, step: _Step, sent: Sent = None) -> Any:
        if not step.dry_run:
            return for_the_operator(await desk.operate(name, change, step.version, sent))
        before = await desk.get(name)
        after = await desk.tried(before, change, step.version)
        named = [each.act.terms for each in after.entries[len(before.entries) :] if each.act and each.act.terms]
        terms = after.standing.terms if after.standing.status == "agreed" else next(iter(named), None)
        beyond = steps.beyond_the_limit(after, desk.notices(after), terms) if terms else []
        return for_the_operator(after) | {"beyond_limit": beyond}

    @routes.get("")
    async def listed(limit: str = "50") -> Any:
        if not (limit.isascii() and limit.isdigit() and len(limit) < 6 and int(limit) <= _MOST_LISTED):
            raise ApiError(400, f"limit must be a whole number up to {_MOST_LISTED}.", param="limit")
        task, data, counts = service.scene.task.spec.name, list[object](), {}
        for group in get_args(Group):
            latest, counts[group] = await asyncio.to_thread(desk.store.latest, task, group, int(limit))
            data += map(summary, latest)
        return {"object": "list", "data": data, "counts": counts}

    @routes.get("/{name}")
    async def get(name: str) -> Any:
        return for_the_operator(await desk.get(name))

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

    async def take(name: str, request: Request) -> Any:
        change = _STEPS[request.scope["path"].rpartition("/")[2]]
        return await taken(name, change, await read_body(_Step, request, service.settings.max_bytes))

    for path in _STEPS:
        routes.add_api_route(f"/{{name}}/{path}", take, methods=["POST"], name=path)
    return routes


@serve.ingress()
class _Ingress:
    def __init__(self, service: Service, job: str | None) -> None:
        self._service = service
        end_with(job)
        keep_replica_on_loopback()

    async def __serve_build_asgi_app__(self) -> Any:
        return create_app(self._service)


def agent_application(service: Service, job: str | None) -> Any:
    """The endpoint as a Ray Serve application. Engines in the service's endpoints that are applications join it."""
    # Serve lets more through than the app takes, so that the overflow is refused in OpenAI's shape and never queued.
    options = LIFECYCLE | {
        "num_replicas": service.settings.replicas,
        "max_ongoing_requests": 2 * service.settings.max_requests + 64,
        "graceful_shutdown_timeout_s": _SECONDS_TO_DRAIN,
    }
    return serve.deployment(_Ingress, name="agents", **options).bind(service, job)
