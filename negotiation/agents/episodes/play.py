"""Playing one dialogue."""

import time
from dataclasses import fields, replace

from negotiation.agents.acts.seat import table_in
from negotiation.agents.counterparts.arena import answer_of, exchange
from negotiation.agents.episodes.scoring import Offers, scored
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.episode import Episode, Turn, agents_stop
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Move, Referee
from negotiation.core.seeds import derive_seed
from negotiation.tasks import Task

_OF_A_MOVE = [each.name for each in fields(Move)]


async def play(
    task: Task, dialogue: Dialogue, agent: Agent, counterpart: Agent, referee: Referee, seed: int
) -> Episode:
    """Play on to success, a walk-away or the turn cap, which counts the turns already in the dialogue."""
    opening, offers = dialogue, Offers(task, dialogue)
    turns: list[Turn] = []

    def ended(stop: str) -> Episode:
        return scored(task, Episode(opening, tuple(turns), stop, task.max_turns))

    try:
        if task.counterpart_opens(dialogue):
            first = await counterpart.act(task.view(dialogue, task.counterpart), derive_seed(seed, "opening"))
            dialogue = dialogue.then(answer_of(task, dialogue.scenario, first))
            opening = dialogue = replace(dialogue, opening=len(dialogue.messages))
        # The last word may be one move more than the agent's turns.
        for number in range(task.turns(dialogue), task.max_turns + (task.spec.last_word == task.agent)):
            started = time.perf_counter()
            try:
                move = await agent.act(task.view(dialogue, task.agent), derive_seed(seed, number, "agent"))
            except ItemStopped as stopped:
                return ended(agents_stop(stopped.reason))
            seconds, before = time.perf_counter() - started, len(dialogue.messages)
            move = move if task.binding else replace(move, act=None)
            message = Message(task.agent, move.text, move.strategy, move.act)
            dialogue, verdict = await exchange(task, dialogue, message, counterpart, referee, derive_seed(seed, number))
            _, *reply = said = list(dialogue.messages[before:])
            answered = {"reply": reply[0].text, "reply_act": reply[0].act} if reply else {"reply": ""}
            own = {name: getattr(move, name) for name in _OF_A_MOVE} | answered
            turns.append(Turn(**own, verdict=verdict, quality={}, seconds=seconds, readings=offers.of(dialogue, said)))
            if verdict and verdict.status != "open":
                return ended("walk_away" if verdict.status == "failure" else verdict.status)
            if task.spec.last_word and not table_in(task, dialogue).is_open:
                break
    except ItemStopped as stopped:
        return ended(stopped.reason)
    return ended("turn_cap" if turns[-1].verdict else "verdict_unreadable")
