"""Who may call the agent endpoint: the holder of its key or, without one, this machine. The operator has another."""

import ipaddress
import secrets
from dataclasses import dataclass, field

from fastapi import Request

from negotiation.llm.engines.schema import ApiError


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Gate:
    key: str | None = field(repr=False)
    operator_key: str | None = field(repr=False)

    async def admit(self, request: Request) -> None:
        if self.key:
            return _require(request, self.key, "this server's key")
        # A page from any site can make the user's browser call loopback. Host and Origin give it away.
        own = f"{request.url.scheme}://{request.url.netloc}"
        local = is_loopback(request.client and request.client.host) and is_loopback(request.url.hostname)
        if not local or request.headers.get("origin", own) != own:
            raise ApiError(403, "Without serve.api_key_env, this server answers only its own machine and page.")

    async def admit_operator(self, request: Request) -> None:
        if not self.operator_key:
            raise ApiError(403, "This server has no operator. Start it with serve.operator_key_env.")
        _require(request, self.operator_key, "the operator's key")


def _require(request: Request, key: str, name: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), key.encode()):
        raise ApiError(401, f"Send {name} as a bearer token.", "invalid_api_key")
