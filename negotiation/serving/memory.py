"""What the server knows of a history that a caller sends: digests of what its agents have said."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace

from negotiation.agents.acts.seat import acts_in, empty_table
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.protocols import Move
from negotiation.core.seeds import GrowingDigest, digest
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
        """The history with the agent's own strategies. Raises BadHistory for an act that is not the agent's."""
        messages, keys = list(heard.messages), dict(self._keys(task, heard))
        wanted = [key for both in keys.values() for key in both if key]
        known = await asyncio.to_thread(self.store.recall, wanted) if self.store and wanted else {}
        table = empty_table(task)
        for place, (speaker, act, is_turn) in enumerate(acts_in(task, heard) if task.has_a_deal else ()):
            if place in keys and messages[place].act and table.is_open:
                is_beyond = act.terms and not task.deal.position(heard.scenario, task.agent).allows(act.terms)
                if is_beyond or (keys[place][0] and keys[place][0] not in known):
                    raise BadHistory(
                        "The conversation holds an act that this agent did not make. Send back all of it, unchanged."
                    )
            table = table.after(speaker, act, is_turn)
        for place, (_, of_words) in keys.items():
            if known.get(of_words) and not messages[place].strategy:
                messages[place] = replace(messages[place], strategy=known[of_words])
        return replace(heard, messages=tuple(messages))

    async def remember(self, task: Task, heard: Dialogue, move: Move) -> None:
        answered = heard.then(Message(task.agent, move.text, act=move.act))
        for _, (of_terms, of_words) in self._keys(task, answered, len(heard.messages)):
            said = {key: strategy for key, strategy in ((of_terms, None), (of_words, move.strategy)) if key}
            if self.store and said:
                await asyncio.to_thread(self.store.remember, said)

    def _keys(self, task: Task, dialogue: Dialogue, first: int = 0) -> Iterator[tuple[int, tuple[str, str]]]:
        """For each of the agent's messages from the `first` on: its place, and digests of its terms and of its words,
        each empty where it is not needed. They rest on what the other side had said, so that no caller learns what
        another was offered, and on the turn, since an agent gives more away in later ones."""
        theirs, turns = GrowingDigest(task.spec.name, dict(dialogue.scenario.facts)), 0
        for place, message in enumerate(dialogue.messages):
            if message.speaker != task.agent:
                theirs.append(plainly_spaced(message.text))
                continue
            if place >= max(first, self.scripted):
                context, act = theirs.digest(turns), message.act
                of_terms = context + digest(act.terms) if self.secret and act else ""
                yield place, (of_terms, context + digest(plainly_spaced(message.text)) if self.strategies else "")
            turns += place >= dialogue.opening
