"""Who answers the other side's message in a kept conversation: the agent, code, or nobody but the operator."""

import asyncio
from dataclasses import dataclass, replace

from negotiation.core.dialogue import Message
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.conduct.confirmation import is_a_plain_yes
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.signs import shows_danger
from negotiation.serving.kept import people
from negotiation.serving.kept.record import Conversation
from negotiation.serving.kept.start import entry_of
from negotiation.serving.kept.store import Store
from negotiation.serving.turns import Turns
from negotiation.serving.wire import details_of


@dataclass(frozen=True)
class Hearing:
    turns: Turns
    store: Store

    async def heard(self, conversation: Conversation, notices: Notices, message: Message) -> Conversation:
        """The conversation with this message and its answer. Whatever else is refused, a sign of danger is heard."""
        most, count = self.turns.service.max_messages, len(conversation.entries)
        ending, is_the_agents = _ending(conversation, message, notices), _is_the_agents(conversation)
        # No cap keeps a negotiation from ending.
        is_full = count >= most and not ending
        may_agree = is_the_agents or (ending == "accept" and conversation.standing.status == "open")
        is_too_late = may_agree and await self.rival(conversation) is not None
        is_the_agents &= not (is_full or is_too_late)
        # The agent's turn asks the reader itself.
        in_danger = (
            shows_danger(message.text) if is_the_agents else await self._shows_danger(conversation, message.text)
        )
        needs_help = in_danger or conversation.standing.flag == "crisis"
        is_over = bool(conversation.about.issues) and not conversation.is_live
        try:
            people.require_our_side(conversation, notices)
            if message.act and not conversation.about.issues:
                raise ApiError(
                    400, f"The task {conversation.about.task} has no deal, so a message has no act.", param="act"
                )
            if is_over and not needs_help:
                people.require_live(conversation)
            if is_full:
                refusal = f"A conversation can have {most} messages at most. {notices.say('help') * needs_help}"
                raise ApiError(413, refusal.strip(), "request_too_large")
            if is_the_agents:
                after = await self.answered(conversation, notices, message)
            elif is_too_late:
                after = people.too_late(conversation, notices, message)
            elif is_over:
                after = conversation.then(people.unheeded(message))
            else:
                after = people.person_says(conversation, notices, message, self._needs_approval(conversation))
        except ApiError:
            if not in_danger or (conversation.group == "flagged" and count >= 2 * most):
                raise
            after = conversation.then(people.unheeded(message))
        return people.flagged(after, notices) if in_danger else after

    async def rival(self, conversation: Conversation) -> str | None:
        """The conversation that has closed this one's case, if no second deal may be made."""
        case = None if self.turns.service.settings.many_deals else conversation.about.case
        return await asyncio.to_thread(self.store.closed_by, case) if case else None

    async def _shows_danger(self, conversation: Conversation, text: str) -> bool:
        if conversation.group == "flagged":
            # The operator is told of any message, so it need not wait for a reader.
            return shows_danger(text)
        return await self.turns.sees_danger(conversation.about.model, text, conversation.standing)

    def _needs_approval(self, conversation: Conversation) -> bool:
        return conversation.about.approval or self.turns.service.settings.approval

    async def answered(self, conversation: Conversation, notices: Notices, message: Message | None) -> Conversation:
        """The conversation after the agent's turn. Without a message, the agent opens."""
        service, about = self.turns.service, conversation.about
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
        heard = [entry_of("person", answer.heard or message, notices)] if message else []
        move = answer.move
        own = notices.unintroduced(Message(about.role, move.text, move.strategy, move.act))
        if move.act and (answer.standing.status == "pending" or answer.asks == "offer"):
            own = replace(own, text=notices.task.deal.sentence(move.act, None, about.scenario))
        reply = entry_of("agent", own, notices, move.text)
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
