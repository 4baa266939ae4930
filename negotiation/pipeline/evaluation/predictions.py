"""How well each agent predicts the humans of a corpus: their next strategy, and their words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from negotiation.client.endpoint import Endpoint
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.seeds import digest
from negotiation.evaluation.corpus_metrics import reply_metrics, strategy_metrics
from negotiation.pipeline.evaluation.agent import AgentResult, table_of
from negotiation.pipeline.evaluation.prediction_job import HumanTurn, PredictionJob
from negotiation.runtime.progress import Progress
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.shards import Row, new_shard_name
from negotiation.runtime.store.tables import PREDICTIONS
from negotiation.stage.data import Source
from negotiation.stage.fan_out import Work, fan_out
from negotiation.stage.participants import Participant
from negotiation.stage.workspace import Workspace

Participants = Mapping[str, Participant]

# Stored scores of another version are worked out again.
_SCORING = 2


@dataclass(frozen=True)
class Predictions:
    """They are scored again whenever their `count` or the `bertscore_model` changes."""

    data: Source
    seed: int
    count: int
    bertscore_model: str | None

    @cached_property
    def turns(self) -> list[tuple[Dialogue, Message]]:
        """A seeded sample of the agent's labelled messages after a dialogue's first, as stored and not merged."""
        task = self.data.task
        turns = {
            digest(self.seed, record.id, place): (Dialogue(record.scenario, record.messages[:place]), said)
            for record in self.data.split.records
            for place, said in enumerate(record.messages)
            if place
            and record.scenario
            and said.text
            and said.speaker == task.agent
            and said.strategy in task.strategies
        }
        return [turns[key] for key in sorted(turns)[: self.count]]

    def left(self, folder: RunFolder, participants: Participants) -> list[HumanTurn]:
        done = {}
        for name in participants:
            (stored := folder.shards(table_of(name, "corpus"))).set_damaged_aside()
            done[name] = {row["index"] for row in stored.rows(["index"])}
        return [HumanTurn(name, n, *turn) for n, turn in enumerate(self.turns) for name in done if n not in done[name]]

    def predict(
        self, workspace: Workspace, participants: Participants, todo: list[HumanTurn], endpoints: Mapping[str, Endpoint]
    ) -> None:
        def save(rows: list[Row]) -> None:
            for name in {row["agent"] for row in rows}:
                own = [row for row in rows if row["agent"] == name]
                workspace.folder.shards(table_of(name, "corpus")).write(new_shard_name(), own, PREDICTIONS)

        job = PredictionJob(participants, self.seed)
        work = Work("eval", job, save, lambda turn: f"{turn.agent}, corpus turn {turn.index}")
        fan_out(workspace, work, todo, endpoints, Progress("Predicting the corpus", len(todo), "turns"))

    def score(self, folder: RunFolder, participants: Participants) -> None:
        count, scorer = len(self.turns), self.bertscore_model
        for name, participant in participants.items():
            if not count or AgentResult.of(folder, f"eval/{name}").corpus_scored == [count, scorer, _SCORING]:
                continue
            rows = [row for row in folder.shards(table_of(name, "corpus")).rows() if row["index"] < count]
            failed = sum(row["reply"] is None for row in rows)
            counts = {"examples": len(rows), "failed": failed, "set_aside": count - len(rows)}
            scores = {key: value for key, value in counts.items() if value or key == "examples"}
            scores |= self._scores(rows, ranked=bool(participant.design.planner))
            folder.record(f"eval/{name}", corpus=scores, corpus_scored=[len(rows), scorer, _SCORING])

    def _scores(self, rows: list[Row], ranked: bool) -> dict[str, Any]:
        """A failed agent's reply is empty. There, and where it named no valid strategy, its strategy is wrong."""
        probabilities, scores = [row["probabilities"] for row in rows], {}
        if any(probabilities):
            scores = strategy_metrics([row["label"] for row in rows], probabilities, self.data.task.strategies)
        if not ranked:
            # A single tag ranks nothing.
            scores.pop("macro_auc", None)
        scores |= reply_metrics([row["reply"] or "" for row in rows], [row["reference"] for row in rows])
        answered = [row for row in rows if row["reply"]]
        if answered and (model := self.bertscore_model):
            from negotiation.engines.planners.bertscore import bert_score_f1

            mean = bert_score_f1([row["reply"] for row in answered], [row["reference"] for row in answered], model)
            scores["bert_score"] = mean * len(answered) / len(rows)
        return scores
