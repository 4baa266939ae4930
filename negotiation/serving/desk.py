"""The turns of kept conversations. A change is saved only if nothing else has changed the conversation since it was
read, and is otherwise made again. So replicas need no lock, and one that is killed holds nothing up."""

import asyncio
import hashlib
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from negotiation.conduct.notices import Notices
from negotiation.conduct.signs import shows_danger
from negotiation.core.dialogue import Act, Message
from negotiation.engines.schema import ApiError, require_model
from negotiation.serving.kept import people
from negotiation.serving.kept.record import Author, Conversation
from negotiation.serving.kept.start import entry_of, started
from negotiation.serving.kept.store import Store
from negotiation.serving.scene import Chosen
from negotiation.serving.turns import Turns
from negotiation.serving.wire import details_of

Sent = tuple[str, str] | None
"""Digests of a request's Idempotency-Key and of its body."""
Step = Callable[[Conversation, Notices], Awaitable[Conversation]]


@dataclass(frozen=True)
class Desk:
    turns: Turns
    store: Store
    _queues: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def require_a_database(self) -> None:
        if not self.store.keeps:
            raise ApiError(501, "This server keeps no conversations. Its operator can set serve.database.")

    async def get(self, name: str) -> Conversation:
        found = await asyncio.to_thread(self.store.get, name) if re.fullmatch("[0-9a-f]{32}", name) else None
        if found is None or found.about.task != self.turns.service.scene.task.spec.name:
            raise ApiError(404, "There is no such conversation.", "conversation_not_found")
        return found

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
        if service.scene.agent_opens(chosen.scenario):
            conversation = await self._answered(conversation, notices, None)
        return await asyncio.to_thread(self.store.add, conversation)

    async def hear(self, name: str, text: str, act: Act | None, sent: Sent) -> Conversation:
        async def step(conversation: Conversation, notices: Notices) -> Conversation:
            about, most = conversation.about, self.turns.service.settings.max_messages
            if about.issues:
                people.require_unclosed(conversation)
            elif act:
                raise ApiError(400, f"The task {about.task} has no deal, so a message has no act.", param="act")
            is_stopped = conversation.standing.status == "stopped"
            # The first sign of danger is heard, however long the conversation is.
            if len(conversation.entries) >= most and (about.issues or is_stopped or not shows_danger(text)):
                refusal = f"A conversation can have {most} messages at most. {notices.say('help') * is_stopped}"
                raise ApiError(413, refusal.strip(), "request_too_large")
            message = Message(about.other_role, text, act=act)
            if conversation.taken_over is None and conversation.standing.status != "pending":
                return await self._answered(conversation, notices, message)
            return people.person_says(conversation, notices, message, self._needs_approval(conversation))

        # The queue only saves model calls. The operator does not join it, and so never waits for a model.
        async with self._queues.setdefault(name, asyncio.Lock()):
            return await self.change(name, step, sent, "person")

    async def change(self, name: str, step: Step, sent: Sent = None, author: Author = "operator") -> Conversation:
        while True:
            before = await self.get(name)
            for earlier in (each.sent for each in before.entries if each.sent and each.author == author):
                if sent == earlier:
                    return before
                if sent and sent[0] == earlier[0]:
                    raise ApiError(422, "This Idempotency-Key came with another message.", "idempotency_key_reused")
            if (after := await step(before, self._notices(before))) is before:
                return before
            first, *rest = after.entries[len(before.entries) :]
            after = replace(after, entries=(*before.entries, replace(first, sent=sent), *rest))
            if saved := await asyncio.to_thread(self.store.change, after):
                self._announce(before, saved)
                return saved

    def _notices(self, conversation: Conversation) -> Notices:
        service, about = self.turns.service, conversation.about
        notices = service.notices(about.scenario)
        if notices.task.agent != about.role or about.scenario.facts.keys() - notices.task.spec.owners.keys():
            raise ApiError(409, "The server's task has changed since this conversation began.", "task_changed")
        return notices

    def _needs_approval(self, conversation: Conversation) -> bool:
        return conversation.about.approval or self.turns.service.settings.approval

    async def _answered(self, conversation: Conversation, notices: Notices, message: Message | None) -> Conversation:
        service, about = self.turns.service, conversation.about
        if about.model not in service.agents:
            raise ApiError(409, f"The agent {about.model} is no longer served.", "model_not_found")
        entries = [each for each in conversation.entries if each.author != "opening"]
        said = [
            *(Message(each.speaker, each.text, each.strategy, each.act) for each in entries),
            *filter(None, [message]),
        ]
        answer, _ = await self.turns.take(
            about.model,
            service.dialogue(about.scenario, said),
            None,
            before=conversation.standing,
            introduced=any(each.speaker == about.role for each in conversation.entries),
            approval=self._needs_approval(conversation),
        )
        move, heard = answer.move, [entry_of("person", answer.heard or message, notices)] if message else []
        own = notices.unintroduced(Message(about.role, move.text, move.strategy, move.act))
        if answer.standing.status == "pending" and move.act:
            own = replace(own, text=notices.task.deal.sentence(move.act, None, about.scenario))
        reply = replace(entry_of("agent", own, notices, move.text), details=details_of(move))
        return conversation.then(*heard, reply, standing=answer.standing)

    def _announce(self, before: Conversation, after: Conversation) -> None:
        tell = self.turns.service.tell
        if after.group == "flagged" and before.group != "flagged":
            tell(f"Conversation {after.id} is flagged: someone may be in danger.")
        elif after.group == "pending" and before.group != "pending":
            tell(f"Conversation {after.id} has a deal that waits for your approval.")
