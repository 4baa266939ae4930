"""A conversation with an agent in the terminal."""

import re
import sys
from collections.abc import Callable, Iterator

from negotiation.core.dialogue import Message, Scenario
from negotiation.core.errors import ItemStopped, ServerFault
from negotiation.core.protocols import Move
from negotiation.serving.conversation import Scene

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def converse(scene: Scene, scenario: Scenario, answer: Callable[[list[Message]], Move], details: bool) -> None:
    task, opening = scene.task, scene.opening(scenario)
    said: list[Message] = []

    def turn(*own: Message) -> None:
        try:
            move = answer([*said, *own])
        except (ItemStopped, ServerFault) as error:
            return _show(f"(No answer: {error} Say it again, or differently.)")
        said.extend([*own, Message(task.agent, move.text, move.strategy)])
        _show(f"{task.agent.capitalize()}: {move.text}")
        for line in _behind(move) if details else ():
            _show(f"  {line}")

    _show(f"{scene.setting(scenario)} You are the {task.counterpart}. End with Ctrl-D.")
    for line in opening:
        _show(f"{line.speaker.capitalize()}: {line.text}")
    if opening and opening[-1].speaker == task.counterpart:
        turn()
    while True:
        try:
            text = input(f"{task.counterpart.capitalize()}: ").strip()
        except EOFError:
            return print()
        if not sys.stdin.isatty():
            _show(text)
        if text:
            turn(Message(task.counterpart, text))


def _behind(move: Move) -> Iterator[str]:
    parts = {"Strategy": move.strategy, "Plan": ", ".join(move.plan), "Thoughts": move.thoughts}
    yield from (f"{name}: {part}" for name, part in parts.items() if part)
    for draft in move.drafts:
        votes = sum(each.approves is True for each in draft.critiques)
        yield f"Draft with {votes} of {len(draft.critiques)} votes: {draft.text}"
        yield from [f"Advice: {draft.advice}"] if draft.advice else []
    yield from (f"Stopped by the limit: {text}" for text in move.blocked)


def _show(text: str) -> None:
    # A model's text must not steer the terminal.
    print(_CONTROL.sub("", text), flush=True)
