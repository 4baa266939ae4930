"""Where a role's model is, and what its server was found to take and to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from negotiation.config import ModelSettings
from negotiation.config.models import THINKING_TOKENS
from negotiation.core.protocols import Abilities
from negotiation.llm.client.cache import ReplyCache

Thoughts = Literal["none", "marked", "opened", "unknown"]


@dataclass(frozen=True)
class Dialect:
    """What one server takes and does. The defaults are OpenAI's protocol as it is written."""

    fields: frozenset[str] = frozenset({"seed", "top_p", "max_completion_tokens"})
    """The fields that it takes, of those that some servers refuse. `reasoning_effort` is sent as `none`."""
    top_logprobs: int = 20
    max_temperature: float | None = None
    reports_usage: bool = True
    thoughts: Thoughts = "none"
    """`marked`: the model thinks, and its thoughts can be told from its answer. `opened`: the chat template opens the
    thought, so all is thought until a mark closes it. `unknown`: it never finished an answer."""
    schema_skips_thought: bool = False
    """Whether under a schema it writes JSON at once, and never closes the thought that its template opened."""

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"fields": sorted(self.fields)}


HOSTED = Dialect(Dialect().fields | {"chat_template_kwargs"})
"""The dialect of the product's own engines, which leave thoughts out themselves."""


class Ledger(Protocol):
    async def admit(self) -> None:
        """Counts a call before it is made. Raises a UserError once the budget is used up."""

    async def charge(self, tokens: int, money: float) -> None: ...


@dataclass(frozen=True)
class Endpoint:
    """One role's model: its settings, its server's dialect, and the budget and cache that its calls go through.

    `section` names its settings, such as "models.judge". `engine` is the Serve handle of a model that the product
    hosts. `repeats_itself` says that its samples were all the same, and `serves` what its server says is behind the
    model's name.
    """

    section: str
    settings: ModelSettings
    abilities: Abilities = field(default_factory=Abilities)
    engine: Any = None
    api_key: str | None = field(default=None, repr=False)
    dialect: Dialect = field(default_factory=Dialect)
    repeats_itself: bool = False
    serves: Mapping[str, str] = field(default_factory=dict)
    ledger: Ledger | None = None
    cache: ReplyCache | None = None

    @property
    def thinks(self) -> bool:
        """Whether the model thinks before it answers, so that its first token is no answer."""
        return self.settings.thinks or self.dialect.thoughts in ("marked", "opened")

    @property
    def thoughts(self) -> Thoughts:
        """How thoughts show in its replies. One that is asked to think may do so, whatever it did when probed."""
        found = self.dialect.thoughts
        return "marked" if found == "none" and self.settings.base_url and self.settings.thinks else found

    @property
    def thinking_tokens(self) -> int:
        own = self.settings.reasoning_tokens
        return THINKING_TOKENS * self.thinks if own is None else own

    async def charge(self, read: int, written: int) -> None:
        if self.ledger:
            money = read * (self.settings.input_price or 0) + written * (self.settings.output_price or 0)
            await self.ledger.charge(read + written, money / 1e6)
