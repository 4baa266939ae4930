"""The dialogues of a corpus that a stage learns from, and an account of the turns that it cannot use."""

import math
from collections import Counter
from collections.abc import Sequence

from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint
from negotiation.runtime.progress import say
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

# Results rest on how a corpus's messages become turns.
_TURNS_VERSION = 2


def turns_fingerprint(task: Task) -> Fingerprint:
    return {"the version of a corpus's turns": [_TURNS_VERSION, task.max_turns]}


def share_of(records: Sequence[Record], task: Task, seed: int, fraction: float) -> list[Record]:
    """That share of the dialogues in which the agent has a strategy or, where it has none in any, of all."""
    ordered = sorted(records, key=lambda record: digest(seed, record.id))
    labelled = [
        record
        for record in ordered
        if any(each.speaker == task.agent and each.strategy in task.strategies for each in record.messages)
    ] or ordered
    return labelled[: math.ceil(fraction * len(labelled))]


def account_for(who: str, task: Task, records: Sequence[Record], used: int) -> dict[str, int]:
    """Says, and returns by reason, how many of the agent's turns are not among the `used`."""
    turns = [each for record in records for each in task.as_turns(record.messages) if each.speaker == task.agent]
    unlabelled = sum(each.strategy not in task.strategies for each in turns)
    reasons = {"with no strategy of this task": unlabelled}
    reasons["beyond the turn cap, in the opening or empty"] = len(turns) - unlabelled - used
    dropped = +Counter(reasons)
    left_out = f" Left out: {'; '.join(f'{count:,} {why}' for why, count in dropped.items())}." * bool(dropped)
    there = f"{task.agent}'s {len(turns):,} turns in {len(records):,} dialogues"
    say(f"{who} learns from {used:,} of the {there}.{left_out}")
    return dict(dropped)
