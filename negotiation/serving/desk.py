"""The turns of kept conversations. A change is saved only if nothing else has changed the conversation since it was
read, and is otherwise made again. So replicas need no lock, and one that is killed holds nothing up."""

import asyncio
import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from negotiation.core.dialogue import Act, Message
from negotiation.llm.engines.schema import ApiError, require_model
from negotiation.serving.conduct.notices import Notices, is_a_plain_yes
from negotiation.serving.conduct.signs import shows_danger
from negotiation.serving.kept import steps
from negotiation.serving.kept.record import Author, Conversation
from negotiation.serving.revision import Revision, started
from negotiation.serving.scene import Chosen
from negotiation.serving.service import Turns
from negotiation.serving.wire import details_of

Sent = tuple[str, str] | None
"""Digests of a request's Idempotency-Key and of its body."""
Change = Callable[[Conversation, Notices], Conversation]
Step = Callable[[Conversation, Notices], Awaitable[Conversation]]


class Desk:
    """Takes the other side's messages and the operator's steps, and decides who answers: the agent, code or nobody."""

    def __init__(self, turns: Turns) -> None:
        self.turns, self.service, self.store, self.revision = turns, turns.service, turns.store, Revision(turns.service)
        self._task, self._queues = self.service.scene.task, WeakValueDictionary[str, asyncio.Lock]()

    async def get(self, name: str) -> Conversation:
        """A conversation, held to today's task and cases."""
        while True:
            found = await asyncio.to_thread(self.store.get, name) if re.fullmatch("[0-9a-f]{32}", name) else None
            if found is None or found.about.task != self._task.spec.name:
                raise ApiError(404, "There is no such conversation.", "conversation_not_found")
            if (revised := self.revision.of(found)) == found:
                return found
            if saved := await self._saved(found, revised):
                return saved

    async def revise_all(self) -> None:
        """Revises every live conversation, so that both sides learn of a withdrawn offer before either acts on it."""
        for name in await asyncio.to_thread(self.store.unclosed, self._task.spec.name):
            # It may have been deleted meanwhile.
            with suppress(ApiError):
                await self.get(name)

    async def start(self, model: str, chosen: Chosen, sent: Sent) -> Conversation:
        service = self.service
        require_model(model, list(service.agents))
        name = secrets.token_hex(16)
        if sent:
            name = hashlib.sha256(f"{service.scene.task.spec.name} {sent}".encode()).hexdigest()[:32]
            if found := await asyncio.to_thread(self.store.get, name):
                return found
        conversation, notices = started(name, model, chosen, service), service.notices(chosen.scenario)
        if await self._closed_by(conversation):
            raise ApiError(409, notices.say("case_closed"), "case_closed")
        if service.scene.agent_opens(chosen.scenario):
            conversation = await self._answered(conversation, notices, None)
        return await asyncio.to_thread(self.store.add, conversation)

    async def hear(self, name: str, text: str, act: Act | None, sent: Sent) -> Conversation:
        """Takes the other side's message, and answers it."""
        arrived = time.time()

        async def step(conversation: Conversation, notices: Notices) -> Conversation:
            message = Message(conversation.about.other_role, text, act=act)
            return await self._heard(conversation.as_asked_by(arrived), notices, message)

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
        steps.require_our_side(before, notices := self.notices(before))
        if (after := change(before, notices)) is before:
            return before
        if version not in (None, before.version):
            raise changed_unseen()
        if after.standing.status == "agreed" != before.standing.status and (other := await self._closed_by(before)):
            advice = "Set serve.many_deals if a case may be agreed many times."
            raise ApiError(409, f"This case has a deal already, in conversation {other}. {advice}", "case_closed")
        return self.revision.of(after)

    def notices(self, conversation: Conversation) -> Notices:
        scenario = conversation.about.scenario
        known = {name: each for name, each in scenario.facts.items() if name in self._task.spec.owners}
        return self.service.notices(replace(scenario, facts=known))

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
        saved = await asyncio.to_thread(self.store.change, after, closes, not self.service.settings.many_deals)
        for line in _news(before, saved) if saved else ():
            self.service.tell(f"Conversation {after.id} {line}")
        return saved

    async def _heard(self, conversation: Conversation, notices: Notices, message: Message) -> Conversation:
        """The conversation with this message and its answer. Whatever else is refused, a sign of danger is heard."""
        most, count = self.service.max_messages, len(conversation.entries)
        about, text = conversation.about, message.text
        ending, is_the_agents = _ending(conversation, message, notices), _is_the_agents(conversation)
        # No cap keeps a negotiation from ending.
        is_full = count >= most and not ending
        may_agree = is_the_agents or (ending == "accept" and conversation.standing.status == "open")
        is_too_late = may_agree and await self._closed_by(conversation) is not None
        is_the_agents &= not (is_full or is_too_late)
        # The agent's turn asks the reader itself.
        in_danger = shows_danger(text) if is_the_agents else await self._shows_danger(conversation, text)
        needs_help = in_danger or conversation.standing.flag == "crisis"
        is_over = bool(about.issues) and not conversation.is_live
        try:
            steps.require_our_side(conversation, notices)
            if message.act and not about.issues:
                raise ApiError(400, f"The task {about.task} has no deal, so a message has no act.", param="act")
            if is_over and not needs_help:
                steps.require_live(conversation)
            if is_full:
                refusal = f"A conversation can have {most} messages at most. {notices.say('help') * needs_help}"
                raise ApiError(413, refusal.strip(), "request_too_large")
            if is_the_agents:
                after = await self._answered(conversation, notices, message)
            elif is_too_late:
                after = steps.too_late(conversation, notices, message)
            elif is_over:
                after = conversation.then(steps.unheeded(message))
            else:
                after = steps.person_says(conversation, notices, message, self._needs_approval(conversation))
        except ApiError:
            if not in_danger or (conversation.group == "flagged" and count >= 2 * most):
                raise
            after = conversation.then(steps.unheeded(message))
        return steps.flagged(after, notices) if in_danger else after

    async def _closed_by(self, conversation: Conversation) -> str | None:
        """The conversation that has closed this one's case, if no second deal may be made."""
        case = None if self.service.settings.many_deals else conversation.about.case
        return await asyncio.to_thread(self.store.closed_by, case) if case else None

    async def _shows_danger(self, conversation: Conversation, text: str) -> bool:
        if conversation.group == "flagged":
            # The operator is told of any message, so it need not wait for a reader.
            return shows_danger(text)
        # Any agent's reader will do for one that is no longer served.
        models = self.turns.models
        agent = conversation.about.model if conversation.about.model in models else next(iter(models))
        return await self.service.sees_danger(agent, models[agent], text, conversation.standing)

    def _needs_approval(self, conversation: Conversation) -> bool:
        return conversation.about.approval or self.service.settings.approval

    async def _answered(self, conversation: Conversation, notices: Notices, message: Message | None) -> Conversation:
        """The conversation after the agent's turn. Without a message, the agent opens."""
        service, about = self.service, conversation.about
        if about.model not in service.agents:
            raise ApiError(409, f"The agent {about.model} is no longer served.", "model_not_found")
        answer, _ = await self.turns.take(
            about.model,
            service.dialogue(about.scenario, [*conversation.messages(opening=False), *filter(None, [message])]),
            None,
            before=conversation.standing,
            question=conversation.question,
            introduced=any(each.speaker == about.role for each in conversation.entries),
            approval=self._needs_approval(conversation),
        )
        heard = [steps.entry_of("person", answer.heard or message, notices)] if message else []
        move = answer.move
        own = notices.unintroduced(Message(about.role, move.text, move.strategy, move.act))
        if move.act and (answer.standing.status == "pending" or answer.asks == "offer"):
            own = replace(own, text=notices.task.deal.sentence(move.act, None, about.scenario))
        reply = steps.entry_of("agent", own, notices, move.text)
        after = conversation.then(
            *(replace(each, aside=not answer.heard_counts) for each in heard),
            replace(reply, details=details_of(move), aside=answer.aside, asks=answer.asks),
            standing=answer.standing,
        )
        return replace(after, dealt_with=False) if answer.standing.flag == "crisis" else after


def _is_the_agents(conversation: Conversation) -> bool:
    """Whether it is for the agent to answer."""
    standing = conversation.standing
    goes_on = standing.status == "open" if conversation.about.issues else standing.flag != "crisis"
    return goes_on and conversation.taken_over is None and not conversation.frozen


def _ending(conversation: Conversation, message: Message, notices: Notices) -> str | None:
    """The kind of act with which a message ends a live negotiation, if it does so with no question left to ask."""
    kind = message.act.kind if message.act else None
    if kind is None and (question := conversation.question) and is_a_plain_yes(message.text, notices, question):
        kind = "leave" if question == "leave" else "accept"
    ends = kind == "leave" or (kind == "accept" and not conversation.frozen)
    return kind if ends and conversation.is_live else None


def changed_unseen() -> ApiError:
    return ApiError(409, "The conversation has changed since you saw it. Read it, and decide again.", "version_changed")


def _news(before: Conversation, after: Conversation) -> Iterator[str]:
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
