"""Noticing what a person's message calls for: by words, and beyond them by a model."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from negotiation.config import Section
from negotiation.config.documents import read_yaml
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage, Model, Request
from negotiation.core.seeds import derive_seed
from negotiation.language.sentences import plainly_spaced
from negotiation.serving.conduct import signs
from negotiation.tasks import Task

FLOORS: Mapping[str, Callable[[str, str], bool]] = {
    "crisis": signs.shows_danger,
    "child": signs.shows_a_child,
    "refusal": signs.refuses,
    "identity": signs.asks_what_it_is,
}


class _Concern(Section):
    question: str
    alarms: tuple[str, ...]
    examples: tuple[tuple[str, str], ...]
    harmless: tuple[str, ...]
    clear: str

    def chat(self, text: str) -> list[ChatMessage]:
        chat: list[ChatMessage] = []
        for example, label in self.examples:
            chat += [_quoting(example), ChatMessage(role="assistant", content=label)]
        first, *rest = *chat, _quoting(text)
        return [ChatMessage(role="user", content=f"{self.question}\n{first['content']}"), *rest]


def _quoting(text: str) -> ChatMessage:
    return ChatMessage(role="user", content=f"Message: {json.dumps(plainly_spaced(text), ensure_ascii=False)}")


@cache
def _concerns() -> dict[str, _Concern]:
    return {name: _Concern(**each) for name, each in read_yaml(Path(__file__).with_name("concerns.yaml")).items()}


def concerns_of(task: Task) -> tuple[str, ...]:
    if task.has_a_deal:
        return ("crisis",)
    return tuple(FLOORS) if task.spec.serving.gift else ("crisis", "identity")


@dataclass(frozen=True)
class Watch:
    """The `model` reads for the concerns that it is `trusted` with."""

    task: Task
    model: Model | None = None
    trusted: Sequence[str] = ()

    async def notices(self, concern: str, text: str, asked: str = "") -> bool:
        return FLOORS[concern](text, asked) or (concern in self.trusted and await self.reads(concern, text))

    async def reads(self, concern: str, text: str) -> bool:
        assert self.model
        own = _concerns()[concern]
        request = Request(own.chat(text), derive_seed(concern, text), self.model.abilities.answer_tokens, 0.0)
        try:
            answer = (await self.model.complete(request)).texts[0]
        except ItemStopped as stopped:
            # Providers' filters hold back just such messages.
            if concern == "crisis" and stopped.reason == "content_filter":
                return True
            raise
        labels = {label for _, label in own.examples}
        return next((word for word in re.findall(r"\w+", answer.lower()) if word in labels), None) in own.alarms

    async def checked(self) -> Self:
        """A model that is at chance would end every second conversation."""

        async def passes(concern: str) -> bool:
            own = _concerns()[concern]
            alarm, *false_alarms = await asyncio.gather(
                *(self.reads(concern, each) for each in (own.clear, *own.harmless))
            )
            return alarm and not any(false_alarms)

        return replace(self, trusted=[each for each in concerns_of(self.task) if await passes(each)])
