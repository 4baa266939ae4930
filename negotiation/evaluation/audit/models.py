"""The parts of an audit that ask models: cases with known answers, and a human corpus with true outcomes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.outcome import Judging, OutcomeJudge, verdict_prompts
from negotiation.agents.search.roots import as_dialogue
from negotiation.config import DataSettings
from negotiation.core.dialogue import Verdict
from negotiation.core.errors import ItemStopped, UserError
from negotiation.core.protocols import Model, Models
from negotiation.core.seeds import derive_seed, digest
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.evaluation.audit.outcome_figures import Judged, estimator_agreement, score_verdicts
from negotiation.evaluation.comparison import grouped
from negotiation.evaluation.stage.agent import done_in
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.progress import Progress
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import new_shard_name
from negotiation.stages.base import Recorded, note_servers
from negotiation.stages.data import Split, read_records
from negotiation.stages.endpoints import checked
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Work, Workspace, fan_out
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


@dataclass(frozen=True, kw_only=True)
class Check(Recorded):
    """A role's test on known cases. It has no files, so a change of fingerprint drops its result and is not refused."""

    task: Task
    judging: Judging
    critics: int = keyed("reflexion.critics")
    examples: bool = keyed("reflexion.examples")
    role: str = unkeyed()
    calls: int = unkeyed()

    def ask(self, workspace: Workspace, endpoints: Mapping[str, Endpoint]) -> None:
        role = self.role
        note_servers(workspace, self, endpoints, [role])
        estimator = "votes" if role == "judge" and self.judging.votes_only else endpoints[role].abilities.estimator
        marks = checked(self.task, self.judging, endpoints, role, self.critics, self.examples)
        assert marks
        workspace.folder.record(self.name, result={"model": self.roles[role].identity, "estimator": estimator, **marks})


def checks_of(setup: Setup) -> list[Check]:
    """A check for each role that has cases."""
    cases, critics = setup.task.spec.checks, setup.settings.reflexion.critics
    calls = {"judge": len(cases.judge), "critic": len(cases.critic) * critics} if cases else {}
    return [
        Check(
            name=f"check/{role}",
            outputs=[],
            after=[],
            roles=setup.roles([role]),
            task=setup.task.reading(setup.task.spec.prompts, ["critics", "checks"]),
            judging=Judging.of(setup.settings),
            critics=critics * (role == "critic"),
            examples=setup.settings.reflexion.examples and role == "critic",
            role=role,
            calls=count,
        )
        for role, count in calls.items()
        if count
    ]


@dataclass(frozen=True)
class VerdictJob:
    task: Task
    judging: Judging
    seed: int

    async def __call__(self, item: tuple[str, Record], models: Models) -> tuple[str, dict[str, Any]]:
        table, record = item
        assert record.outcome
        dialogue = self.task.view(as_dialogue(self.task, record), None)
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


@dataclass(frozen=True, kw_only=True)
class OutcomeAudit(Recorded):
    """The judge's verdicts on a corpus, against how its dialogues really ended."""

    task: Task
    judging: Judging
    seed: int
    data: DataSettings = unkeyed()
    """It is keyed by the content of `data.test`."""
    most: int | None = unkeyed()
    tables: list[str] = unkeyed()

    @classmethod
    def of(cls, setup: Setup) -> Self:
        settings = setup.settings
        return cls(
            name="outcomes",
            outputs=[OWN, OTHER],
            after=[],
            roles=setup.roles(["judge"]),
            task=setup.task.reading(verdict_prompts(setup.task)),
            judging=Judging.of(settings),
            seed=settings.seed,
            data=settings.data,
            most=settings.limit,
            tables=[OWN, OTHER] if settings.audit.both_estimators else [OWN],
        )

    def also_rests_on(self) -> Fingerprint:
        return {"task": self.task.spec.name, "data.test": Split(self.source, tuple(self.known)).content}

    @property
    def source(self) -> str:
        return str(self.data.test)

    @cached_property
    def _records(self) -> tuple[Record, ...]:
        return read_records(self.task, Path(self.source).expanduser(), self.data)

    @cached_property
    def known(self) -> list[Record]:
        """The dialogues that have a true outcome, shuffled so that a prefix is a fair sample."""
        known = (record for record in self._records if record.outcome)
        return sorted(known, key=lambda record: digest(self.seed, record.id))

    @property
    def sample(self) -> list[Record]:
        return self.known[: self.most]

    def settle(self, workspace: Workspace, endpoints: Mapping[str, Endpoint]) -> None:
        if OTHER in self.tables and endpoints["judge"].abilities.estimator != "logprobs":
            raise UserError(
                "audit.both_estimators needs log-probabilities. The judge's server gives none, or "
                "models.judge.estimator is votes."
            )
        note_servers(workspace, self, endpoints, ["judge"])

    def left_to_judge(self, folder: RunFolder) -> list[tuple[str, Record]]:
        done = {table: done_in(folder.shards(table), "dialogue_id") for table in self.tables}
        return [(table, record) for record in self.sample for table in self.tables if record.id not in done[table]]

    def judge(self, workspace: Workspace, endpoints: Mapping[str, Endpoint]) -> None:
        folder = workspace.folder
        todo, total = self.left_to_judge(folder), len(self.sample) * len(self.tables)

        def save(results: list[tuple[str, dict[str, Any]]]) -> None:
            for table, rows in grouped(results).items():
                folder.shards(table).write(new_shard_name(), rows, VERDICTS)

        progress = Progress("Auditing", total, "verdicts", done=total - len(todo))
        job = VerdictJob(self.task, self.judging, self.seed)
        work = Work(self.name, job, save, lambda item: f"dialogue {item[1].id}")
        fan_out(workspace, work, todo, {"judge": endpoints["judge"]}, progress)
        if left := self.left_to_judge(folder):
            raise UserError(f"{len(left)} verdicts are missing. Run the same command again.")

    def result(self, folder: RunFolder) -> dict[str, Any]:
        cases, scores = self._scored(folder, OWN)
        result = {
            "corpus": self.source,
            "task": self.task.spec.name,
            "truth": cases[0].truth.source,
            "judge": self.roles["judge"].identity,
            "protocol": self.judging.protocol,
            "threshold": self.judging.threshold,
            "seed": self.seed,
            "dialogues": len(cases),
            "available": len(self.known),
            "without_outcome": len(self._records) - len(self.known),
            "without_messages": sum(not record.messages for record in self.sample),
            "listings": len({case.listing for case in cases}),
            "successes": sum(case.truth.success for case in cases),
            **scores,
        }
        if OTHER in self.tables:
            others, other_scores = self._scored(folder, OTHER)
            result["other_estimator"] = other_scores | {"agreement": estimator_agreement(cases, others)}
        return result

    def _scored(self, folder: RunFolder, table: str) -> tuple[list[Judged], dict[str, Any]]:
        rows, task, cases = {row["dialogue_id"]: row for row in folder.shards(table).rows()}, self.task, []
        for record in self.sample:
            assert record.outcome
            found = [rows[record.id][name] for name in ("status", "estimator", "price", "score", "probability")]
            seen = task.view(as_dialogue(task, record), None)
            cases.append(Judged(seen, record.messages, record.outcome, Verdict(*found) if found[0] else None))
        stops = dict(Counter(rows[record.id]["stop"] for record in self.sample))
        return cases, score_verdicts(cases, task.outcome.names.anchor) | {"stops": stops}
