"""The states of human dialogues that are worth searching from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.seeds import digest, random_for
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record


def as_dialogue(task: Task, record: Record) -> Dialogue:
    """A human dialogue as the agent would meet it: after the task's opening, with speakers alternating."""
    assert record.scenario
    opening = task.opening(record.scenario)
    spoken = (message for message in record.messages if message.text)
    return replace(opening, messages=task.as_turns((*opening.messages, *spoken)))


def agent_turns(task: Task, dialogue: Dialogue) -> Iterator[tuple[Dialogue, Message | None]]:
    """Each point, within the turn cap, where the agent is to speak, and what the human said there, if anything."""
    for length in range(dialogue.opening, len(dialogue.messages) + 1):
        before = replace(dialogue, messages=dialogue.messages[:length])
        if task.turns(before) >= task.max_turns:
            return
        if not length or before.messages[-1].speaker != task.agent:
            said = dialogue.messages[length] if length < len(dialogue.messages) else None
            yield before, said if said and said.speaker == task.agent else None


def corpus_roots(task: Task, records: Sequence[Record], seed: int) -> list[Dialogue]:
    """Every distinct open state, one from each dialogue in turn, so that any prefix holds early and late turns."""
    by_dialogue = []
    for record in sorted(records, key=lambda record: digest(seed, record.id)):
        turns = agent_turns(task, as_dialogue(task, record))
        states = [before for before, _ in turns if not task.outcome.is_closed(before)]
        by_dialogue.append(random_for(seed, record.id).sample(states, len(states)))
    distinct: dict[str, Dialogue] = {}
    for layer in zip_longest(*by_dialogue):
        for state in filter(None, layer):
            distinct.setdefault(digest(state.scenario.facts, [message.text for message in state.messages]), state)
    return list(distinct.values())
