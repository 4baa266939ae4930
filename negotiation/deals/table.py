"""The referee of a dialogue whose counterpart sends acts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from negotiation.core.dialogue import Dialogue, Verdict


@dataclass(frozen=True)
class Table:
    """`deal_on` is the outcome's verdict on agreed terms."""

    deal_on: Callable[[Mapping[str, float]], Verdict]

    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict:
        act = dialogue.messages[-1].act
        if act and act.kind == "accept":
            return self.deal_on(act.terms)
        return Verdict("failure" if act else "open", "exact")
