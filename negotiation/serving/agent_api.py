"""The agent endpoint: its routes, its pages and its errors. docs/serving.md describes them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, Response
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from negotiation.core.errors import ItemStopped, UserError
from negotiation.llm.engines.schema import ApiError, require_model
from negotiation.serving.access import Gate
from negotiation.serving.completions import Completions
from negotiation.serving.conversation_routes import caller_routes, operator_routes
from negotiation.serving.desk import Desk
from negotiation.serving.kept.database import cause_of
from negotiation.serving.kept.store import Store
from negotiation.serving.revision import Revision
from negotiation.serving.service import Service
from negotiation.serving.turns import Turns

_PAGES = {"/": "chat.html", "/operator": "operator.html"}
_PAGES |= {f"/{name}": name for name in ("page.css", "page.js", "chat.js", "operator.js")}
_KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_SECONDS_BETWEEN_PURGES = 600


def create_app(service: Service) -> FastAPI:
    turns, store, gate = Turns(service), Store(service.database), Gate(service.key, service.operator_key)
    desk = Desk(turns, store, Revision(service))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with service.connected() as turns.models:
            # Neither a planner's loading nor a reader's check should keep the first caller waiting.
            for name, make in service.agents.items():
                make(turns.models[name])
                with suppress(UserError, ItemStopped):
                    await service.watch(name, turns.models[name])
            await asyncio.to_thread(store.purge, service.scene.task.spec.name, service.settings.keep_days)
            await desk.revise_all()
            purging = asyncio.create_task(_keep_purging(store, service))
            yield
            purging.cancel()
            store.close()

    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    guarded = [Depends(gate.admit)]
    app.add_api_route(
        "/v1/chat/completions", Completions(turns, store).complete, methods=["POST"], dependencies=guarded
    )
    app.include_router(caller_routes(desk), dependencies=guarded)
    app.include_router(operator_routes(desk), dependencies=[Depends(gate.admit_operator)])

    @app.get("/v1/models", dependencies=guarded)
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [await model(name) for name in service.agents]}

    @app.get("/v1/models/{name:path}", dependencies=guarded)
    async def model(name: str) -> dict[str, Any]:
        require_model(name, list(service.agents))
        return {"id": name, "object": "model", "created": 0, "owned_by": "negotiation"}

    @app.get("/metrics", dependencies=guarded)
    async def metrics() -> Response:
        return turns.gauges.exposition()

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
        turns.gauges.refusals.labels(refusal.status).inc()
        # OpenAI's clients would otherwise send a 409 again.
        headers = {429: {"Retry-After": "1"}, 409: {"X-Should-Retry": "false"}}.get(refusal.status)
        return JSONResponse(refusal.body, refusal.status, headers)

    return app


async def _keep_purging(store: Store, service: Service) -> None:
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_PURGES)
        try:
            await asyncio.to_thread(store.purge, service.scene.task.spec.name, service.settings.keep_days)
        except SQLAlchemyError as error:
            service.tell(f"Old conversations could not be deleted: {cause_of(error)}")


def _static(name: str) -> Callable[[], Response]:
    content = (files(__package__) / "page" / name).read_bytes()
    return lambda: Response(content, media_type=_KINDS[PurePath(name).suffix], headers=_PAGE_HEADERS)
