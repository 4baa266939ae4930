"""The acts of a conversation, checked. None that a caller sends is taken on trust."""

from dataclasses import replace
from itertools import zip_longest

from negotiation.agents.acts.reader import UNCLEAR, Reader
from negotiation.agents.acts.seat import table_in
from negotiation.core.dialogue import TALK, Act, Dialogue, Message
from negotiation.core.errors import UserError
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.position import Position
from negotiation.game.table import Table
from negotiation.tasks import Task


class BadHistory(UserError):
    """The caller's mistake."""


async def with_checked_acts(dialogue: Dialogue, reader: Reader) -> Dialogue:
    """The history with a valid act on each message. The other side's prose has closed the table only where the agent's
    answer says so: it is read anew with each request, and was confirmed then."""
    task, heard = reader.task, replace(dialogue, messages=())
    issues, table = task.deal.position(dialogue.scenario, task.agent).issues, table_in(task, heard)
    for place, (message, following) in enumerate(zip_longest(dialogue.messages, dialogue.messages[1:])):
        if message.act is None and table.status == "open":
            answer, own = None, table.sides[task.agent].offer
            if following and following.speaker == task.agent != message.speaker:
                answer = following.act or task.deal.act_stated(following.text, issues, dialogue.scenario)
            if answer and answer.kind == "accept" and own and answer.terms == own:
                act = Act("accept", own, read=True)
            else:
                act = await reader.read(heard, message.speaker, message.text)
                if message.speaker != task.agent and act.kind in ("accept", "leave"):
                    act = UNCLEAR
            message = replace(message, act=act)
        heard = heard.then(message := checked(task, heard, message, table))
        table = table.after(message.speaker, message.act or TALK, place >= task.free_messages(dialogue))
    return heard


def checked(task: Task, before: Dialogue, message: Message, table: Table) -> Message:
    """With its act as the table holds it, and with that act's sentence if it has no words."""
    if message.act is None:
        return message
    position = task.deal.position(before.scenario, task.agent)
    try:
        act = _valid(message.act, position, table, message.speaker)
    except BadTerms as error:
        raise BadHistory(str(error)) from error
    if message.speaker == task.agent:
        # It is held to the same check as a typed one.
        act = replace(act, read=False)
    text = (
        message.text
        if message.text.strip()
        else task.deal.sentence(act, table.sides[message.speaker].offer, before.scenario)
    )
    return replace(message, text=text, act=act)


def _valid(act: Act, position: Position, table: Table, speaker: str) -> Act:
    if act.kind == "offer":
        return replace(act, terms=valid_terms(position.issues, act.terms))
    if act.kind != "accept":
        if act.terms:
            raise BadTerms(f"An act of kind {act.kind} has no terms.")
        return act
    if (standing := table.terms or table.sides[table.other(speaker)].offer) is None:
        raise BadTerms("There is no offer to accept.")
    if act.terms and valid_terms(position.issues, act.terms) != standing:
        raise BadTerms("An accept is of the standing offer, and these terms are not that. Send them as an offer.")
    return replace(act, terms=standing)
