"""Playing one dialogue."""

import time
from dataclasses import fields, replace

from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.episode import Episode, Turn, agents_stop
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Move, Referee
from negotiation.core.seeds import derive_seed
from negotiation.counterparts.arena import exchange
from negotiation.tasks import Task


async def play(
    task: Task, dialogue: Dialogue, agent: Agent, counterpart: Agent, referee: Referee, seed: int
) -> Episode:
    """Play on to success, a walk-away or the turn cap, which counts the turns already in the dialogue."""
    opening = dialogue
    turns: list[Turn] = []

    def ended(stop: str) -> Episode:
        episode = Episode(opening, tuple(turns), stop, task.max_turns)
        if episode.success is None:
            return episode
        deal = turns[-1].verdict if episode.success else None
        return replace(episode, scores=task.outcome.scores(opening.scenario, task.agent, deal))

    try:
        if dialogue.messages and dialogue.messages[-1].speaker == task.agent:
            first = await counterpart.act(task.view(dialogue, task.counterpart), derive_seed(seed, "opening"))
            dialogue = dialogue.then(Message(task.counterpart, first.text))
            opening = dialogue = replace(dialogue, opening=len(dialogue.messages))
        for number in range(task.turns(dialogue), task.max_turns):
            started = time.perf_counter()
            try:
                move = await agent.act(task.view(dialogue, task.agent), derive_seed(seed, number, "agent"))
            except ItemStopped as stopped:
                return ended(agents_stop(stopped.reason))
            seconds = time.perf_counter() - started
            message = Message(task.agent, move.text, move.strategy)
            dialogue, verdict = await exchange(task, dialogue, message, counterpart, referee, derive_seed(seed, number))
            said = {each.name: getattr(move, each.name) for each in fields(Move)}
            reply, readings = dialogue.messages[-1].text, task.outcome.readings(dialogue)
            turns.append(Turn(**said, reply=reply, verdict=verdict, quality={}, seconds=seconds, readings=readings))
            if verdict and verdict.status != "open":
                return ended("success" if verdict.status == "success" else "walk_away")
    except ItemStopped as stopped:
        return ended(stopped.reason)
    return ended("turn_cap" if turns[-1].verdict else "verdict_unreadable")
