"""How well each agent predicts the humans of a corpus: their next strategy, and their words."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean
from typing import Any

from negotiation.agents.builder import Builder
from negotiation.agents.guidance import planner_input
from negotiation.agents.judges.choice import Chooser, strategy_in
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import Models
from negotiation.core.seeds import derive_seed, digest
from negotiation.evaluation.corpus_metrics import bert_scores, intervals_of, reply_metrics, strategy_metrics
from negotiation.evaluation.stage.agent import AgentResult, done_in, save_by_agent, table_of
from negotiation.evaluation.stage.episode_job import ErrorCatcher
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.progress import Progress
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import PREDICTIONS, Row
from negotiation.stages.data import Source
from negotiation.stages.participants import Participant
from negotiation.stages.workspace import Work, Workspace, fan_out

Participants = Mapping[str, Participant]

# Stored scores of another version are worked out again.
_SCORING = 3


@dataclass(frozen=True)
class HumanTurn:
    agent: str
    index: int
    before: Dialogue
    said: Message


@dataclass(frozen=True)
class PredictionJob:
    participants: Participants
    seed: int
    has_a_judge: bool

    async def __call__(self, turn: HumanTurn, models: Models) -> Row:
        row = {"agent": turn.agent, "index": turn.index, "label": turn.said.strategy, "reference": turn.said.text}
        try:
            reply, odds = await self._predicted(turn, models, derive_seed(self.seed, "corpus", turn.index))
        except ItemStopped:
            return row
        return row | {"reply": reply, "probabilities": odds}

    async def _predicted(self, turn: HumanTurn, models: Models, seed: int) -> tuple[str, Sequence[float] | None]:
        participant = self.participants[turn.agent]
        arena, design, planner = participant.arena, participant.design, participant.planner
        task, known = arena.task, arena.task.view(turn.before, arena.task.agent)
        if design.speaks:
            reply = await Builder(design, arena, models, planner).responder().reply(known)
            return reply.text, [reply.probabilities[name] for name in task.strategies]
        move = await ErrorCatcher(participant.agent(models), design).act(known, seed)
        if planner:
            (odds,) = await asyncio.to_thread(planner.first_step_probabilities, [planner_input(known.messages, task)])
            by_name = dict(zip(planner.strategies, odds, strict=True))
            return move.text, [by_name.get(name, 0.0) for name in task.strategies]
        if move.strategy or design.tags or not self.has_a_judge:
            return move.text, [float(name == move.strategy) for name in task.strategies] if move.strategy else None
        judge = Chooser(task.reading(["observer", "options", "strategy_used"]), models["judge"], arena.votes)
        return move.text, await strategy_in(judge, task.view(known.then(Message(task.agent, move.text)), None), seed)


@dataclass(frozen=True)
class Predictions:
    """The corpus turns that each agent predicts. They are scored again if `count` or `bertscore_model` changes."""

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
        done = {name: done_in(folder.shards(table_of(name, "corpus"))) for name in participants}
        return [HumanTurn(name, n, *turn) for n, turn in enumerate(self.turns) for name in done if n not in done[name]]

    def predict(
        self, workspace: Workspace, participants: Participants, todo: list[HumanTurn], endpoints: Mapping[str, Endpoint]
    ) -> None:
        save = partial(save_by_agent, workspace.folder, "corpus", PREDICTIONS)
        job = PredictionJob(participants, self.seed, "judge" in endpoints)
        work = Work("eval", job, save, lambda turn: f"{turn.agent}, corpus turn {turn.index}")
        fan_out(workspace, work, todo, endpoints, Progress("Predicting the corpus", len(todo), "turns"))

    def score(self, folder: RunFolder, participants: Participants) -> None:
        count, scorer = len(self.turns), self.bertscore_model
        for name in participants:
            if not count or AgentResult.of(folder, f"eval/{name}").corpus_scored == [count, scorer, _SCORING]:
                continue
            rows = [row for row in folder.shards(table_of(name, "corpus")).rows() if row["index"] < count]
            failed = sum(row["reply"] is None for row in rows)
            counts = {"examples": len(rows), "failed": failed, "set_aside": count - len(rows)}
            scores: dict[str, float] = {key: value for key, value in counts.items() if value or key == "examples"}
            scoring, listings = self._scoring(rows), [self.turns[row["index"]][0].scenario.listing for row in rows]
            scores, intervals = scores | scoring(range(len(rows))), intervals_of(scoring, listings)
            scored = [len(rows), scorer, _SCORING]
            folder.record(f"eval/{name}", corpus=scores, corpus_intervals=intervals, corpus_scored=scored)

    def _scoring(self, rows: list[Row]) -> Callable[[Sequence[int]], dict[str, float]]:
        """A function that scores the rows at some places. A failed agent's reply is empty. There, and where it named
        no valid strategy, its strategy is wrong."""
        replies, references = [row["reply"] or "" for row in rows], [row["reference"] for row in rows]
        true, odds = [self.turns[row["index"]][1].strategies for row in rows], [row["probabilities"] for row in rows]
        sets, scorer = any(len(each) > 1 for each in true), self.bertscore_model
        by_bert = bert_scores(replies, references, scorer) if any(replies) and scorer else {}

        def scores(places: Sequence[int]) -> dict[str, float]:
            def of(values: Sequence[Any]) -> list[Any]:
                return [values[place] for place in places]

            found = strategy_metrics(of(true), of(odds), self.data.task.strategies, sets) if any(odds) else {}
            found |= reply_metrics(of(replies), of(references))
            return found | {name: fmean(of(own)) for name, own in by_bert.items()}

        return scores
