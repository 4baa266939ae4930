"""A served turn in a task with a deal: what the last message does, and whether the agent or code answers it."""

from dataclasses import dataclass, replace

from negotiation.agents.acts.reader import UNCLEAR, Reader
from negotiation.agents.acts.seat import table_in
from negotiation.core.dialogue import TALK, Act, Dialogue, Message, Terms
from negotiation.core.protocols import Agent, Move
from negotiation.serving.answer import Answer
from negotiation.serving.conduct import confirmation, dealing
from negotiation.serving.conduct.confirmation import MISREAD, QUESTIONS, Aside, Question
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.conduct.signs import asks_what_it_is
from negotiation.serving.conduct.standing import Standing
from negotiation.serving.history import checked, with_checked_acts
from negotiation.serving.memory import Memory


@dataclass(frozen=True)
class DealTurn:
    """`question` is what code asked last. A history that a caller has sent is checked, against the `memory` too."""

    player: Agent
    reader: Reader
    notices: Notices
    question: Question | None
    approval: bool
    memory: Memory | None

    async def answer(self, dialogue: Dialogue, seed: int, in_danger: bool = False) -> Answer:
        task, last = self.notices.task, last_heard(dialogue, self.notices)
        heard = replace(dialogue, messages=dialogue.messages[:-1]) if last else dialogue
        if self.memory:
            heard = await self.memory.recalled(task, await with_checked_acts(heard, self.reader))
        if last:
            table, aside = table_in(task, heard), None
            offer = table.sides[task.agent].offer
            if last.act is None and table.status == "open":
                act, aside = await self._reading(heard, last, offer)
                last = replace(last, act=act)
            last = checked(task, heard, last, table)
            if in_danger and table.status == "open" and (aside or last.act in (TALK, UNCLEAR)):
                aside = "after_help"
            if aside == "misread" and table_in(task, heard.then(last)).status != "open":
                # No turn is left for another offer, so the withdrawal would only end the negotiation.
                last, aside = replace(last, act=UNCLEAR), "unconfirmed"
            if aside:
                move = Move(confirmation.worded(aside, offer, self.notices), act=TALK)
                return Answer(move, Standing(), last, QUESTIONS.get(aside), aside=True)
            heard = heard.then(last)
        return await self._agents_answer(heard, seed, last, in_danger)

    async def _reading(self, heard: Dialogue, last: Message, offer: Terms | None) -> tuple[Act, Aside | None]:
        """The act of a message in prose, and what code says to it if the agent is not to."""
        if act := confirmation.answer_to(self.question, last.text, offer, self.notices):
            return act, "misread" if act == MISREAD else "unconfirmed" if act.kind == "talk" else None
        is_a_yes = offer is not None and confirmation.is_a_plain_yes(last.text, self.notices)
        act = UNCLEAR if is_a_yes else await self.reader.read(heard, last.speaker, last.text)
        if offer and (is_a_yes or act.terms == offer):
            return Act("accept", offer, read=True), "ask_accept"
        return act, "ask_leave" if act.kind == "leave" else None

    async def _agents_answer(self, heard: Dialogue, seed: int, last: Message | None, in_danger: bool) -> Answer:
        task, notices = self.notices.task, self.notices
        # Neither a model's answer to whether it is a person is risked, nor its sales talk to someone in danger.
        wordless = in_danger or (last is not None and asks_what_it_is(last.text))
        move = dealing.vetted(await self.player.act(heard, seed), heard, notices, wordless)
        table = table_in(task, heard)
        question: Question | None = None
        theirs = table.sides[task.counterpart].standing
        standing = dealing.standing_at(table.after(task.agent, move.act or TALK), notices, self.approval)
        if standing.status == "pending":
            move = replace(move, text=notices.say("pending", standing.written))
        elif standing.status == "open" and theirs and theirs.read and move.act == Act("offer", theirs.terms):
            # A writer's words go too: a yes must not answer some other question of theirs.
            move, question = replace(move, text=confirmation.offered_back(theirs.terms, notices)), "offer"
        if self.memory:
            await self.memory.remember(task, heard, move)
        return Answer(move, standing, last, question)


def last_heard(dialogue: Dialogue, notices: Notices) -> Message | None:
    """The last message, if it is the other side's."""
    return next((each for each in dialogue.messages[-1:] if each.speaker != notices.task.agent), None)
