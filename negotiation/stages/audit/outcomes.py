"""Putting the dialogues of a human corpus to the judge, and scoring its verdicts against how they really ended."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from negotiation.client.endpoint import Endpoint
from negotiation.corpora import Record
from negotiation.errors import UserError
from negotiation.evaluation.audit_outcomes import Judged, estimator_agreement, score_verdicts
from negotiation.runtime.progress import Progress
from negotiation.runtime.shards import new_shard_name
from negotiation.seeds import digest
from negotiation.stages.audit.verdict_job import OTHER, OWN, VERDICTS, VerdictJob, as_the_judge_sees, verdict_in
from negotiation.stages.context import Run
from negotiation.stages.data import Split, read_records
from negotiation.stages.models import estimators_in_use, model_fingerprint
from negotiation.stages.spread import Work, spread

_STAGE = "outcomes"


def judge_fingerprint(run: Run) -> dict[str, Any]:
    """What decides the judge's verdict on a given dialogue."""
    fingerprint = {"task": run.task.spec.name} | model_fingerprint(run, ["judge"])
    fingerprint |= run.setting_values(
        "protocol", "eval.threshold", "votes.samples", "votes.temperature", "votes.min_mass"
    )
    return fingerprint | run.task.wording(["observer", "options", "yes_or_no", "deal", "price", "split", "share"])


@dataclass(frozen=True)
class OutcomeAudit:
    run: Run
    source: str

    @cached_property
    def _records(self) -> tuple[Record, ...]:
        return read_records(self.run.task, Path(self.source).expanduser(), self.run.settings.data)

    @cached_property
    def known(self) -> list[Record]:
        """The dialogues that have a true outcome, shuffled so that a prefix is a fair sample."""
        known = (record for record in self._records if record.outcome)
        return sorted(known, key=lambda record: digest(self.run.settings.seed, record.id))

    @property
    def sample(self) -> list[Record]:
        return self.known[: self.run.settings.limit]

    @property
    def tables(self) -> list[str]:
        return [OWN, OTHER] if self.run.settings.audit.both_estimators else [OWN]

    def begin(self, endpoints: Mapping[str, Endpoint] | None = None) -> None:
        run = self.run
        fingerprint = judge_fingerprint(run) | run.setting_values("seed")
        fingerprint["data.test"] = Split(self.source, tuple(self.known)).content
        if endpoints:
            if run.settings.audit.both_estimators and endpoints["judge"].abilities.estimator != "logprobs":
                raise UserError(
                    "audit.both_estimators needs log-probabilities. The judge's server gives none, or "
                    "models.judge.estimator is votes."
                )
            fingerprint |= estimators_in_use(endpoints, ["judge"])
        run.folder.begin(_STAGE, fingerprint, [OWN, OTHER])

    def left_to_judge(self) -> list[tuple[str, Record]]:
        for table in self.tables:
            self.run.folder.shards(table).set_damaged_aside()
        done = {table: self._rows(table) for table in self.tables}
        return [(table, record) for record in self.sample for table in self.tables if record.id not in done[table]]

    def judge(self, endpoints: Mapping[str, Endpoint]) -> None:
        run, todo, total = self.run, self.left_to_judge(), len(self.sample) * len(self.tables)

        def save(results: list[tuple[str, dict[str, Any]]]) -> None:
            for table in {table for table, _ in results}:
                rows = [row for own, row in results if own == table]
                run.folder.shards(table).write(new_shard_name(), rows, VERDICTS)

        progress = Progress("Auditing", total, "verdicts", done=total - len(todo))
        work = Work(_STAGE, VerdictJob(run.task, run.settings), save, lambda item: f"dialogue {item[1].id}")
        spread(run, work, todo, {"judge": endpoints["judge"]}, progress)
        if left := self.left_to_judge():
            raise UserError(f"{len(left)} verdicts are missing. Run the same command again.")

    def result(self) -> dict[str, Any]:
        task, used = self.run.task, self.run.folder.stages[_STAGE]["fingerprint"]
        cases, scores = self._scored(OWN)
        result = {
            "corpus": self.source,
            "task": task.spec.name,
            "truth": cases[0].truth.source,
            "judge": used["models.judge.name"],
            "protocol": used["protocol"],
            "threshold": used["eval.threshold"],
            "seed": used["seed"],
            "dialogues": len(cases),
            "available": len(self.known),
            "without_outcome": len(self._records) - len(self.known),
            "without_messages": sum(not record.messages for record in self.sample),
            "listings": len({case.listing for case in cases}),
            "successes": sum(case.truth.success for case in cases),
            **scores,
        }
        if OTHER in self.tables:
            others, other_scores = self._scored(OTHER)
            result["other_estimator"] = other_scores | {"agreement": estimator_agreement(cases, others)}
        return result

    def _rows(self, table: str) -> dict[str, dict[str, Any]]:
        return {row["dialogue_id"]: row for row in self.run.folder.shards(table).rows()}

    def _scored(self, table: str) -> tuple[list[Judged], dict[str, Any]]:
        rows, task = self._rows(table), self.run.task
        cases = [
            Judged(as_the_judge_sees(task, record), record.messages, record.outcome, verdict_in(rows[record.id]))
            for record in self.sample
            if record.outcome
        ]
        stops = dict(Counter(rows[record.id]["stop"] for record in self.sample))
        return cases, score_verdicts(cases, task.price) | {"stops": stops}
