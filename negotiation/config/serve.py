"""Settings of the agent endpoint."""

from pydantic import Field, PositiveInt

from negotiation.config.models import KeyVariable
from negotiation.config.section import Section


class ServeSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    api_key_env: KeyVariable | None = None
    scenario: dict[str, float | str] = Field(default_factory=dict)
    details: bool = False
    max_requests: PositiveInt = 256
    max_bytes: PositiveInt = 262_144
    max_messages: PositiveInt = 200
