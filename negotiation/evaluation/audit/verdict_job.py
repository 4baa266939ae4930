"""What an audit actor does with one human dialogue: ask the judge, and make a row of the answer."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from negotiation.agents.episodes.protocol import Judging
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.outcome import OutcomeJudge
from negotiation.agents.search.roots import as_dialogue
from negotiation.core.dialogue import Dialogue, Verdict
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Model, Models
from negotiation.core.seeds import derive_seed
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

# Two tables, so that the second estimator can be added to an audit that has finished.
OWN, OTHER = "verdicts", "verdicts-other-estimator"

VERDICTS = pa.schema(
    [
        ("dialogue_id", pa.string()),
        ("listing", pa.string()),
        ("true_success", pa.bool_()),
        ("true_price", pa.float64()),
        ("stop", pa.string()),
        ("status", pa.string()),
        ("estimator", pa.string()),
        ("price", pa.float64()),
        ("score", pa.float64()),
        ("probability", pa.float64()),
    ]
)


def as_the_judge_sees(task: Task, record: Record) -> Dialogue:
    return task.view(as_dialogue(task, record), None)


def verdict_in(row: Mapping[str, Any]) -> Verdict | None:
    if row["status"] is None:
        return None
    return Verdict(row["status"], row["estimator"], row["price"], row["score"], row["probability"])


@dataclass(frozen=True)
class VerdictJob:
    task: Task
    judging: Judging
    seed: int

    async def __call__(self, item: tuple[str, Record], models: Models) -> tuple[str, dict[str, Any]]:
        table, record = item
        assert record.outcome
        dialogue = as_the_judge_sees(self.task, record)
        # The table is not in the seed: both estimators are shown the options in the same order.
        seed = derive_seed(self.seed, "audit", record.id)
        try:
            verdict = await self._judge(table, models["judge"]).verdict(dialogue, seed)
            stop = "judged" if verdict else "verdict_unreadable"
        except ItemStopped as stopped:
            verdict, stop = None, stopped.reason
        return table, {
            "dialogue_id": record.id,
            "listing": dialogue.scenario.listing,
            "true_success": record.outcome.success,
            "true_price": record.outcome.price,
            "stop": stop,
            **(asdict(verdict) if verdict else {}),
        }

    def _judge(self, table: str, model: Model) -> OutcomeJudge:
        own = self.judging.judge(self.task, model)
        if table == OWN:
            return own
        # Without a veto, which only votes can cast: no log-probability is ever zero.
        chooser = Chooser(self.task, model, self.judging.votes, votes_only=not own.chooser.votes_only)
        return OutcomeJudge(chooser, own.threshold)
