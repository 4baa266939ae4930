"""How one server differs from the next."""

from dataclasses import dataclass
from typing import Any, Literal

Thoughts = Literal["none", "marked", "opened", "unknown"]


@dataclass(frozen=True)
class Dialect:
    """The defaults are OpenAI's protocol as it is written."""

    fields: frozenset[str] = frozenset({"seed", "top_p", "max_completion_tokens"})
    """Those that it takes, of the fields that some servers refuse. `reasoning_effort` is sent as `none`."""
    top_logprobs: int = 20
    max_temperature: float | None = None
    reports_usage: bool = True
    thoughts: Thoughts = "none"
    """`marked`: the model thinks, and its thoughts can be told from its answer. `opened`: the chat template opens the
    thought, so all is thought until a mark closes it. `unknown`: it never finished an answer."""
    schema_skips_thought: bool = False
    """Under a schema it writes JSON at once, and never closes the thought that its template opened."""

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"fields": sorted(self.fields)}


HOSTED = Dialect(Dialect().fields | {"chat_template_kwargs"})
"""The product's own engines, which leave thoughts out themselves."""
