"""Critics, who vote on a draft and say how to mend it, and the moderator, who merges what they say."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from negotiation.agents.judges.choice import Chooser
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import ChatMessage, Critique, Model, Request
from negotiation.core.seeds import derive_seed
from negotiation.language.answers import OF_A_DRAFT
from negotiation.language.utterances import without_reasoning

CRITICS_VERSION = 2


def emphases(aspects: Sequence[str], critics: int) -> list[str]:
    """What each critic weighs: all the aspects, in its own order. With one each, no fault would win a majority."""
    firsts = (index % len(aspects) for index in range(critics))
    return [" ".join((*aspects[first:], *aspects[:first])) for first in firsts]


def rejected(critiques: Sequence[Critique]) -> bool:
    """Whether a strict majority of all the critics said no. A vote that could not be read is not a no."""
    return 2 * sum(critique.approves is False for critique in critiques) > len(critiques)


@dataclass(frozen=True)
class Panel:
    """Critics with their moderator, which one critic does not need. `drafted` is a dialogue that ends in the draft."""

    critic: Chooser
    moderator: Model | None
    size: int
    max_tokens: int
    examples: bool = True

    def _question(self, drafted: Dialogue, emphasis: str) -> list[ChatMessage]:
        task = self.critic.task
        if self.examples and task.has_the_usual("critic"):
            return task.after_examples(
                replace(OF_A_DRAFT, introduction=f"{OF_A_DRAFT.introduction} {emphasis}"), drafted
            )
        return task.observing(drafted, task.prompt("critic", emphasis=emphasis))

    async def vote(self, drafted: Dialogue, seed: int) -> tuple[Critique, ...]:
        task = self.critic.task

        async def one(index: int, emphasis: str) -> Critique:
            choice = await self.critic.yes_or_no(self._question(drafted, emphasis), derive_seed(seed, "critic", index))
            if choice is None:
                return Critique(emphasis, None, None)
            return Critique(emphasis, choice.probabilities[0] >= 0.5, choice.probabilities[0])

        each = emphases([task.fill(aspect, drafted.scenario, None) for aspect in task.spec.critics], self.size)
        return tuple(await asyncio.gather(*(one(index, emphasis) for index, emphasis in enumerate(each))))

    async def advise(
        self, drafted: Dialogue, critiques: Sequence[Critique], seed: int
    ) -> tuple[tuple[Critique, ...], str | None]:
        """The critiques with a suggestion from each critic who said no, and the advice that they add up to."""
        task = self.critic.task

        async def explained(index: int, critique: Critique) -> Critique:
            if critique.approves is not False:
                return critique
            request = task.prompt("suggestion", emphasis=critique.emphasis)
            suggestion = await self._ask(self.critic.model, drafted, request, derive_seed(seed, "suggestion", index))
            return replace(critique, suggestion=suggestion)

        advised = tuple(await asyncio.gather(*(explained(index, critique) for index, critique in enumerate(critiques))))
        suggestions = [critique.suggestion for critique in advised if critique.suggestion]
        if self.moderator is None or not suggestions:
            return advised, " ".join(suggestions) or None
        request = task.prompt("moderator", suggestions=suggestions)
        return advised, await self._ask(self.moderator, drafted, request, derive_seed(seed, "moderator"))

    async def _ask(self, model: Model, drafted: Dialogue, request: str, seed: int) -> str | None:
        chat = self.critic.task.observing(drafted, request)
        response = await model.complete(Request(chat, seed, self.max_tokens, temperature=0.0))
        return " ".join(without_reasoning(response.answers[0]).split()) or None
