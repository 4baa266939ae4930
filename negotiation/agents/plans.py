"""What the strategy planner reads, and the examples that it is tuned on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.binding.figures import in_points, in_words
from negotiation.core.dialogue import Message
from negotiation.deals.menu import Figures
from negotiation.tasks import Task

_STRATEGIES_SHOWN = 4
_LIKE_A_TOKEN = re.compile(r"[<\[](?=[^\s<>\[\]]+[>\]])")


@dataclass(frozen=True)
class PlanExample:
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


def figures_input(figures: Figures, exact: bool) -> str:
    """What a planner of moves reads."""
    if not exact:
        return in_words(figures)
    shown, moves = in_points(figures), [round(100 * each) for each in figures.moves]
    named = [f"{name} {shown[name]}" for name in ("room", "own", "conceded", "theirs") if shown[name] is not None]
    named += [f"{name} {each}" for name, each in zip(("moved", "before"), moves, strict=False)]
    return " ".join(
        [f"turn {figures.turn} of {figures.max_turns}", *named, *[f"total {sum(moves)}"] * (len(moves) > 2)]
    )


def as_words(text: str) -> str:
    """Nobody's message may pass for a strategy tag, or for a token such as T5's `</s>`."""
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
