"""The changes to a conversation that ask no agent: the operator's decisions, and what people say to each other."""

from dataclasses import replace

from negotiation.conduct.manner import after_a_promise
from negotiation.conduct.notices import Notices
from negotiation.conduct.signs import shows_danger
from negotiation.conduct.standing import Standing, Status
from negotiation.core.dialogue import TALK, Act, Dialogue, Message
from negotiation.engines.schema import ApiError
from negotiation.serving.history import BadHistory, checked
from negotiation.serving.kept.record import Author, Conversation, Entry
from negotiation.serving.kept.start import entry_of


def decided(conversation: Conversation, notices: Notices, approves: bool) -> Conversation:
    standing = conversation.standing
    status: Status = "agreed" if approves else "declined"
    if standing.status == status:
        return conversation
    if standing.status != "pending":
        raise ApiError(409, f"No deal is waiting for approval: the conversation is {standing.status}.", "not_pending")
    notice = _notice(conversation, "operator", notices.say("approved" if approves else "declined", standing.written))
    return conversation.then(notice, standing=replace(standing, status=status))


def taken_over(conversation: Conversation, notices: Notices) -> Conversation:
    """The agent's offer is withdrawn, so that any deal from here on is on terms that the operator has named."""
    if conversation.taken_over is not None:
        return conversation
    text, act, standing = notices.say("taken_over"), None, conversation.standing
    if conversation.about.issues:
        require_unclosed(conversation)
        text, act, standing = f"{text} {notices.say('withdrawn')}", Act("talk", withdraws=True), Standing()
    notice = replace(_notice(conversation, "operator", text), act=act)
    return replace(conversation, taken_over=len(conversation.entries)).then(notice, standing=standing)


def operator_says(
    conversation: Conversation, notices: Notices, text: str, act: Act | None, beyond_limit: bool
) -> Conversation:
    about, task = conversation.about, notices.task
    if conversation.taken_over is None:
        raise ApiError(409, "Take the conversation over first.", "not_taken_over")
    if not about.issues:
        if act and act.kind != "leave":
            raise ApiError(400, f"The task {about.task} has no deal, so the only act is leave.", param="act")
        entry = entry_of("operator", Message(about.role, text or notices.say("expired")), notices)
        closes = act and conversation.standing.status != "pledged"
        return conversation.then(entry, standing=Standing("left", flag=conversation.standing.flag) if closes else None)
    require_unclosed(conversation)
    if conversation.standing.status == "pending":
        _require_only_talk(act, "Approve or decline it.")
        return conversation.then(entry_of("operator", Message(about.role, text), notices))
    table, message = conversation.table, _checked(conversation, notices, Message(about.role, text, act=act or TALK))
    act = message.act or TALK
    if act.terms and not beyond_limit and not task.deal.position(about.scenario, about.role).allows(act.terms):
        raise ApiError(
            409, "These terms are beyond the limit. Send beyond_limit: true if you mean them.", "beyond_limit"
        )
    if act.kind == "accept" and (theirs := table.sides[about.other_role].standing) and theirs.read:
        act = Act("offer", act.terms)
    sentence = task.deal.sentence(act, table.sides[about.role].offer, about.scenario)
    message = Message(about.role, f"{text} {sentence}".lstrip(), act=act)
    return _by_the_table(conversation.then(entry_of("operator", message, notices)), notices, approval=False)


def person_says(conversation: Conversation, notices: Notices, message: Message, approval: bool) -> Conversation:
    """To the operator, or while a deal is pending. A person will read the words, so only a typed act counts."""
    standing = conversation.standing
    if not conversation.about.issues:
        said = conversation.then(entry_of("person", message, notices))
        if standing.status != "stopped" and shows_danger(message.text):
            help_text = _notice(said, "agent", notices.say("help"))
            return said.then(help_text, standing=Standing("stopped", flag="crisis"))
        if standing.flag or not notices.task.spec.serving.gift:
            return said
        return said.then(standing=after_a_promise(standing, message.text, conversation.entries[-1].text))
    leaves = message.act is not None and message.act.kind == "leave"
    if standing.status == "pending" and not leaves:
        _require_only_talk(message.act, "To withdraw from it, leave.")
    said = conversation.then(entry_of("person", _checked(conversation, notices, message), notices))
    if standing.status != "pending":
        return _by_the_table(said, notices, approval)
    if leaves:
        return said.then(standing=Standing("left"))
    pending = f"{notices.say('pending', standing.written)} {notices.say('may_leave')}"
    return said if said.taken_over is not None else said.then(_notice(said, "agent", notices.introduced(pending)))


def require_unclosed(conversation: Conversation) -> None:
    if conversation.group == "closed":
        raise ApiError(409, f"The conversation is over: it is {conversation.standing.status}.", "conversation_closed")


def _require_only_talk(act: Act | None, advice: str) -> None:
    if act and act.kind != "talk":
        raise ApiError(409, f"The deal is waiting for approval. {advice}", "pending")


def _checked(conversation: Conversation, notices: Notices, message: Message) -> Message:
    try:
        return checked(notices.task, Dialogue(conversation.about.scenario), message, conversation.table)
    except BadHistory as error:
        raise ApiError(400, str(error), param="act") from error


def _by_the_table(conversation: Conversation, notices: Notices, approval: bool) -> Conversation:
    if (table := conversation.table).terms is None:
        return conversation.then(standing=Standing(table.status))
    written = notices.task.deal.phrase(table.terms, conversation.about.scenario)
    told = [_notice(conversation, "operator", notices.say("pending", written))] * approval
    return conversation.then(*told, standing=Standing("pending" if approval else "agreed", table.terms, written))


def _notice(conversation: Conversation, author: Author, text: str) -> Entry:
    return Entry(author, conversation.about.role, text, "")
