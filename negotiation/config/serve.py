"""Settings of the agent endpoint."""

import re

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from negotiation.config.models import KeyVariable
from negotiation.config.section import Section


class ServeSettings(Section):
    """The agent endpoint."""

    host: str = "127.0.0.1"
    """The address that the endpoint listens on. Any but loopback needs a key."""
    port: int = Field(8000, ge=1, le=65535)
    """The port that the endpoint listens on."""
    api_key_env: KeyVariable | None = None
    """The variable that holds the key that callers must send."""
    operator_key_env: KeyVariable | None = None
    """The variable that holds the operator's key. Without one, `negotiate serve` keeps a random key in `operator.key`
    in the run folder."""
    scenario: dict[str, float | str] | str = Field(default_factory=dict)
    """The scenario for a request that names none: all of the agent's facts, the id of a case, or `sample`. No request
    can add to it."""
    database: str | None = None
    """Where conversations are kept: `postgresql://USER@HOST/NAME`, with any password in `PGPASSWORD`, or
    `sqlite:///PATH`. By default `conversations.sqlite` in the run folder."""
    keep_days: PositiveFloat | None = None
    """A conversation is deleted so many days after its last message. By default it stays."""
    approval: bool = False
    """A deal is `pending` until the operator approves it."""
    many_deals: bool = False
    """A case may be agreed any number of times, as for goods in stock. By default its first deal closes it."""
    help_text: str | None = Field(None, min_length=1)
    """The answer to a message about suicide, self-harm or abuse. The default names emergency numbers and help lines."""
    replicas: PositiveInt = 1
    """Copies of the endpoint. More than one needs PostgreSQL."""
    timeout: PositiveFloat = 300
    """Seconds for a turn, with all its model calls. A longer one gets a 504."""
    details: bool = False
    """Let callers ask for strategy, drafts and critiques, which may reveal the limit. `negotiate chat` prints them."""
    max_requests: PositiveInt = 256
    """Requests being answered or waiting, in each replica. One more gets a 429."""
    max_bytes: PositiveInt = 262_144
    """The most bytes in a request. A larger one gets a 413."""
    max_messages: PositiveInt | None = None
    """The most messages in a conversation. One more gets a 413. By default 200, or twice what the task's turns need
    if that is more."""

    @field_validator("database")
    @classmethod
    def _holds_no_password(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"postgres(?:ql)?(?:\+psycopg)?://\S*|sqlite:///[^:].*", url):
            raise ValueError("give postgresql://USER@HOST/NAME, or sqlite:///PATH")
        # Settings are printed and stored.
        if url and url.startswith("postgres") and re.search(r"://[^/]*:.*@|password=", url):
            raise ValueError("leave the password out of the address, and put it in the variable PGPASSWORD")
        return url
