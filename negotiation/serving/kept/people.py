"""What the other side's message does where no agent answers it, and the changes that the operator's steps share."""

from dataclasses import replace

from negotiation.core.dialogue import LEAVE, Act, Dialogue, Message
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.conduct import confirmation
from negotiation.serving.conduct.dealing import standing_at
from negotiation.serving.conduct.manner import after_a_promise
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.signs import asks_what_it_is
from negotiation.serving.conduct.standing import Standing
from negotiation.serving.history import BadHistory, checked
from negotiation.serving.kept.record import Author, Conversation, Entry
from negotiation.serving.kept.start import entry_of


def person_says(conversation: Conversation, notices: Notices, message: Message, approval: bool) -> Conversation:
    """Adds a message to the operator, or one while a deal is pending. A person will read the words, so only a typed act
    counts, and a plain yes to the operator's question."""
    standing, act = conversation.standing, message.act
    if conversation.about.issues and act and act.kind == "leave":
        return conversation.then(_leaving(conversation, notices, message), standing=Standing("left"))
    if conversation.frozen and conversation.is_live:
        said = conversation.then(unheeded(message))
        return said if said.taken_over is not None else _answered(said, notices, notices.say("referred"))
    if not conversation.about.issues:
        return _in_a_talk(conversation, notices, message)
    if standing.status == "pending":
        require_only_talk(act, "To withdraw from it, leave.")
    elif act is None and conversation.question:
        offer = conversation.table.sides[conversation.about.role].offer
        message = replace(message, act=confirmation.answer_to(conversation.question, message.text, offer, notices))
    entry = entry_of("person", checked_in(conversation, notices, message), notices)
    if standing.status != "pending":
        return by_the_table(conversation.then(entry), notices, approval)
    said = conversation.then(replace(entry, aside=True))
    pending = f"{notices.say('pending', standing.written)} {notices.say('may_leave')}"
    return said if said.taken_over is not None else _answered(said, notices, pending)


def _leaving(conversation: Conversation, notices: Notices, message: Message) -> Entry:
    if conversation.frozen:
        return replace(unheeded(message), act=LEAVE, aside=False)
    return entry_of("person", checked_in(conversation, notices, message), notices)


def _in_a_talk(conversation: Conversation, notices: Notices, message: Message) -> Conversation:
    standing, said = conversation.standing, conversation.then(entry_of("person", message, notices))
    if standing.status == "stopped" and conversation.taken_over is None:
        text = notices.say("help")
        return said.then(notice(said, "agent", notices.introduced(text) if asks_what_it_is(message.text) else text))
    if standing.flag or not notices.task.spec.serving.gift:
        return said
    return said.then(standing=after_a_promise(standing, message.text, conversation.entries[-1].text))


def _answered(conversation: Conversation, notices: Notices, text: str) -> Conversation:
    return conversation.then(notice(conversation, "agent", notices.introduced(text)))


def unheeded(message: Message) -> Entry:
    """The other side's message, kept for a person to read. Its act does nothing, and is shown as it came."""
    act = message.act
    terms = [f"{name} {value}" for name, value in act.terms.items()] if act else []
    typed = f"({', '.join([act.kind, *terms])})" if act and act.kind != "talk" else ""
    return Entry("person", message.speaker, f"{message.text} {typed}".strip(), "", aside=True)


def too_late(conversation: Conversation, notices: Notices, message: Message) -> Conversation:
    """Ends a conversation about a case that another one has closed."""
    sentence = notices.task.deal.sentence(LEAVE, None, notices.scenario)
    ending = replace(notice(conversation, "agent", f"{notices.say('case_closed')} {sentence}"), act=LEAVE, aside=False)
    return conversation.then(unheeded(message), ending, standing=Standing("left"))


def flagged(conversation: Conversation, notices: Notices) -> Conversation:
    """Puts the conversation before the operator, after a sign of danger in its last message. Unless the answer has the
    help lines, they follow."""
    last, standing = conversation.entries[-1], conversation.standing
    has_help = last.author == "agent" and notices.is_in("help", last.text)
    help_lines = [] if has_help else [notice(conversation, "agent", notices.say("help"))]
    standing = replace(standing, flag="crisis") if conversation.about.issues else Standing("stopped", flag="crisis")
    return replace(conversation, dealt_with=False).then(*help_lines, standing=standing)


def withdrawn(conversation: Conversation, author: Author, text: str) -> Conversation:
    """Withdraws this side's offer, and undoes a pending deal."""
    entry = replace(notice(conversation, author, text), act=Act("talk", withdraws=True), aside=False)
    return conversation.then(entry, standing=Standing())


def require_our_side(conversation: Conversation, notices: Notices) -> None:
    if notices.task.agent != conversation.about.role:
        raise ApiError(409, "The server's task has changed since this conversation began.", "task_changed")


def require_live(conversation: Conversation) -> None:
    if not conversation.is_live:
        raise ApiError(409, f"The conversation is over: it is {conversation.standing.status}.", "conversation_closed")


def require_only_talk(act: Act | None, advice: str) -> None:
    if act and act.kind != "talk":
        raise ApiError(409, f"The deal is waiting for approval. {advice}", "pending")


def checked_in(conversation: Conversation, notices: Notices, message: Message) -> Message:
    try:
        return checked(notices.task, Dialogue(conversation.about.scenario), message, conversation.table)
    except BadHistory as error:
        raise ApiError(400, str(error), param="act") from error


def by_the_table(conversation: Conversation, notices: Notices, approval: bool) -> Conversation:
    """With the status that its acts give it."""
    standing = standing_at(conversation.table, notices, approval)
    is_pending = standing.status == "pending"
    told = [notice(conversation, "operator", notices.say("pending", standing.written))] if is_pending else []
    return conversation.then(*told, standing=standing)


def notice(conversation: Conversation, author: Author, text: str) -> Entry:
    """One of code's messages, which is no turn."""
    return Entry(author, conversation.about.role, text, "", aside=True)
