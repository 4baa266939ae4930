"""The acts of a conversation, checked. None that a caller sends is taken on trust."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Protocol

from negotiation.agents.acts.reader import UNCLEAR, Reader
from negotiation.agents.acts.seat import acts_in, empty_table, table_in
from negotiation.core.dialogue import TALK, Act, Dialogue, Message
from negotiation.core.errors import UserError
from negotiation.core.protocols import Move
from negotiation.core.seeds import GrowingDigest, digest
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.position import Position
from negotiation.game.table import Table
from negotiation.language.sentences import plainly_spaced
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


class Digests(Protocol):
    """Where digests of the agents' messages are kept, each with its strategy."""

    def remember(self, strategies: Mapping[str, str | None]) -> None: ...
    def recall(self, digests: Collection[str]) -> dict[str, str | None]: ...


@dataclass(frozen=True)
class Memory:
    """Where the facts are `secret`, an act of the agent's counts only if this server made it: if any within the limit
    counted, a caller could find the limit by forging some. The first `scripted` messages are the task's own."""

    store: Digests | None = None
    secret: bool = False
    strategies: bool = False
    scripted: int = 0

    async def recalled(self, task: Task, heard: Dialogue) -> Dialogue:
        """The history with the agent's own strategies. Raises BadHistory for an act that is not the agent's."""
        messages, keys = list(heard.messages), dict(self._keys(task, heard))
        wanted = [key for both in keys.values() for key in both if key]
        known = await asyncio.to_thread(self.store.recall, wanted) if self.store and wanted else {}
        table = empty_table(task)
        for place, (speaker, act, is_turn) in enumerate(acts_in(task, heard) if task.has_a_deal else ()):
            if place in keys and messages[place].act and table.is_open:
                is_beyond = act.terms and not task.deal.position(heard.scenario, task.agent).allows(act.terms)
                if is_beyond or (keys[place][0] and keys[place][0] not in known):
                    raise BadHistory(
                        "The conversation holds an act that this agent did not make. Send back all of it, unchanged."
                    )
            table = table.after(speaker, act, is_turn)
        for place, (_, of_words) in keys.items():
            if known.get(of_words) and not messages[place].strategy:
                messages[place] = replace(messages[place], strategy=known[of_words])
        return replace(heard, messages=tuple(messages))

    async def remember(self, task: Task, heard: Dialogue, move: Move) -> None:
        answered = heard.then(Message(task.agent, move.text, act=move.act))
        for _, (of_terms, of_words) in self._keys(task, answered, len(heard.messages)):
            said = {key: strategy for key, strategy in ((of_terms, None), (of_words, move.strategy)) if key}
            if self.store and said:
                await asyncio.to_thread(self.store.remember, said)

    def _keys(self, task: Task, dialogue: Dialogue, first: int = 0) -> Iterator[tuple[int, tuple[str, str]]]:
        """For each of the agent's messages from the `first` on: its place, and digests of its terms and of its words,
        each empty where it is not needed. They rest on what the other side had said, so that no caller learns what
        another was offered, and on the turn, since an agent gives more away in later ones."""
        theirs, turns = GrowingDigest(task.spec.name, dict(dialogue.scenario.facts)), 0
        for place, message in enumerate(dialogue.messages):
            if message.speaker != task.agent:
                theirs.append(plainly_spaced(message.text))
                continue
            if place >= max(first, self.scripted):
                context, act = theirs.digest(turns), message.act
                of_terms = context + digest(act.terms) if self.secret and act else ""
                yield place, (of_terms, context + digest(plainly_spaced(message.text)) if self.strategies else "")
            turns += place >= dialogue.opening
