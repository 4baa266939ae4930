"""The baselines that both plan and write with one encoder-decoder: what they read, and how they take a turn."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from negotiation.agents.guidance import as_words, planner_input
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage, Model, Move, Request
from negotiation.core.seeds import derive_seed
from negotiation.language.utterances import without_reasoning
from negotiation.tasks import Task

LOOKAHEAD = 3
_INFERENCE_TOKENS = 24


@dataclass(frozen=True)
class Context:
    """What a baseline reads of a dialogue.

    `history` is the planner's input. `utterances`, `labels` and `acts` have an item for each turn, the oldest first.
    `inferences` are the commonsense about the `situation` and about the other side's `last_post`."""

    labels: tuple[tuple[str, ...], ...]
    acts: tuple[str, ...]
    history: str = ""
    utterances: tuple[str, ...] = ()
    situation: str = ""
    last_post: str = ""
    inferences: tuple[str, str] = ("", "")

    @classmethod
    def of(cls, task: Task, dialogue: Dialogue) -> Self:
        """The context in play, where the other side's labels are unknown, and a turn's act is only who speaks."""
        turns = task.view(replace(dialogue, messages=task.as_turns(dialogue.messages)), task.agent).messages
        facts = task.view(dialogue, None).scenario.facts
        theirs = [each.text for each in turns if each.speaker != task.agent]
        return cls(
            labels=tuple(tuple(name for name in each.strategies if name in task.strategies) for each in turns),
            acts=tuple("me" if each.speaker == task.agent else "them" for each in turns),
            history=planner_input(turns, task),
            utterances=tuple(as_words(each.text) for each in turns),
            situation=as_words(" ".join(each for each in facts.values() if isinstance(each, str))),
            last_post=as_words("".join(theirs[-1:])),
        )

    @property
    def to_infer_from(self) -> tuple[str, str]:
        return self.situation, self.last_post

    def with_inferences(self, known: Mapping[str, str]) -> Self:
        return replace(self, inferences=(known.get(self.situation, ""), known.get(self.last_post, "")))


@dataclass(frozen=True)
class Example:
    """A turn to learn from. `plan` has its strategy and the next ones, and `feedback` is the first after them."""

    context: Context
    strategies: tuple[str, ...]
    plan: tuple[str, ...] = ()
    reply: str = ""
    feedback: float | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Reply:
    """A baseline's message, with its strategies and the probability of each."""

    text: str
    strategies: tuple[str, ...]
    probabilities: Mapping[str, float]


class Responds(Protocol):
    """A baseline's network, as an agent calls it."""

    async def respond(self, context: Context) -> Reply: ...


def examples_in(task: Task, dialogue: Dialogue) -> list[Example]:
    turns, problem = task.as_turns(dialogue.messages), dialogue.scenario.facts.get("problem")
    own = [place for place, each in enumerate(turns) if each.speaker == task.agent and each.strategy in task.strategies]
    examples = []
    for number, place in enumerate(own):
        turn, ahead = turns[place], own[number : number + LOOKAHEAD]
        later = (each.marks.feedback for each in turns[ahead[-1] :] if each.marks and each.marks.feedback)
        examples.append(
            Example(
                Context.of(task, replace(dialogue, messages=turns[:place])),
                tuple(name for name in turn.strategies if name in task.strategies),
                tuple(str(turns[each].strategy) for each in ahead),
                as_words(turn.text),
                next(later, None),
                str(problem) if problem else None,
            )
        )
    return examples


def examples_of_labels(messages: Sequence[Message]) -> list[Example]:
    """For a corpus with no text and no speakers: every turn, from the labels and acts of all before it."""
    labels, acts = (
        tuple(each.strategies for each in messages),
        tuple(str(each.marks and each.marks.act) for each in messages),
    )
    return [Example(Context(labels[:place], acts[:place]), own) for place, own in enumerate(labels)]


async def inference_on(text: str, task: Task, model: Model) -> str:
    if not text:
        return ""
    chat = [ChatMessage(role="user", content=task.prompt("commonsense", text=text))]
    response = await model.complete(Request(chat, derive_seed(text), _INFERENCE_TOKENS, temperature=0.0))
    return as_words(without_reasoning(response.answers[0]))


@dataclass(frozen=True)
class Responding:
    """A baseline as an agent. Its `model`, if it has one, is only asked for commonsense."""

    task: Task
    model: Model | None
    responder: Responds

    async def reply(self, dialogue: Dialogue) -> Reply:
        context = Context.of(self.task, dialogue)
        if model := self.model:
            texts = context.to_infer_from
            found = await asyncio.gather(*(inference_on(each, self.task, model) for each in texts))
            context = context.with_inferences(dict(zip(texts, found, strict=True)))
        return await self.responder.respond(context)

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        if not (reply := await self.reply(dialogue)).text:
            raise ItemStopped("agent_silent")
        return Move(reply.text, reply.strategies[0], plan=reply.strategies)
