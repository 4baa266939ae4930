"""Counting calls and tokens by role."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from negotiation.core.protocols import Abilities, Model, Models, Request, Response
from negotiation.llm.client.chat import Filtered


class Meter:
    """Use `models` in place of the originals; `usage` then holds what they cost."""

    def __init__(self, models: Models) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.models: Models = {role: _Metered(model, self._counts[role]) for role, model in models.items()}

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        return {role: dict(counts) for role, counts in self._counts.items() if counts}


@dataclass(frozen=True)
class _Metered:
    model: Model
    counts: Counter[str]

    @property
    def abilities(self) -> Abilities:
        return self.model.abilities

    async def complete(self, request: Request) -> Response:
        try:
            return self._counted(await self.model.complete(request))
        except Filtered as filtered:
            self._counted(filtered.response)
            raise

    def _counted(self, response: Response) -> Response:
        self.counts.update(
            calls=response.calls, prompt_tokens=response.prompt_tokens, completion_tokens=response.completion_tokens
        )
        self.counts.update({"cached": response.cached} if response.cached else {})
        return response
