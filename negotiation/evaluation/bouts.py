"""A bout as the episode that `play` would have recorded, for a reward that reads one."""

from itertools import zip_longest

from negotiation.binding.seat import verdict_of
from negotiation.core.dialogue import Act, Message, Verdict
from negotiation.core.episode import Episode, Turn
from negotiation.deals.bout import Bout
from negotiation.evaluation.scoring import Offers, scored
from negotiation.tasks import Task


def episode_of(task: Task, bout: Bout) -> Episode:
    """Each message is the sentence that states its act."""
    assert bout.opening
    task, opening, table = task.played_by(bout.role), bout.opening, bout.table
    standing = {each.speaker: each.act.terms for each in opening.messages if each.act and each.act.kind == "offer"}

    def said(role: str, act: Act) -> Message:
        standing.update({role: act.terms} if act.kind == "offer" else {})
        return Message(role, task.deal.sentence(act, standing.get(role), opening.scenario), act=act)

    offers, final, turns = Offers(task, opening), verdict_of(task, table), list[Turn]()
    exchanges = list(zip_longest(*(table.sides[role].turns for role in (task.agent, task.counterpart))))
    for number, (own, theirs) in enumerate(exchanges, 1):
        move, *reply = messages = [said(task.agent, own), *([said(task.counterpart, theirs)] if theirs else [])]
        turns.append(
            Turn(
                move.text,
                act=own,
                reply=reply[0].text if reply else "",
                reply_act=theirs,
                verdict=final if number == len(exchanges) else Verdict("open", "exact"),
                quality={},
                seconds=0.0,
                readings=offers.of(opening, messages),
            )
        )
    stop = {"agreed": "success", "left": "walk_away"}.get(table.status, "turn_cap")
    return scored(task, Episode(opening, tuple(turns), stop, task.max_turns))
