"""The operator's steps. Each returns the changed conversation, or the same one if there is nothing to do."""

from dataclasses import replace

from negotiation.core.dialogue import TALK, Act, Message, Terms
from negotiation.llm.engines.schema import ApiError
from negotiation.serving.conduct import confirmation
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.standing import Standing, Status
from negotiation.serving.kept import people
from negotiation.serving.kept.record import Conversation
from negotiation.serving.kept.start import entry_of


def decided(conversation: Conversation, notices: Notices, approves: bool) -> Conversation:
    standing = conversation.standing
    status: Status = "agreed" if approves else "declined"
    if standing.status == status:
        return conversation
    if standing.status != "pending":
        raise ApiError(409, f"No deal is waiting for approval: the conversation is {standing.status}.", "not_pending")
    text = notices.say("approved" if approves else "declined", standing.written)
    return conversation.then(people.notice(conversation, "operator", text), standing=replace(standing, status=status))


def taken_over(conversation: Conversation, notices: Notices) -> Conversation:
    """The agent's offer is withdrawn, so that any deal from here on is on terms that the operator has named."""
    if conversation.taken_over is not None:
        return conversation
    text, taken = notices.say("taken_over"), replace(conversation, taken_over=len(conversation.entries))
    if not conversation.about.issues or (conversation.standing.flag == "crisis" and not conversation.is_live):
        return taken.then(people.notice(taken, "operator", text))
    people.require_live(conversation)
    return people.withdrawn(taken, "operator", f"{text} {notices.say('withdrawn')}")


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
        people.require_live(conversation)
    if status == "pending":
        people.require_only_talk(act, "Approve or decline it.")
    if about.issues and status == "open" and not conversation.frozen:
        return _act(conversation, notices, Message(about.role, text, act=act or TALK), beyond_limit)
    if kind in ("offer", "accept"):
        raise ApiError(409, f"{conversation.trouble} You can only write, or leave.", "frozen")
    entry = entry_of("operator", Message(about.role, text or notices.say("expired")), notices)
    return conversation.then(entry, standing=Standing("left") if kind == "leave" and status != "pledged" else None)


def _act(conversation: Conversation, notices: Notices, message: Message, beyond_limit: bool) -> Conversation:
    about, table = conversation.about, conversation.table
    act = people.checked_in(conversation, notices, message).act or TALK
    if act.terms and not beyond_limit and (beyond := beyond_the_limit(conversation, notices, act.terms)):
        advice = "Send beyond_limit: true if you mean them."
        raise ApiError(409, f"These terms are beyond the limit: {'; '.join(beyond)}. {advice}", "beyond_limit")
    theirs = table.sides[about.other_role].standing
    if offers_back := bool(act.kind == "accept" and theirs and theirs.read):
        act, sentence = Act("offer", act.terms), confirmation.offered_back(act.terms, notices)
    else:
        sentence = notices.task.deal.sentence(act, table.sides[about.role].offer, about.scenario)
    entry = entry_of("operator", Message(about.role, f"{message.text} {sentence}".lstrip(), act=act), notices)
    said = conversation.then(replace(entry, asks="offer" if offers_back else None))
    return people.by_the_table(said, notices, approval=False)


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
