"""Checks the acts of a conversation. None that a caller sends is taken on trust."""

import asyncio
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Protocol

from negotiation.agents.acts.reader import UNCLEAR, Reader
from negotiation.agents.acts.seat import table_in
from negotiation.core.dialogue import TALK, Act, Dialogue, Message, Scenario
from negotiation.core.errors import UserError
from negotiation.core.protocols import Move
from negotiation.core.recent import Recent
from negotiation.core.seeds import GrowingDigest, digest
from negotiation.game.issues import BadTerms, Issue, valid_terms
from negotiation.game.table import Table
from negotiation.language.sentences import plainly_spaced
from negotiation.tasks import Task


class BadHistory(UserError):
    """A caller has sent an act that is not valid, or one that the agent did not make."""


def checked(task: Task, scenario: Scenario, message: Message, table: Table) -> Message:
    """The message with its act as the table holds it, and with that act's sentence if it has no words."""
    if message.act is None:
        return message
    try:
        act = _valid(message.act, task.deal.position(scenario, task.agent).issues, table, message.speaker)
    except BadTerms as error:
        raise BadHistory(str(error)) from error
    if message.speaker == task.agent:
        # It is held to the same check as a typed one.
        act = replace(act, read=False)
    own = table.sides[message.speaker].offer
    return replace(
        message, act=act, text=message.text if message.text.strip() else task.deal.sentence(act, own, scenario)
    )


def _valid(act: Act, issues: Sequence[Issue], table: Table, speaker: str) -> Act:
    if act.kind == "offer":
        return replace(act, terms=valid_terms(issues, act.terms))
    if act.kind != "accept":
        if act.terms:
            raise BadTerms(f"An act of kind {act.kind} has no terms.")
        return act
    if (standing := table.terms or table.sides[table.other(speaker)].offer) is None:
        raise BadTerms("There is no offer to accept.")
    if act.terms and valid_terms(issues, act.terms) != standing:
        raise BadTerms("An accept is of the standing offer, and these terms are not that. Send them as an offer.")
    return replace(act, terms=standing)


class Digests(Protocol):
    """Where digests of the agents' messages are kept, each with its strategy."""

    def remember(self, strategies: Mapping[str, str | None]) -> None: ...
    def recall(self, digests: Collection[str]) -> dict[str, str | None]: ...


@dataclass(frozen=True)
class Memory:
    """What the server knows of the histories that callers send to one agent: digests of what that agent has said.

    Where the facts are `secret`, an act of the agent's counts only if this server made it: if any within the limit
    counted, a caller could find the limit by forging some. The first `scripted` messages are the task's own. `passed`
    holds recent histories as they were sent and as they were recalled, so that each exchange is checked once.
    """

    store: Digests
    passed: Recent[tuple[Dialogue, Dialogue]]
    secret: bool
    strategies: bool
    scripted: int

    async def recalled(self, sent: Dialogue, reader: Reader) -> Dialogue:
        """The history with valid acts and the agent's own strategies. Raises BadHistory."""
        task, start = reader.task, replace(sent, messages=sent.messages[:-2])
        earlier = self.passed.pop(self._name_of(start, reader), None)
        heard = earlier[1] if earlier and earlier[0] == start else replace(sent, messages=())
        first = len(heard.messages)
        heard, played = await _continued(heard, sent, reader) if task.has_a_deal else (sent, 0)
        messages, keys = list(heard.messages), dict(self._keys(task, heard, first))
        wanted = [key for both in keys.values() for key in both if key]
        known = await asyncio.to_thread(self.store.recall, wanted) if wanted else {}
        for place, (of_terms, of_words) in keys.items():
            if place < played and (act := messages[place].act):
                is_beyond = act.terms and not task.deal.position(heard.scenario, task.agent).allows(act.terms)
                if is_beyond or (of_terms and of_terms not in known):
                    raise BadHistory(
                        "The conversation holds an act that this agent did not make. Send back all of it, unchanged."
                    )
            if known.get(of_words) and not messages[place].strategy:
                messages[place] = replace(messages[place], strategy=known[of_words])
        heard = replace(heard, messages=tuple(messages))
        # What the other side's last message does may rest on the agent's answer to it.
        if task.has_a_deal and messages and messages[-1].speaker == task.agent:
            self.passed[self._name_of(sent, reader)] = sent, heard
        return heard

    def _name_of(self, sent: Dialogue, reader: Reader) -> Hashable:
        # What rules have read while the reader's model was down must not outlast that turn.
        return self.secret, reader.model is None, sent.scenario.id, *(each.text for each in sent.messages)

    async def remember(self, task: Task, heard: Dialogue, move: Move) -> None:
        answered = heard.then(Message(task.agent, move.text, act=move.act))
        for _, (of_terms, of_words) in self._keys(task, answered, len(heard.messages)):
            said = {key: strategy for key, strategy in ((of_terms, None), (of_words, move.strategy)) if key}
            if said:
                await asyncio.to_thread(self.store.remember, said)

    def _keys(self, task: Task, dialogue: Dialogue, first: int) -> Iterator[tuple[int, tuple[str, str]]]:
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


async def _continued(heard: Dialogue, sent: Dialogue, reader: Reader) -> tuple[Dialogue, int]:
    """Adds the rest of a history to its checked start, each message with a valid act. Also returns the place after the
    last of these that met an open table.

    The other side's prose has closed the table only where the agent's answer says so: it was confirmed then.
    """
    task, scenario, played = reader.task, sent.scenario, 0
    issues, table = task.deal.position(scenario, task.agent).issues, table_in(task, heard)
    rest = sent.messages[len(heard.messages) :]
    for message, following in zip_longest(rest, rest[1:]):
        played = len(heard.messages) + 1 if table.is_open else played
        if message.act is None and table.is_open:
            answer, own = None, table.sides[task.agent].offer
            if following and following.speaker == task.agent != message.speaker:
                answer = following.act or task.deal.act_stated(following.text, issues, scenario)
            if answer and answer.kind == "accept" and own and answer.terms == own:
                act = Act("accept", own, read=True)
            else:
                act = await reader.read(heard, message.speaker, message.text)
                if message.speaker != task.agent and act.kind in ("accept", "leave"):
                    act = UNCLEAR
            message = replace(message, act=act)
        heard = heard.then(message := checked(task, scenario, message, table))
        table = table.after(message.speaker, message.act or TALK, len(heard.messages) > task.free_messages(sent))
    return heard, played
