"""An agent under binding acts. Whatever its decider and its writer do, no illegal act goes out, and every message ends
with code's own statement of its act."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from negotiation.agents.acts.deciders import Decider, Decision
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import strategies_for, table_in
from negotiation.agents.acts.writer import OwnWriter, Statement, Wording, Writer, told
from negotiation.core.dialogue import LEAVE, Act, Dialogue, Message
from negotiation.core.protocols import Agent, Move
from negotiation.core.seeds import derive_seed
from negotiation.game.seats import View
from negotiation.tasks import Task


@dataclass(frozen=True)
class Voice:
    """What turns a decision into a message. Without a `writer`, that is the act's sentence alone."""

    task: Task
    reader: Reader
    writer: Writer | OwnWriter | None = None
    refined: Callable[[Wording], Agent] | None = None

    def statement(self, dialogue: Dialogue, view: View, act: Act) -> Statement:
        standing = act.terms if act.kind == "offer" else view.own.offer
        sentence, role = self.task.deal.sentence(act, standing, dialogue.scenario), self.task.agent
        # Words are read as if the offer had been made, so that the terms which they leave out are its own.
        before = dialogue.then(Message(role, sentence, act=act)) if act.kind == "offer" else dialogue
        usual = self.task.deal.usual_price(dialogue.scenario) if self.task.deal.is_read_by_rule else None
        return Statement(act, sentence, standing, view.theirs, partial(self.reader.read, before, role), usual)

    async def say(self, dialogue: Dialogue, view: View, decision: Decision, seed: int) -> Move:
        task, legal = self.task, view.legal(decision.act)
        statement = self.statement(dialogue, view, legal or view.fallback)
        strategy = decision.strategy if legal else None
        if decision.words and legal and not self.refined:
            move = await statement.after(decision.words, told(task, dialogue))
        elif self.writer:
            fits = strategy in strategies_for(task, statement.act, view)
            wording = Wording(self.writer, statement, strategy if fits else None, decision.words if legal else "")
            speaker = self.refined(wording) if self.refined else wording
            move = await speaker.act(told(task, dialogue), derive_seed(seed, "wording"))
        else:
            cue = decision.cue if legal else self._holding_words(dialogue)
            move = Move(f"{cue} {statement.sentence}".lstrip())
        return Move(
            move.text,
            strategy,
            drafts=move.drafts,
            blocked=move.blocked,
            plan=decision.plan,
            thoughts=decision.thoughts,
            act=statement.act,
            choice=decision.choice,
            replaced=legal is None,
            wording=move.wording,
        )

    def _holding_words(self, dialogue: Dialogue) -> str:
        deal, scenario = self.task.deal, dialogue.scenario
        return self.task.fill(deal.holding_words(deal.language_of(scenario)), scenario, None)


@dataclass(frozen=True)
class Player:
    """An agent under binding acts: a decider with a voice."""

    decider: Decider
    voice: Voice

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task, scenario = self.voice.task, dialogue.scenario
        table = table_in(task, dialogue)
        if table.status != "open":
            # The act changes nothing here. It pins the ending in a history that a caller will send again.
            ending = LEAVE if table.terms is None else Act("accept", table.terms)
            return Move(task.deal.sentence(ending, None, scenario), act=ending)
        view = View(table, task.agent, task.position(scenario))
        return await self.voice.say(dialogue, view, await self.decider.decide(dialogue, view, seed), seed)
