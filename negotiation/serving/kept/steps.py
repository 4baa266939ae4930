"""The changes to a kept conversation in which no agent speaks: the operator's steps, and the other side's messages
to the operator. Each returns the changed conversation, or the same one if there is nothing to do."""

from dataclasses import replace

from negotiation.core.dialogue import LEAVE, TALK, Act, Message, Terms
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.conduct.dealing import standing_at
from negotiation.serving.conduct.history import BadHistory, checked
from negotiation.serving.conduct.manner import after_a_promise
from negotiation.serving.conduct.notices import Notices, Standing, Status, answer_to, offered_back
from negotiation.serving.conduct.signs import asks_what_it_is
from negotiation.serving.kept.record import Author, Conversation, Entry


def decided(conversation: Conversation, notices: Notices, approves: bool) -> Conversation:
    standing = conversation.standing
    status: Status = "agreed" if approves else "declined"
    if standing.status == status:
        return conversation
    if standing.status != "pending":
        raise ApiError(409, f"No deal is waiting for approval: the conversation is {standing.status}.", "not_pending")
    text = notices.say("approved" if approves else "declined", standing.written)
    return conversation.told("operator", text, replace(standing, status=status))


def taken_over(conversation: Conversation, notices: Notices) -> Conversation:
    """Silences the agent and withdraws its offer, so that any deal is on terms that the operator has named."""
    if conversation.taken_over is not None:
        return conversation
    text, taken = notices.say("taken_over"), replace(conversation, taken_over=len(conversation.entries))
    if not conversation.about.issues or (conversation.standing.flag == "crisis" and not conversation.is_live):
        return taken.told("operator", text)
    require_live(conversation)
    return withdrawn(taken, "operator", f"{text} {notices.say('withdrawn')}")


def dealt_with(conversation: Conversation, notices: Notices) -> Conversation:
    """Takes a sign of danger off the top of the list. The other side is told nothing."""
    if conversation.standing.flag != "crisis":
        raise ApiError(409, "The conversation has shown no sign of danger.", "not_flagged")
    return conversation if conversation.dealt_with else replace(conversation, dealt_with=True)


def operator_says(
    conversation: Conversation, notices: Notices, text: str, act: Act | None, beyond_limit: bool
) -> Conversation:
    about, status = conversation.about, conversation.standing.status
    if conversation.taken_over is None:
        raise ApiError(409, "Take the conversation over first.", "not_taken_over")
    kind = act.kind if act else "talk"
    if not about.issues and act and kind != "leave":
        raise ApiError(400, f"The task {about.task} has no deal, so the only act is leave.", param="act")
    # The end of a negotiation is not the end of talking to someone who is in danger.
    if about.issues and (kind != "talk" or conversation.standing.flag != "crisis"):
        require_live(conversation)
    if status == "pending":
        require_only_talk(act, "Approve or decline it.")
    if about.issues and status == "open" and not conversation.frozen:
        return _act(conversation, notices, Message(about.role, text, act=act or TALK), beyond_limit)
    if kind in ("offer", "accept"):
        raise ApiError(409, f"{conversation.trouble} You can only write, or leave.", "frozen")
    entry = entry_of("operator", Message(about.role, text or notices.say("expired")), notices)
    return conversation.then(entry, standing=Standing("left") if kind == "leave" and status != "pledged" else None)


def _act(conversation: Conversation, notices: Notices, message: Message, beyond_limit: bool) -> Conversation:
    about, table = conversation.about, conversation.table
    act = _checked(conversation, notices, message).act or TALK
    if act.terms and not beyond_limit and (beyond := beyond_the_limit(conversation, notices, act.terms)):
        advice = "Send beyond_limit: true if you mean them."
        raise ApiError(409, f"These terms are beyond the limit: {'; '.join(beyond)}. {advice}", "beyond_limit")
    theirs = table.sides[about.other_role].standing
    if offers_back := bool(act.kind == "accept" and theirs and theirs.read):
        act, sentence = Act("offer", act.terms), offered_back(act.terms, notices)
    else:
        sentence = notices.task.deal.sentence(act, table.sides[about.role].offer, about.scenario)
    entry = entry_of("operator", Message(about.role, f"{message.text} {sentence}".lstrip(), act=act), notices)
    said = conversation.then(replace(entry, asks="offer" if offers_back else None))
    return _by_the_table(said, notices, approval=False)


def beyond_the_limit(conversation: Conversation, notices: Notices, terms: Terms) -> list[str]:
    """Those of the terms that are beyond this side's limits, as people read them."""
    about, deal = conversation.about, notices.task.deal
    if conversation.frozen:
        return ["unknown, since they cannot be checked against today's limits"]
    position = deal.position(about.scenario, about.role)
    beyond = [name for name, interest, _ in position.parts if interest.worth(terms[name]) < 0]
    if not beyond and not position.allows(terms):
        return ["all together, which are worth less than no deal"]
    return [deal.phrase({name: terms[name]}, about.scenario) for name in beyond]


def could_be_mistaken(before: Conversation, after: Conversation) -> bool:
    """Whether a step might do something else than was meant, had the conversation changed unseen: it undoes a deal,
    settles one that has replaced another or cannot be checked, or sets a sign of danger aside."""
    if before.standing.status != "pending" or after.standing.status == "pending":
        return after.dealt_with != before.dealt_with
    has_had_another = any(
        each.act and each.act.kind == "accept" and not each.aside for each in before.entries[: before.undone]
    )
    return after.standing.status == "open" or has_had_another or bool(before.trouble)


