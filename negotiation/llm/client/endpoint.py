"""Where a role's model is, and what it was found to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from negotiation.config import ModelSettings
from negotiation.config.models import THINKING_TOKENS
from negotiation.core.protocols import Abilities
from negotiation.llm.client.cache import ReplyCache
from negotiation.llm.client.dialect import Dialect, Thoughts


class Ledger(Protocol):
    async def admit(self) -> None:
        """Raises a UserError once the budget is used up."""

    async def charge(self, tokens: int, money: float) -> None: ...


@dataclass(frozen=True)
class Endpoint:
    """`section` names its settings, such as "models.judge". `engine` is the Serve handle of a model that the product
    hosts. `repeats_itself` says that its samples were all the same, and `serves` what its server says is behind
    the model's name."""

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
        """Then its first token is a thought, and no answer."""
        return self.settings.thinks or self.dialect.thoughts in ("marked", "opened")

    @property
    def thoughts(self) -> Thoughts:
        """A model on a server that is asked to think may do so, whatever it did when it was probed."""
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
