"""Guides, which plan a turn in prose. A guide thinks once, and the writer then drafts under what it found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from negotiation.agents.actor import Actor, Guidance
from negotiation.agents.reflexion import Refiner
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.episode import Episode
from negotiation.core.protocols import ChatMessage, Model, Move, Plan, Planner, Request
from negotiation.core.seeds import derive_seed
from negotiation.language.utterances import read_utterance, without_reasoning
from negotiation.tasks import Task
from negotiation.tasks.templates import with_request

_ANALYSIS_TOKENS = 160
_REPLY = re.compile(r"^\W*(?:message|reply|response)\W*:\W*?(?=[\w$\"\[])", re.I | re.M)
_PART = re.compile(r"^\W*(?:analysis|goal|strategy)\W*:", re.I | re.M)
_STRATEGY = re.compile(r"strategy\W*:\W*([\w-]+)", re.I)
# With the inference after them, these still fit in what the encoder reads.
_MESSAGES_BESIDE_AN_INFERENCE = 5


class Guide(Protocol):
    """A planner of one turn in prose."""

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance: ...


@dataclass(frozen=True)
class Guided:
    """An agent in prose: its guide thinks, and its writer drafts under that and the design's `instructions`."""

    guide: Guide | None
    writer: Actor
    refined: Refiner | None
    instructions: str

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task = self.writer.task
        found = await self.guide.guide(dialogue, seed) if self.guide else Guidance()
        if self.instructions:
            own = task.fill(self.instructions, dialogue.scenario, task.agent)
            found = replace(found, note=f"({own})\n\n{found.note}".strip())
        writer = replace(self.writer, guidance=found)
        move = await (self.refined(writer) if self.refined else writer).act(dialogue, seed)
        return replace(move, plan=found.plan, thoughts=found.thoughts)


@dataclass(frozen=True)
class Adviser:
    """A model that is asked about the dialogue on the agent's behalf, and so knows what the agent knows."""

    task: Task
    model: Model
    max_tokens: int

    def briefed(self, dialogue: Dialogue, question: str) -> list[ChatMessage]:
        briefing = self.task.prompt("adviser", **self.task.briefing(dialogue.scenario, self.task.agent))
        return with_request(self.task.observing(dialogue, briefing), question)

    async def ask(self, chat: Sequence[ChatMessage], seed: int, answers: int = 1) -> str:
        response = await self.model.complete(Request(chat, seed, answers * self.max_tokens, temperature=0.0))
        return without_reasoning(response.answers[0])


@dataclass(frozen=True)
class Analysing:
    """ProCoT: in one answer, the writer analyses the progress, sets a goal, picks a strategy and replies."""

    writer: Actor

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        task, generation = self.writer.task, self.writer.generation
        asked = task.prompt("analysis", strategies=task.meanings(dialogue.scenario))
        chat = with_request(self.writer.prompt(dialogue), asked)
        request = Request(chat, seed, generation.max_tokens + _ANALYSIS_TOKENS, generation.temperature)
        answer = without_reasoning((await self.writer.model.complete(request)).message)
        # The analysis may name the private limit. Only what is marked as the message can go out.
        analysis, *marked = _REPLY.split(answer, maxsplit=1)
        reply = _PART.split(marked[0])[0] if marked else ""
        tag, text = read_utterance(reply, task.agent, task.counterpart, task.strategies)
        named = (found[1].lower() for found in _STRATEGY.finditer(analysis))
        strategy = next((name for name in named if name in task.strategies), tag)
        thoughts = " ".join(analysis.split())
        return Guidance(task.prompt("analysed", analysis=thoughts), strategy, text, thoughts=thoughts)


@dataclass(frozen=True)
class AskingExperts:
    """Ask-an-Expert: how the other side feels, why, and what to do next. Each question sees the earlier answers."""

    adviser: Adviser

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        task, answers = self.adviser.task, []
        chat: list[ChatMessage] = []
        for question in task.prompt("experts").splitlines():
            chat = with_request(chat, question) if chat else self.adviser.briefed(dialogue, question)
            answers.append(" ".join((await self.adviser.ask(chat, derive_seed(seed, question))).split()))
            chat = [*chat, ChatMessage(role="assistant", content=answers[-1] or "I cannot tell.")]
        return Guidance(task.prompt("advised", advice=answers), thoughts=" ".join(answers))


