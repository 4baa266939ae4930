"""A game as the episode that `play` would have recorded, for a reward that reads one."""

from itertools import zip_longest

from negotiation.agents.acts.seat import verdict_of
from negotiation.agents.counterparts.league import cue_words
from negotiation.agents.episodes.scoring import Offers, scored
from negotiation.core.dialogue import Dialogue, Message, Terms, Verdict
from negotiation.core.episode import Episode, Turn
from negotiation.game.game import Game
from negotiation.tasks import Task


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
    task, table = task.played_by(game.role), game.table
    whole = dialogue_of(task, game)
    opening, said = (
        Dialogue(whole.scenario, whole.messages[: whole.opening], whole.opening),
        whole.messages[whole.opening :],
    )
    offers, turns = Offers(task, opening), list[Turn]()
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
                readings=offers.of(opening, [move, reply] if reply else [move]),
            )
        )
    stop = {"agreed": "success", "left": "walk_away"}.get(table.status, "turn_cap")
    return scored(task, Episode(opening, tuple(turns), stop, task.max_turns))
