"""A conversation with an agent in the terminal."""

import asyncio
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from negotiation.core.dialogue import Message
from negotiation.core.errors import ItemStopped, ServerFault
from negotiation.core.protocols import Move
from negotiation.core.seeds import derive_seed
from negotiation.serving.answer import Answer
from negotiation.serving.conduct.confirmation import Question
from negotiation.serving.conduct.standing import Standing
from negotiation.serving.scene import Chosen
from negotiation.serving.service import Service

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def converse(service: Service, agent: str, chosen: Chosen, seed: int) -> None:
    scene, scenario, standing = service.scene, chosen.scenario, Standing()
    task, notices = scene.task.seated(scenario), service.notices(scenario)
    said: list[Message] = []
    question: Question | None = None

    async def answer(*own: Message) -> Answer:
        async with service.connected() as models:
            dialogue, own_seed = service.dialogue(scenario, [*said, *own]), derive_seed(seed, len(said) + len(own))
            return await service.turn(
                agent, dialogue, own_seed, models[agent], before=standing, question=question, introduced=True
            )

    def turn(*own: Message) -> None:
        nonlocal standing, question
        try:
            answered = asyncio.run(answer(*own))
        except (ItemStopped, ServerFault) as error:
            return show(f"(No answer: {error} Say it again, or differently.)")
        move, standing, question = answered.move, answered.standing, answered.asks
        said.extend(replace(each, act=answered.reading) for each in own if answered.heard_counts)
        if not answered.aside:
            said.append(Message(task.agent, move.text, move.strategy, move.act))
        show(f"{task.agent.capitalize()}: {move.text}")
        for line in _behind(move) if service.settings.details else ():
            show(f"  {line}")

    sample = "This is a sample scenario. " * (chosen.source == "sample")
    show(f"{sample}{scene.setting(scenario)} You are the {task.counterpart}. End with Ctrl-D.")
    for line in (Message(task.agent, notices.say("ai")), *scene.opening(scenario)):
        show(f"{line.speaker.capitalize()}: {line.text}")
    if scene.agent_opens(scenario):
        turn()
    while standing.status in ("open", "stopped"):
        try:
            text = input(f"{task.counterpart.capitalize()}: ").strip()
        except EOFError:
            return print()
        if not sys.stdin.isatty():
            show(text)
        if text:
            turn(Message(task.counterpart, text))


def _behind(move: Move) -> Iterator[str]:
    parts = {"Move": move.choice, "Strategy": move.strategy, "Plan": ", ".join(move.plan), "Thoughts": move.thoughts}
    yield from (f"{name}: {part}" for name, part in parts.items() if part)
    for draft in move.drafts:
        votes = sum(each.approves is True for each in draft.critiques)
        yield f"Draft with {votes} of {len(draft.critiques)} votes: {draft.text}"
        yield from [f"Advice: {draft.advice}"] if draft.advice else []
    yield from (f"Dropped: {text}" for text in move.blocked)


def printable(text: str) -> str:
    """Neither a model's text nor a caller's must steer the terminal."""
    return _CONTROL.sub("", text)


def show(text: str) -> None:
    print(printable(text), flush=True)
