"""One trial: each stage of its training in a folder that other trials may share, then its own episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from negotiation.commands.resolve import workspace_for
from negotiation.commands.results import metrics_of, published
from negotiation.commands.running import Schedule, for_run
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.seeds import digest
from negotiation.core.spec import Fingerprint
from negotiation.evaluation.ranking import headline
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.client.endpoint import Ledger
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import as_in_format_1
from negotiation.stages.base import Recorded, Result, Stage


@dataclass(frozen=True)
class Trial:
    """`base` has the sweep's folder as its `out`. Folders are named by all that decides their content."""

    base: Settings
    values: Mapping[str, Any]
    split: str = "valid"

    @property
    def agent(self) -> str:
        return self.base.sweep.agent or self.base.agents[-1]

    @cached_property
    def schedule(self) -> Schedule:
        own = {"out": self._path("trials"), "eval.split": self.split}
        return for_run(
            with_values(self.base, {**self.values, **own} | ({"agents": [self.agent]} if self.split == "valid" else {}))
        )

    @property
    def evaluation(self) -> Evaluation:
        return cast(Evaluation, self.schedule.stages[-1])

    @cached_property
    def folders(self) -> dict[str, str]:
        """By stage."""
        found: dict[str, str] = {}
        for stage in self.schedule.stages[:-1]:
            found[stage.name] = self._stage_folder(stage, [found[name] for name in stage.after if name in found])
        evaluation, entrants = self.evaluation, self.evaluation.entrants

        def content(of: Callable[[Recorded], Fingerprint]) -> tuple[object, ...]:
            return list(found.values()), of(evaluation), [(of(each), each.code) for each in entrants], evaluation.count

        return found | {
            "eval": self._named("trials/" if self.split == "valid" else "test/", [evaluation, *entrants], content)
        }

    @property
    def folder(self) -> str:
        return self.folders["eval"]

    def _stage_folder(self, stage: Stage, before: Sequence[str]) -> str:
        return self._named(
            f"stages/{stage.name}-",
            [stage],
            lambda of: ((of(stage), *stage.extent) if stage.extent else of(stage), before),
        )

    def _named(
        self,
        prefix: str,
        parts: Sequence[Recorded],
        content: Callable[[Callable[[Recorded], Fingerprint]], tuple[object, ...]],
    ) -> str:
        """An address is in no fingerprint, but one that is swept stands for another model."""
        addresses = sorted(
            (role.section, role.model.base_url)
            for each in parts
            for role in each.roles.by_name.values()
            if role.model.base_url in self.addresses
        )

        def name(of: Callable[[Recorded], Fingerprint]) -> str:
            return prefix + digest(*content(of), *addresses)[:10]

        earlier = RunFolder(self._path(old := name(lambda each: as_in_format_1(each.name, each.fingerprint))))
        return (
            old
            if all(earlier.holds(each.name, each.fingerprint) for each in parts)
            else name(lambda each: each.fingerprint)
        )

    @property
    def addresses(self) -> set[str]:
        return {str(value).rstrip("/") for name, value in self.values.items() if name.endswith("base_url") and value}

    def _path(self, folder: str) -> str:
        return f"{self.base.out.rstrip('/')}/{folder}"

    def play(self, ledger: Ledger | None) -> dict[str, Any]:
        """Returns what its metrics.json holds. A trial that needs a stage under way in another waits for it."""
        made: dict[str, RunFolder] = {}
        for stage in self.schedule.stages:
            with workspace_for(self.schedule.setup, self._path(self.folders[stage.name]), ledger).working(
                wait=True
            ) as own:
                for name, folder in made.items():
                    if stage is self.evaluation or name in stage.after:
                        own.folder.borrow(folder, name)
                stage.run(own)
                made[stage.name] = own.folder
                metrics = published(own.folder, self.base) if stage is self.evaluation else {}
        return metrics

    def result(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Its row in the table. Training is counted in full, whether or not other trials shared it."""
        folder = RunFolder(self._path(self.folder))
        results = [Result.of(folder, stage) for stage in folder.stages]
        mining = sum(used["calls"] for each in results for used in each.summary.get("usage", {}).values())
        rollouts = sum(row.get("model_calls", 0) for each in results for row in each.summary.get("history", []))
        return {
            "values": dict(self.values),
            "folder": self.folder,
            "headline": headline(metrics["agents"]),
            "figures": metrics["agents"][self.agent],
            "training_calls": round(mining + rollouts),
            "complete": not any(each.set_aside for each in results),
        }

    def scored_again(self, result: dict[str, Any]) -> dict[str, Any]:
        """An earlier result with the figures of its episodes, so that all trials are scored by the same rules."""
        folder = RunFolder(self._path(result["folder"]))
        if not folder.has("episodes"):
            return result
        agents = metrics_of(folder, read_episodes(folder))["agents"]
        return result | {"headline": headline(agents), "figures": agents[self.agent]}
