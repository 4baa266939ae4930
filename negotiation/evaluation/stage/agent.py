"""What one agent's episodes rest on, beside the protocol: its design, its models, and its own or borrowed weights."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self
from urllib.parse import quote

import pyarrow as pa
from pydantic import BaseModel, Field

from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.design import AgentDesign
from negotiation.agents.judges.checks import CheckResult
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest
from negotiation.core.spec import keyed, unkeyed
from negotiation.evaluation.comparison import grouped
from negotiation.game.schedules import Script
from negotiation.llm.engines.weights import identity_of
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import Row, Shards, encoded, new_shard_name
from negotiation.stages.base import Recorded, Result
from negotiation.stages.cases import ScriptTuning
from negotiation.stages.endpoints import serving, weights_of
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task

_SHAPE_AN_AGENT = ("counterpart", "wording", "models", "generation", "votes", "reflexion", "search")
LINK = "weights"
"""The link to the folder whose weights a run has borrowed."""


def design_to_remember(settings: Settings, agent: str) -> dict[str, Any]:
    """The settings that shape an agent. The defaults are among them, since a later release may have others."""
    recipe = settings.as_recipe()
    designs = {name: parts for name, parts in recipe["designs"].items() if name == agent}
    own = {"designs": designs, "eval": {"guard_rewrites": settings.eval.guard_rewrites}}
    return {section: recipe[section] for section in _SHAPE_AN_AGENT} | own


def table_of(agent: str, table: str = "episodes") -> str:
    """The folder of an agent's rows. Its name may be an address."""
    return f"{table}/{quote(agent, safe='')}"


def done_in(shards: Shards, key: str = "index", *more: str) -> dict[Any, Row]:
    """The items that a table holds, by their `key`. Those of a damaged file are not done."""
    shards.set_damaged_aside()
    return {row[key]: row for row in shards.rows([key, *more])}


def save_by_agent(folder: RunFolder, table: str, schema: pa.Schema, rows: Iterable[Row]) -> None:
    for agent, own in grouped((row["agent"], encoded(row)) for row in rows).items():
        folder.shards(table_of(agent, table)).write(new_shard_name(), own, schema)


class AgentResult(Result):
    """An agent's record. `design` holds the settings that it played with, and `prices` those of a million tokens, by
    role. `errors` are the first few that a user's agent raised, each with an episode that shows it."""

    untuned: bool = False
    script: Script | None = None
    script_is_tuned: bool = True
    design: dict[str, Any] = Field(default_factory=dict)
    prices: dict[str, tuple[float, float]] = Field(default_factory=dict)
    critic_check: CheckResult | None = None
    errors: dict[str, int] = Field(default_factory=dict)
    corpus: dict[str, Any] = Field(default_factory=dict)
    corpus_intervals: dict[str, list[float]] = Field(default_factory=dict)
    corpus_scored: list[Any] = Field(default_factory=list)
    shown: list[str] = Field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Entrant(Recorded):
    """One of the agents that an evaluation plays."""

    design: AgentDesign
    task: Task
    tuning: ScriptTuning | None = keyed(default=True)
    known: Mapping[str, Any] = unkeyed()
    """What its result holds before it plays."""

    @classmethod
    def of(cls, setup: Setup, design: AgentDesign) -> Self:
        # Stored results name the writer's model even where the user's code replaces it.
        named = [*[design.writer] * design.replaces_its_writer, *design.roles]
        roles = setup.roles(named, design.steered_role)
        prices = {name: (role.named.input_price, role.named.output_price) for name, role in roles.by_name.items()}
        tuning = setup.script_tuning if design.parts.plan == "script" else None
        rests_on = [*setup.rests_on(design), *(tuning.source.opponents.needs.trained if tuning else ())]
        return cls(
            name=f"eval/{design.name}",
            outputs=[table_of(design.name), table_of(design.name, "corpus")],
            after=["eval", *(stage for trained in rests_on for stage in trained.stages)],
            roles=roles,
            design=design,
            task=setup.task.reading(design.prompts, ["critics"]),
            tuning=tuning,
            known={
                "code": design.code,
                "untuned": setup.is_untuned(design),
                "design": design_to_remember(setup.settings, design.name),
                "prices": {name: both for name, both in prices.items() if None not in both},
            },
        )

    def inputs(self, folder: RunFolder) -> str:
        planner = identity_of(str(folder.place(self.design.planner.folder))) if self.design.planner else None
        roles = dict.fromkeys(role for role in (self.design.writer, self.design.worder) if role in self.roles.by_name)
        weights = [weights_of(self.roles[str(role)].located(folder)) for role in roles]
        script = borrowed_script(folder, self.name)
        return ", ".join(filter(None, [*weights, self.known["code"], planner, script and digest(script)]))

    def tune_script(self, workspace: Workspace) -> None:
        """Tunes the script once, or borrows it, and keeps its numbers in the agent's record."""
        if not self.tuning or self.script(workspace.folder):
            return
        script = borrowed = borrowed_script(workspace.folder, self.name)
        if not borrowed:
            with serving(workspace, self.tuning.source.roles) as endpoints:
                script = asdict(ScriptTuning(self.tuning.source.located(workspace.folder)).tuned(endpoints))
        workspace.folder.record(self.name, script=script, script_is_tuned=bool(borrowed) or self.tuning.has_cases)

    def script(self, folder: RunFolder) -> Script | None:
        return AgentResult.of(folder, self.name).script if self.tuning else None

    def calls_a_turn(self, arena: Arena) -> dict[str, float]:
        """An estimate of the agent's own calls, by the section of `models` that pays for them."""
        design, calls = self.design, defaultdict[str, float](float)
        is_steered = design.writer in self.roles.by_name and bool(self.roles[design.writer].model.steered)
        for role, count in design.calls_a_turn(arena, is_steered).items():
            speaks = role in (design.writer, design.worder) and role in self.roles.by_name
            calls[self.roles[role].section.removeprefix("models.") if speaks else role] += count
        return calls


class Borrowed(BaseModel):
    """Weights from another run: its `name` as the user gave it, and the `side` that they were made for."""

    name: str
    side: str
    identities: dict[str, str]

    @classmethod
    def of(cls, folder: RunFolder) -> Self | None:
        return cls.model_validate(folder.manifest["weights"]) if "weights" in folder.manifest else None

    def changed_in(self, source: RunFolder) -> list[str]:
        now = identities(source)
        return [name for name, played in self.identities.items() if now.get(name) != played]

    def notes(self, folder: RunFolder) -> Iterator[str]:
        seat = f", which were made for the {self.side}" * (self.side != folder.stages["eval"]["fingerprint"]["side"])
        yield f"The agents played with the weights of {self.name}{seat}."
        changed = list(self.identities)
        with suppress(UserError):
            changed = self.changed_in(RunFolder(folder.place(LINK).location))
        if changed:
            yield f"The weights of {self.name} have changed or moved since they played here: {', '.join(changed)}."


def identities(folder: RunFolder) -> dict[str, str]:
    """A digest of each thing that was learned in the folder: weights by their output, and scripts by their record."""
    outputs = [output for stage in folder.trained for output in folder.stages[stage]["outputs"]]
    scripts = {stage: digest(record["script"]) for stage, record in folder.stages.items() if record.get("script")}
    return {output: identity_of(str(folder.place(output))) for output in outputs} | scripts


def borrowed_script(folder: RunFolder, stage: str) -> Any:
    """The numbers that an agent's script has in the folder whose weights this one plays, if any."""
    source = RunFolder(folder.place(LINK).location) if Borrowed.of(folder) else None
    return source and source.stages.get(stage, {}).get("script")
