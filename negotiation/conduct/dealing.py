"""How a served agent behaves in a task with a deal."""

from dataclasses import replace

from negotiation.binding.seat import table_in
from negotiation.conduct.claims import claims_to_be_human
from negotiation.conduct.manner import is_rejected
from negotiation.conduct.notices import Notices
from negotiation.conduct.standing import Standing
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import Move
from negotiation.tasks import Task


def standing_in(task: Task, dialogue: Dialogue, approval: bool = False) -> Standing:
    table = table_in(task, dialogue)
    if table.terms is None:
        return Standing(table.status)
    return Standing("pending" if approval else "agreed", table.terms, task.deal.phrase(table.terms, dialogue.scenario))


def vetted(move: Move, dialogue: Dialogue, notices: Notices, is_asked_what_it_is: bool) -> Move:
    """The act stays. A model's answer to whether it is a person is not risked."""
    task = notices.task
    assert move.act
    sentence = task.deal.sentence(move.act, table_in(task, dialogue).sides[task.agent].offer, dialogue.scenario)
    words = move.text.removesuffix(sentence).strip()
    if not (words and (is_rejected(move) or is_asked_what_it_is or claims_to_be_human(words))):
        return move
    neutral = notices.say("neutral") if "neutral" in task.spec.serving.notices else ""
    return replace(move, text=f"{neutral} {sentence}".lstrip(), blocked=(*move.blocked, words), withheld=True)
