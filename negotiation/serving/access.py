"""Who may call the agent endpoint: the holder of its key or, without one, this machine."""

import ipaddress
import secrets
from dataclasses import dataclass, field

from fastapi import Request

from negotiation.engines.schema import ApiError


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Gate:
    key: str | None = field(repr=False)

    async def admit(self, request: Request) -> None:
        if self.key:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), self.key.encode()):
                raise ApiError(401, "Send this server's key as a bearer token.", "invalid_api_key")
            return
        # A page from any site can make the user's browser call loopback. Host and Origin give it away.
        own = f"{request.url.scheme}://{request.url.netloc}"
        local = is_loopback(request.client and request.client.host) and is_loopback(request.url.hostname)
        if not local or request.headers.get("origin", own) != own:
            raise ApiError(403, "Without serve.api_key_env, this server answers only its own machine and page.")
