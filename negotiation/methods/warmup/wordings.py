"""The warm-up's examples under binding acts, where it teaches the writer."""

from collections.abc import Iterator
from typing import Any

from negotiation.agents.acts.player import Voice
from negotiation.agents.acts.reader import Reader, with_acts
from negotiation.agents.acts.seat import table_in, view_in
from negotiation.agents.acts.writer import told, wording_prompt
from negotiation.agents.search.roots import agent_turns
from negotiation.core.dialogue import TALK, Dialogue
from negotiation.stages.endpoints import finish
from negotiation.tasks import Task


def wordings(task: Task, dialogue: Dialogue) -> Iterator[dict[str, Any]]:
    """For each of the agent's messages, the writer's prompt and the words that stand before the act's sentence. In a
    corpus, the acts are as the rules read them."""
    voice, known = Voice(task, Reader(task)), task.view(dialogue, task.agent)
    for before, said in agent_turns(task, finish(with_acts(known, voice.reader))):
        if said and table_in(task, before).status == "open":
            statement = voice.statement(before, view_in(task, before), said.act or TALK)
            strategy = said.strategy if said.strategy in task.strategies else None
            if words := " ".join(said.text.removesuffix(statement.sentence).split()):
                prompt = wording_prompt(task, told(task, before), statement, strategy)
                yield {"prompt": prompt, "completion": [{"role": "assistant", "content": words}]}
