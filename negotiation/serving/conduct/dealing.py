"""A served turn in a task with a deal: what the last message does, and whether the agent or code answers it."""

from dataclasses import dataclass, replace

from negotiation.agents.acts.reader import UNCLEAR, Reader
from negotiation.agents.acts.seat import table_in
from negotiation.core.dialogue import LEAVE, TALK, Act, Dialogue, Message, Terms
from negotiation.core.protocols import Agent, Move
from negotiation.game.table import Table
from negotiation.serving.conduct.history import Memory, checked
from negotiation.serving.conduct.manner import claims_to_be_human, is_rejected
from negotiation.serving.conduct.notices import (
    MISREAD,
    QUESTIONS,
    Answer,
    Aside,
    Notices,
    Question,
    Standing,
    answer_to,
    is_a_plain_yes,
    offered_back,
    speaks_as_code,
    worded,
)
from negotiation.serving.conduct.signs import asks_what_it_is


def standing_at(table: Table, notices: Notices, approval: bool) -> Standing:
    if table.terms is None:
        # With its last word, a side that leaves only says that the turns have run out.
        has_run_out = table.left and table.last and table.last == table.last_word and table.is_last_word(table.last)
        return Standing("expired" if has_run_out else table.status)
    written = notices.task.deal.phrase(table.terms, notices.scenario)
    return Standing("pending" if approval else "agreed", table.terms, written)


@dataclass(frozen=True)
class DealTurn:
    """One turn of the `player`, after code's latest `question`. A history that a caller has sent has a `memory`."""

    player: Agent
    reader: Reader
    notices: Notices
    question: Question | None
    approval: bool
    memory: Memory | None

    async def answer(self, heard: Dialogue, last: Message | None, seed: int, in_danger: bool = False) -> Answer:
        """The answer to the other side's `last` message, after those that were `heard` before it."""
        task = self.notices.task
        if self.memory:
            heard = await self.memory.recalled(heard, self.reader)
        if last:
            table, aside = table_in(task, heard), None
            offer = table.sides[task.agent].offer
            if last.act is None and table.status == "open":
                act, aside = await self._reading(heard, last, offer)
                last = replace(last, act=act)
            last = checked(task, heard.scenario, last, table)
            if in_danger and table.status == "open" and (aside or last.act in (TALK, UNCLEAR)):
                aside = "after_help"
            if aside == "misread" and table_in(task, heard.then(last)).status != "open":
                # No turn is left for another offer, so the withdrawal would only end the negotiation.
                last, aside = replace(last, act=UNCLEAR), "unconfirmed"
            if aside:
                move = Move(worded(aside, offer, self.notices), act=TALK)
                return Answer(move, Standing(), last, QUESTIONS.get(aside), aside=True)
            heard = heard.then(last)
        return await self._agents_answer(heard, seed, last, in_danger)

    async def _reading(self, heard: Dialogue, last: Message, offer: Terms | None) -> tuple[Act, Aside | None]:
        """The act of a message in prose, and what code says to it if the agent is not to."""
        if act := answer_to(self.question, last.text, offer, self.notices):
            return act, "misread" if act == MISREAD else "unconfirmed" if act.kind == "talk" else None
        is_a_yes = offer is not None and is_a_plain_yes(last.text, self.notices)
        act = UNCLEAR if is_a_yes else await self.reader.read(heard, last.speaker, last.text)
        if offer and (is_a_yes or act.terms == offer):
            return Act("accept", offer, read=True), "ask_accept"
        if offer and act == UNCLEAR and self._cannot_read(last.text, heard):
            return act, "unread"
        return act, "ask_leave" if act.kind == "leave" else None

    def _cannot_read(self, text: str, heard: Dialogue) -> bool:
        """Whether a text in which no act was found may hold one all the same, since only code's sentences are read."""
        task, scenario = self.notices.task, heard.scenario
        if self.reader.model or task.deal.is_read_by_rule:
            return False
        return task.deal.act_stated(text, task.deal.position(scenario, task.agent).issues, scenario) != TALK

    async def _agents_answer(self, heard: Dialogue, seed: int, last: Message | None, in_danger: bool) -> Answer:
        task, notices = self.notices.task, self.notices
        # Neither a model's answer to whether it is a person is risked, nor its sales talk to someone in danger.
        wordless = in_danger or (last is not None and asks_what_it_is(last.text))
        table = table_in(task, heard)
        move = self._vetted(await self.player.act(heard, seed), table, wordless)
        question: Question | None = None
        theirs = table.sides[task.counterpart].standing
        standing = standing_at(table.after(task.agent, move.act or TALK), notices, self.approval)
        if standing.status == "pending":
            move = replace(move, text=notices.say("pending", standing.written))
        elif standing.status == "expired" and move.act != LEAVE and table.last_word == task.agent:
            # It must not say that its offer stays.
            move = replace(move, text=task.deal.sentence(LEAVE, None, notices.scenario), act=LEAVE)
        elif standing.status == "open" and theirs and theirs.read and move.act == Act("offer", theirs.terms):
            # A writer's words go too: a yes must not answer some other question of theirs.
            move, question = replace(move, text=offered_back(theirs.terms, notices)), "offer"
        if self.memory:
            await self.memory.remember(task, heard, move)
        return Answer(move, standing, last, question)

    def _vetted(self, move: Move, table: Table, wordless: bool) -> Move:
        """The move without words that may not go out, or without any if it is to be `wordless`. The act stays."""
        task, notices = self.notices.task, self.notices
        assert move.act
        sentence = task.deal.sentence(move.act, table.sides[task.agent].offer, notices.scenario)
        words = move.text.removesuffix(sentence).strip()
        if not words:
            return move
        if not (is_rejected(move) or wordless or claims_to_be_human(words) or speaks_as_code(words, notices)):
            return move
        neutral = notices.say("neutral") if "neutral" in task.spec.serving.notices else ""
        return replace(move, text=f"{neutral} {sentence}".lstrip(), blocked=(*move.blocked, words), withheld=True)
