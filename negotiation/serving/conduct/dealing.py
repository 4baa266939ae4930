"""How a served agent behaves in a task with a deal."""

from dataclasses import replace

from negotiation.agents.acts.seat import table_in
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import Move
from negotiation.game.table import Table
from negotiation.serving.conduct.claims import claims_to_be_human
from negotiation.serving.conduct.confirmation import speaks_as_code
from negotiation.serving.conduct.manner import is_rejected
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.standing import Standing


def standing_at(table: Table, notices: Notices, approval: bool) -> Standing:
    if table.terms is None:
        return Standing(table.status)
    written = notices.task.deal.phrase(table.terms, notices.scenario)
    return Standing("pending" if approval else "agreed", table.terms, written)


def vetted(move: Move, dialogue: Dialogue, notices: Notices, wordless: bool) -> Move:
    """The move without words that may not go out, or without any if it is to be `wordless`. The act stays."""
    task = notices.task
    assert move.act
    sentence = task.deal.sentence(move.act, table_in(task, dialogue).sides[task.agent].offer, dialogue.scenario)
    words = move.text.removesuffix(sentence).strip()
    if not (words and (is_rejected(move) or wordless or claims_to_be_human(words) or speaks_as_code(words, notices))):
        return move
    neutral = notices.say("neutral") if "neutral" in task.spec.serving.notices else ""
    return replace(move, text=f"{neutral} {sentence}".lstrip(), blocked=(*move.blocked, words), withheld=True)
