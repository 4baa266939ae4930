"""The turns of kept conversations. A change is saved only if nothing else has changed the conversation since it was
read, and is otherwise made again. So replicas need no lock, and one that is killed holds nothing up."""

import asyncio
import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from negotiation.core.dialogue import Act, Message
from negotiation.llm.engines.schema import ApiError, require_model
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.hearing import Hearing
from negotiation.serving.kept import people, steps
from negotiation.serving.kept.record import Author, Conversation
from negotiation.serving.kept.start import started
from negotiation.serving.kept.store import Store
from negotiation.serving.revision import Revision
from negotiation.serving.scene import Chosen
from negotiation.serving.turns import Turns

Sent = tuple[str, str] | None
"""Digests of a request's Idempotency-Key and of its body."""
Change = Callable[[Conversation, Notices], Conversation]
Step = Callable[[Conversation, Notices], Awaitable[Conversation]]


@dataclass(frozen=True)
class Desk:
    turns: Turns
    store: Store
    revision: Revision
    _queues: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @property
    def _hearing(self) -> Hearing:
        return Hearing(self.turns, self.store)

    def require_a_database(self) -> None:
        if not self.store.keeps:
            raise ApiError(501, "This server keeps no conversations. Its operator can set serve.database.")

    async def get(self, name: str) -> Conversation:
        """A conversation, held to today's task and cases."""
        while True:
            found = await asyncio.to_thread(self.store.get, name) if re.fullmatch("[0-9a-f]{32}", name) else None
            if found is None or found.about.task != self.turns.service.scene.task.spec.name:
                raise ApiError(404, "There is no such conversation.", "conversation_not_found")
            if (revised := self.revision.of(found)) == found:
                return found
            if saved := await self._saved(found, revised):
                return saved

    async def revise_all(self) -> None:
        """At the start, so that both sides learn of a withdrawn offer before either acts on it."""
        for name in await asyncio.to_thread(self.store.unclosed, self.turns.service.scene.task.spec.name):
            # It may have been deleted meanwhile.
            with suppress(ApiError):
                await self.get(name)

    async def start(self, model: str, chosen: Chosen, sent: Sent) -> Conversation:
        service = self.turns.service
        require_model(model, list(service.agents))
        name = secrets.token_hex(16)
        if sent:
            name = hashlib.sha256(f"{service.scene.task.spec.name} {sent}".encode()).hexdigest()[:32]
            if found := await asyncio.to_thread(self.store.get, name):
                return found
        notices = service.notices(chosen.scenario)
        conversation = started(name, model, chosen, service.scene, notices, service.settings.approval)
        if await self._hearing.rival(conversation):
            raise ApiError(409, notices.say("case_closed"), "case_closed")
        if service.scene.agent_opens(chosen.scenario):
            conversation = await self._hearing.answered(conversation, notices, None)
        return await asyncio.to_thread(self.store.add, conversation)

    async def hear(self, name: str, text: str, act: Act | None, sent: Sent) -> Conversation:
        """Takes the other side's message, and answers it."""
        arrived = time.time()

        async def step(conversation: Conversation, notices: Notices) -> Conversation:
            message = Message(conversation.about.other_role, text, act=act)
            return await self._hearing.heard(conversation.as_asked_by(arrived), notices, message)

        # The queue only saves model calls. The operator does not join it, and so never waits for a model.
        async with self._queues.setdefault(name, asyncio.Lock()):
            return await self._change(name, step, sent, "person")

    async def operate(self, name: str, change: Change, version: int | None, sent: Sent = None) -> Conversation:
        """Takes one of the operator's steps, if the conversation is still at the `version` that they saw."""

        async def step(before: Conversation, notices: Notices) -> Conversation:
            after = await self.tried(before, change, version)
            if version is None and steps.could_be_mistaken(before, after):
                raise ApiError(409, "Give the `version` of the conversation that you have seen.", "version_needed")
            return after

        return await self._change(name, step, sent, "operator")

    async def tried(self, before: Conversation, change: Change, version: int | None) -> Conversation:
        """What one of the operator's steps would make of a conversation."""
        people.require_our_side(before, notices := self.notices(before))
        if (after := change(before, notices)) is before:
            return before
        if version not in (None, before.version):
            raise changed_unseen()
        if after.standing.status == "agreed" != before.standing.status and (rival := await self._hearing.rival(before)):
            advice = "Set serve.many_deals if a case may be agreed many times."
            raise ApiError(409, f"This case has a deal already, in conversation {rival}. {advice}", "case_closed")
        return self.revision.of(after)

    def notices(self, conversation: Conversation) -> Notices:
        service, scenario = self.turns.service, conversation.about.scenario
        known = {name: each for name, each in scenario.facts.items() if name in service.scene.task.spec.owners}
        return service.notices(replace(scenario, facts=known))

    async def _change(self, name: str, step: Step, sent: Sent, author: Author) -> Conversation:
        while True:
            before = await self.get(name)
            for earlier in (each.sent for each in before.entries if each.sent and each.author == author):
                if sent == earlier:
                    return before
                if sent and sent[0] == earlier[0]:
                    raise ApiError(422, "This Idempotency-Key came with another message.", "idempotency_key_reused")
            if (after := await step(before, self.notices(before))) is before:
                return before
            place = len(before.entries)
            entries = tuple(replace(each, sent=sent) if at == place else each for at, each in enumerate(after.entries))
            if saved := await self._saved(before, replace(after, entries=entries)):
                return saved

    async def _saved(self, before: Conversation, after: Conversation) -> Conversation | None:
        closes = after.about.case if after.standing.status == "agreed" != before.standing.status else None
        saved = await asyncio.to_thread(self.store.change, after, closes, not self.turns.service.settings.many_deals)
        for line in news(before, saved) if saved else ():
            self.turns.service.tell(f"Conversation {after.id} {line}")
        return saved


def changed_unseen() -> ApiError:
    return ApiError(409, "The conversation has changed since you saw it. Read it, and decide again.", "version_changed")


def news(before: Conversation, after: Conversation) -> Iterator[str]:
    """What the operator is told of a change, each to follow the conversation's id."""
    added = after.entries[len(before.entries) :]
    if after.group == "flagged" and before.group != "flagged":
        yield "is flagged: someone may be in danger."
    elif after.group == "flagged" and any(each.author == "person" for each in added):
        yield "has a new message from someone who may be in danger."
    if after.standing.status == "pending" != before.standing.status:
        yield "has a deal that waits for your approval."
    if after.trouble and after.trouble != before.trouble:
        yield f"needs you. {after.trouble}"
    if after.undone > before.undone and after.taken_over == before.taken_over:
        yield f"no longer fits today's limits or issues. The other side was told: {after.entries[after.undone].text}"
