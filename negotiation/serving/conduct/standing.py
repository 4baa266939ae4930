"""Where a served conversation stands."""

from dataclasses import dataclass
from typing import Literal

from negotiation.core.dialogue import Terms

Status = Literal["open", "pending", "agreed", "declined", "left", "expired", "pledged", "stopped"]


@dataclass(frozen=True)
class Standing:
    """`written` are the terms as people read them. `flag` says why a person should look at the conversation."""

    status: Status = "open"
    terms: Terms | None = None
    written: str = ""
    flag: Literal["crisis", "child"] | None = None
