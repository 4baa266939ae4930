"""A conversation with an agent in the terminal."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

from negotiation.core.dialogue import Message, Scenario
from negotiation.core.errors import ItemStopped, ServerFault
from negotiation.core.protocols import Move
from negotiation.serving.conversation import Scene
from negotiation.serving.service import Answer

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def converse(scene: Scene, scenario: Scenario, answer: Callable[[list[Message]], Answer], details: bool) -> None:
    task, opening = scene.task.seated(scenario), scene.opening(scenario)
    said: list[Message] = []

    def turn(*own: Message) -> bool:
        """Whether the table is closed."""
        try:
            answered = answer([*said, *own])
        except (ItemStopped, ServerFault) as error:
            show(f"(No answer: {error} Say it again, or differently.)")
            return False
        move, table = answered.move, answered.table
        said.extend(
            [
                *(replace(each, act=answered.heard) for each in own),
                Message(task.agent, move.text, move.strategy, move.act),
            ]
        )
        show(f"{task.agent.capitalize()}: {move.text}")
        for line in _behind(move) if details else ():
            show(f"  {line}")
        return table is not None and table.status != "open"

    show(f"{scene.setting(scenario)} You are the {task.counterpart}. End with Ctrl-D.")
    for line in opening:
        show(f"{line.speaker.capitalize()}: {line.text}")
    if opening and opening[-1].speaker == task.counterpart and turn():
        return None
    while True:
        try:
            text = input(f"{task.counterpart.capitalize()}: ").strip()
        except EOFError:
            return print()
        if not sys.stdin.isatty():
            show(text)
        if text and turn(Message(task.counterpart, text)):
            return None


def _behind(move: Move) -> Iterator[str]:
    parts = {"Move": move.choice, "Strategy": move.strategy, "Plan": ", ".join(move.plan), "Thoughts": move.thoughts}
    yield from (f"{name}: {part}" for name, part in parts.items() if part)
    for draft in move.drafts:
        votes = sum(each.approves is True for each in draft.critiques)
        yield f"Draft with {votes} of {len(draft.critiques)} votes: {draft.text}"
        yield from [f"Advice: {draft.advice}"] if draft.advice else []
    yield from (f"Dropped: {text}" for text in move.blocked)


def show(text: str) -> None:
    # A model's text must not steer the terminal.
    print(_CONTROL.sub("", text), flush=True)
