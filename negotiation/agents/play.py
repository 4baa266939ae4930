"""Episodes: playing a dialogue to its end, and the same record for a game that was played without words."""

import time
from dataclasses import fields, replace
from itertools import zip_longest

from negotiation.agents.acts.seat import table_in, verdict_of
from negotiation.agents.counterparts.league import cue_words
from negotiation.agents.protocols import protocol_of
from negotiation.core.dialogue import Dialogue, Message, Terms, Verdict
from negotiation.core.episode import Episode, Turn, agents_stop
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Agent, Move, Referee
from negotiation.core.seeds import derive_seed
from negotiation.game.game import Game
from negotiation.tasks import Task

_OF_A_MOVE = [each.name for each in fields(Move)]


async def play(
    task: Task, dialogue: Dialogue, agent: Agent, counterpart: Agent, referee: Referee, seed: int
) -> Episode:
    """Play on to success, a walk-away or the turn cap, which counts the turns already in the dialogue."""
    opening, protocol = dialogue, protocol_of(task)
    turns: list[Turn] = []

    def ended(stop: str) -> Episode:
        return protocol.scored(Episode(opening, tuple(turns), stop, task.max_turns))

    try:
        if task.counterpart_opens(dialogue):
            first = await counterpart.act(task.view(dialogue, task.counterpart), derive_seed(seed, "opening"))
            dialogue = dialogue.then(protocol.answer_of(dialogue.scenario, first))
            opening = dialogue = replace(dialogue, opening=len(dialogue.messages))
        # The last word may be one move more than the agent's turns.
        for number in range(task.turns(dialogue), task.max_turns + (task.last_word == task.agent)):
            started = time.perf_counter()
            try:
                move = await agent.act(task.view(dialogue, task.agent), derive_seed(seed, number, "agent"))
            except ItemStopped as stopped:
                return ended(agents_stop(stopped.reason))
            seconds, before = time.perf_counter() - started, len(dialogue.messages)
            move = protocol.sent(move)
            dialogue = dialogue.then(Message(task.agent, move.text, move.strategy, move.act))
            dialogue, verdict = await protocol.exchange(dialogue, counterpart, referee, derive_seed(seed, number))
            _, *reply = said = list(dialogue.messages[before:])
            answered = {"reply": reply[0].text, "reply_act": reply[0].act} if reply else {"reply": ""}
            own = {name: getattr(move, name) for name in _OF_A_MOVE} | answered
            readings = protocol.readings(dialogue, said)
            turns.append(Turn(**own, verdict=verdict, quality={}, seconds=seconds, readings=readings))
            if verdict and verdict.status != "open":
                return ended("walk_away" if verdict.status == "failure" else verdict.status)
            if task.last_word and not table_in(task, dialogue).is_open:
                break
    except ItemStopped as stopped:
        return ended(stopped.reason)
    return ended("turn_cap" if turns[-1].verdict else "verdict_unreadable")


def dialogue_of(task: Task, game: Game) -> Dialogue:
    """The dialogue of one case's game. After the task's own lines, each message is the sentence that states its act,
    and the opponent's begin with its cues."""
    (case,), messages, standing = game.cases, list(game.cases[0].opening.messages), dict[str, Terms]()
    scenario, before = case.opening.scenario, game._replace(table=case.table, memory=None, said=())
    for place, (role, act, is_turn) in enumerate(game.said):
        standing |= {role: act.terms} if act.offers else {}
        if place >= len(case.said):
            cue = "" if role == game.role else cue_words(task, scenario, game.opponent.cues(before.their_seats, act))
            sentence = task.deal.sentence(act, standing.get(role), scenario)
            messages.append(Message(role, f"{cue} {sentence}".lstrip(), act=act))
        before = before.after(role, act, is_turn)
    return Dialogue(scenario, tuple(messages), case.opening.opening + (case.their_first is not None))


def episode_of(task: Task, game: Game) -> Episode:
    """The episode that `play` would have recorded, for a reward that reads one."""
    task, table = task.played_by(game.role), game.table
    whole = dialogue_of(task, game)
    opening, said = (
        Dialogue(whole.scenario, whole.messages[: whole.opening], whole.opening),
        whole.messages[whole.opening :],
    )
    protocol, turns = protocol_of(task), list[Turn]()
    exchanges = list(zip_longest(said[::2], said[1::2]))
    for number, (move, reply) in enumerate(exchanges, 1):
        turns.append(
            Turn(
                move.text,
                act=move.act,
                reply=reply.text if reply else "",
                reply_act=reply.act if reply else None,
                verdict=verdict_of(task, whole.scenario, table)
                if number == len(exchanges)
                else Verdict("open", "exact"),
                quality={},
                seconds=0.0,
                readings=protocol.readings(opening, [move, reply] if reply else [move]),
            )
        )
    stop = {"agreed": "success", "left": "walk_away"}.get(table.status, "turn_cap")
    return protocol.scored(Episode(opening, tuple(turns), stop, task.max_turns))
