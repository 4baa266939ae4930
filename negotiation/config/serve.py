"""Settings of the agent endpoint."""

from pydantic import Field, PositiveInt

from negotiation.config.models import KeyVariable
from negotiation.config.section import Section


class ServeSettings(Section):
    """The agent endpoint."""

    host: str = "127.0.0.1"
    """Any but loopback needs a key."""
    port: int = Field(8000, ge=1, le=65535)
    """Its port."""
    api_key_env: KeyVariable | None = None
    """The variable that holds the key that callers must send."""
    scenario: dict[str, float | str] = Field(default_factory=dict)
    """Facts, such as the private limit, that no request can change."""
    details: bool = False
    """Let callers ask for strategy, drafts and critiques, which may reveal the limit. `negotiate chat` prints them."""
    max_requests: PositiveInt = 256
    """Requests being answered or waiting. One more gets a 429."""
    max_bytes: PositiveInt = 262_144
    """In a request. More gets a 413."""
    max_messages: PositiveInt = 200
    """In a request. More gets a 413."""
