"""What the readers of files are told of a task."""

from negotiation.config import DataSettings
from negotiation.corpora import Vocabulary
from negotiation.tasks import Task


def vocabulary_of(task: Task, data: DataSettings) -> Vocabulary:
    facts = {name: fact.type for name, fact in task.spec.facts.items()}
    return Vocabulary(data, facts, (task.agent, task.counterpart), task.strategies)
