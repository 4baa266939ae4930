"""What the server knows of a history that a caller sends: digests of what its agents have said."""

import asyncio
from dataclasses import dataclass, replace

from negotiation.binding.seat import table_in
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.protocols import Move
from negotiation.core.seeds import digest
from negotiation.language.sentences import plainly_spaced
from negotiation.serving.history import BadHistory
from negotiation.serving.kept.store import Store
from negotiation.tasks import Task


@dataclass(frozen=True)
class Memory:
    """Where the facts are `secret`, an act of the agent's counts only if this server made it: if any within the limit
    counted, a caller could find the limit by forging some. The first `scripted` messages are the task's own."""

    store: Store | None = None
    secret: bool = False
    strategies: bool = False
    scripted: int = 0

    async def recalled(self, task: Task, heard: Dialogue) -> Dialogue:
        """With the agent's own strategies. Raises BadHistory for an act that is not the agent's."""
        messages = list(heard.messages)
        own = {
            place: replace(heard, messages=heard.messages[:place])
            for place, message in enumerate(messages)
            if message.speaker == task.agent and place >= self.scripted
        }
        keys = {place: self._keys(task, before, messages[place]) for place, before in own.items()}
        wanted = [key for both in keys.values() for key in both if key]
        known = await asyncio.to_thread(self.store.recall, wanted) if self.store and wanted else {}
        for place, (of_terms, of_words) in keys.items():
            act = messages[place].act
            if act and table_in(task, own[place]).status == "open":
                position = task.deal.position(heard.scenario, task.agent)
                if (of_terms and of_terms not in known) or (act.terms and not position.allows(act.terms)):
                    raise BadHistory(
                        "The conversation holds an act that this agent did not make. Send back all of it, unchanged."
                    )
            messages[place] = replace(messages[place], strategy=messages[place].strategy or known.get(of_words))
        return replace(heard, messages=tuple(messages))

    async def remember(self, task: Task, heard: Dialogue, move: Move) -> None:
        of_terms, of_words = self._keys(task, heard, Message(task.agent, move.text, act=move.act))
        said = {of_terms: None, of_words: move.strategy}
        if self.store and (said := {key: strategy for key, strategy in said.items() if key}):
            await asyncio.to_thread(self.store.remember, said)

    def _keys(self, task: Task, before: Dialogue, message: Message) -> tuple[str, str]:
        """Of its terms and of its words, each empty where it is not needed. They rest on what the other side had
        said, so that no caller learns what another was offered."""
        if not (self.secret or self.strategies):
            return "", ""
        theirs = [plainly_spaced(each.text) for each in before.messages if each.speaker != task.agent]
        # With the turn, since an agent gives more away in later ones.
        context, act = digest(task.spec.name, dict(before.scenario.facts), theirs, task.turns(before)), message.act
        return (
            context + digest(act.terms) if self.secret and act else "",
            context + digest(plainly_spaced(message.text)) if self.strategies else "",
        )