@dataclass(frozen=True)
class Planning:
    """A small planner picks the next strategies. Only the first is carried out: it plans again at the next turn.

    With an adviser, as in TRIP, it also reads an inference of the other side's state of mind and next move.
    """

    task: Task
    planner: Planner
    adviser: Adviser | None = None

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        shown = _MESSAGES_BESIDE_AN_INFERENCE if self.adviser else None
        made, mind = await self.plan(dialogue, planner_input(dialogue.messages, self.task, shown), seed)
        plan = made.strategies
        return Guidance(self.task.prompt("plan", plan=plan) if len(plan) > 1 else "", plan[0], plan=plan, thoughts=mind)

    async def plan(self, dialogue: Dialogue, seen: Any, seed: int) -> tuple[Plan, str]:
        """The plan for what the planner has `seen`, and the adviser's inference."""
        mind = ""
        if self.adviser:
            chat = self.adviser.briefed(dialogue, self.task.prompt("mind"))
            mind = " ".join((await self.adviser.ask(chat, derive_seed(seed, "mind"))).split())
            seen = f"{seen} mind: {as_words(mind)}" if isinstance(seen, str) else seen
        return await self.planner.plan(seen, derive_seed(seed, "plan"), greedy=True), mind


@dataclass(frozen=True)
class Insisting:
    """A guide that names the same strategy at every turn."""

    strategy: str

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        return Guidance(strategy=self.strategy)


_SUGGESTIONS, _REMEMBERED = 3, 20
_BULLET = re.compile(r"\s*(?:\d+[.)]|[-*•])\s+")


@dataclass(frozen=True)
class Coached:
    """ICL-AIF: after each dialogue a coach gives suggestions, and the latest go into the prompt of the next."""

    task: Task
    lessons: Sequence[str]

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        return Guidance(self.task.prompt("advised", advice=self.lessons) if self.lessons else "")


async def lessons_after(episode: Episode, lessons: Sequence[str], coach: Adviser, seed: int) -> list[str]:
    if not episode.turns:
        return list(lessons)
    task = coach.task
    question = task.prompt("coach", success=episode.success, count=_SUGGESTIONS)
    said = task.view(episode.dialogues(task.agent, task.counterpart)[-1], task.agent)
    answer = await coach.ask(coach.briefed(said, question), seed, _SUGGESTIONS)
    lines = [line for line in answer.splitlines() if line.strip()]
    # Where there is a list, the other lines only introduce it.
    listed = [line[bullet.end() :] for line in lines if (bullet := _BULLET.match(line))] or lines
    return [*lessons, *(line.strip() for line in listed[:_SUGGESTIONS])][-_REMEMBERED:]


_STRATEGIES_SHOWN = 4
_LIKE_A_TOKEN = re.compile(r"[<\[](?=[^\s<>\[\]]+[>\]])")


@dataclass(frozen=True)
class PlanExample:
    """A planner's input, and the strategies that people used next."""

    history: str
    plan: tuple[str, ...]


def planner_input(messages: Sequence[Message], task: Task, most: int | None = None) -> str:
    """The position, the agent's latest strategies and the turns, newest first: truncation drops the oldest. A corpus's
    turns beyond the cap all have the last position that play reaches."""
    role, messages = task.agent, task.as_turns(messages)
    last = task.max_turns + sum(line.speaker == role for line in task.spec.opening)
    position = min(last, 1 + sum(message.speaker == role for message in messages))
    # A live dialogue's first message is scripted and has no label, so a corpus must not supply one there.
    own = [message.strategy for message in reversed(messages[1:]) if message.speaker == role]
    tags = [f"[{strategy}]" for strategy in own if strategy in task.strategies][:_STRATEGIES_SHOWN]
    said = [
        f"{'me' if message.speaker == role else 'them'}: {as_words(message.text)}"
        for message in reversed(messages)
        if message.text.strip()
    ]
    return " ".join([f"turn {position}", *tags, *said[:most]])


def as_words(text: str) -> str:
    """The text spaced so that nothing in it can pass for a strategy tag, or for a token such as T5's `</s>`."""
    return " ".join(_LIKE_A_TOKEN.sub(r"\g<0> ", text).split())


def plan_examples(messages: Sequence[Message], task: Task, lookahead: int) -> list[PlanExample]:
    """One for each of the agent's turns that has a strategy of the task: what came before it, and its strategy followed
    by those of the next turns."""
    turns = task.as_turns(messages)
    labelled = [
        (place, turn.strategy)
        for place, turn in enumerate(turns)
        if turn.speaker == task.agent and turn.strategy is not None and turn.strategy in task.strategies
    ]
    labels = [label for _, label in labelled]
    return [
        PlanExample(planner_input(turns[:place], task), tuple(labels[index : index + lookahead]))
        for index, (place, _) in enumerate(labelled)
    ]
