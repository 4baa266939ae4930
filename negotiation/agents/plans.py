"""What the strategy planner reads, and the examples that it is tuned on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.core.dialogue import Message
from negotiation.tasks import Task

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