def person_says(conversation: Conversation, notices: Notices, message: Message, approval: bool) -> Conversation:
    """Adds a message to the operator, or one while a deal is pending. A person will read the words, so only a typed act
    counts, and a plain yes to the operator's question."""
    standing, act = conversation.standing, message.act
    if conversation.about.issues and act and act.kind == "leave":
        said = None if conversation.frozen else entry_of("person", _checked(conversation, notices, message), notices)
        return conversation.then(said or unheeded(message, LEAVE), standing=Standing("left"))
    if conversation.frozen and conversation.is_live:
        return _answered(conversation.then(unheeded(message)), notices, notices.say("referred"))
    if not conversation.about.issues:
        return _in_a_talk(conversation, notices, message)
    if standing.status == "pending":
        require_only_talk(act, "To withdraw from it, leave.")
    elif act is None and conversation.question:
        offer = conversation.table.sides[conversation.about.role].offer
        message = replace(message, act=answer_to(conversation.question, message.text, offer, notices))
    entry = entry_of("person", _checked(conversation, notices, message), notices)
    if standing.status != "pending":
        return _by_the_table(conversation.then(entry), notices, approval)
    pending = f"{notices.say('pending', standing.written)} {notices.say('may_leave')}"
    return _answered(conversation.then(replace(entry, aside=True)), notices, pending)


def _in_a_talk(conversation: Conversation, notices: Notices, message: Message) -> Conversation:
    standing, said = conversation.standing, conversation.then(entry_of("person", message, notices))
    if standing.status == "stopped" and conversation.taken_over is None:
        text = notices.say("help")
        return said.told("agent", notices.introduced(text) if asks_what_it_is(message.text) else text)
    if standing.flag or not notices.task.spec.serving.gift:
        return said
    return said.then(standing=after_a_promise(standing, message.text, conversation.entries[-1].text))


def _answered(conversation: Conversation, notices: Notices, text: str) -> Conversation:
    return conversation.told("agent", notices.introduced(text)) if conversation.taken_over is None else conversation


def unheeded(message: Message, does: Act | None = None) -> Entry:
    """The other side's message, kept for a person to read. Its own act does nothing, and is shown as it came."""
    act = message.act
    terms = [f"{name} {value}" for name, value in act.terms.items()] if act else []
    typed = f"({', '.join([act.kind, *terms])})" if act and act.kind != "talk" else ""
    return Entry("person", message.speaker, f"{message.text} {typed}".strip(), "", does, aside=does is None)


def too_late(conversation: Conversation, notices: Notices, message: Message) -> Conversation:
    """Ends a conversation about a case that another one has closed."""
    text = f"{notices.say('case_closed')} {notices.task.deal.sentence(LEAVE, None, notices.scenario)}"
    return conversation.then(unheeded(message)).told("agent", text, Standing("left"), LEAVE)


def flagged(conversation: Conversation, notices: Notices) -> Conversation:
    """Puts the conversation before the operator, after a sign of danger in its last message. Unless the answer has the
    help lines, they follow."""
    last, standing = conversation.entries[-1], conversation.standing
    standing = replace(standing, flag="crisis") if conversation.about.issues else Standing("stopped", flag="crisis")
    after = replace(conversation, dealt_with=False).then(standing=standing)
    has_help = last.author == "agent" and notices.is_in("help", last.text)
    return after if has_help else after.told("agent", notices.say("help"))


def withdrawn(conversation: Conversation, author: Author, text: str) -> Conversation:
    """Withdraws this side's offer, and undoes a pending deal."""
    return conversation.told(author, text, Standing(), Act("talk", withdraws=True))


def require_our_side(conversation: Conversation, notices: Notices) -> None:
    if notices.task.agent != conversation.about.role:
        raise ApiError(409, "The server's task has changed since this conversation began.", "task_changed")


def require_live(conversation: Conversation) -> None:
    if not conversation.is_live:
        raise ApiError(409, f"The conversation is over: it is {conversation.standing.status}.", "conversation_closed")


def require_only_talk(act: Act | None, advice: str) -> None:
    if act and act.kind != "talk":
        raise ApiError(409, f"The deal is waiting for approval. {advice}", "pending")


def _checked(conversation: Conversation, notices: Notices, message: Message) -> Message:
    try:
        return checked(notices.task, conversation.about.scenario, message, conversation.table)
    except BadHistory as error:
        raise ApiError(400, str(error), param="act") from error


def _by_the_table(conversation: Conversation, notices: Notices, approval: bool) -> Conversation:
    """The conversation with the status that its acts give it."""
    if (standing := standing_at(conversation.table, notices, approval)).status == "pending":
        return conversation.told("operator", notices.say("pending", standing.written), standing)
    return conversation.then(standing=standing)


def entry_of(author: Author, message: Message, notices: Notices, shown: str | None = None) -> Entry:
    """A message as it is kept. `shown` is its text with code's notices."""
    act = message.act
    written = notices.task.deal.phrase(act.terms, notices.scenario) if act and act.terms else ""
    return Entry(author, message.speaker, shown or message.text, message.text, act, written, message.strategy)
