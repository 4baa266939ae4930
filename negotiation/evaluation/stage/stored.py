"""What a run folder keeps of an evaluation: its protocol, and its episodes as rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter

from negotiation.config import DataSettings
from negotiation.core.episode import Episode, Turn, agents_stop, is_agents_failure
from negotiation.core.errors import UserError
from negotiation.core.spec import as_stored
from negotiation.evaluation.stage.agent import AgentResult, table_of
from negotiation.language.amounts import written_sum
from negotiation.language.sentences import written_figure
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import Row, decoded
from negotiation.stages.base import Result
from negotiation.tasks import Task, load_task

_EPISODE = TypeAdapter(Episode)
_OF_A_TURN = {each.name for each in fields(Turn)}
_AS_THEY_ARE = (
    "agent",
    "index",
    "persona_type",
    "persona",
    "stop",
    "max_turns",
    "lessons",
    "agent_usage",
    "usage",
    "node",
    "role",
    "limits",
)
_DERIVED = ("scenario_id", "listing", "facts", "success", "turns", "opening", "transcript", "terms")


class Protocol(BaseModel):
    """The conditions under which all the agents of a run played."""

    name: str
    task: str
    agent_role: str
    counterpart_role: str
    counterpart: str
    judge: str | None
    estimator: str | None
    threshold: float
    max_turns: int
    split: str
    scenarios: str
    seed: int
    acts: str = "text"


class Subject(BaseModel):
    """What a report must know of its task. The defaults are for an unknown one.

    If some scenarios are the user's, only the `public` facts may be passed on. `amounts` are the facts, and `issues`
    the issues, that are sums in the `currency`.
    """

    is_the_users: bool = True
    public: list[str] = []
    amounts: list[str] = []
    issues: list[str] = []
    currency: str | None = None
    listings: str = "scenarios"

    @classmethod
    def of(cls, task: Task, data: DataSettings) -> Self:
        currencies = task.deal.priced_issues if task.has_a_deal else {}
        currency = next(iter(currencies.values()), None)
        return cls(
            is_the_users=not task.is_built_in or any((data.train, data.valid, data.test)),
            public=[name for name, owner in task.spec.owners.items() if owner is None],
            amounts=[name for name in task.spec.owners if task.spec.type_of(name) == "amount"],
            issues=[issue for issue, own in currencies.items() if own == currency],
            currency=currency,
            listings="listings" if "list_price" in task.spec.facts and task.is_built_in else "scenarios",
        )

    def written(self, value: float, name: str = "price") -> str:
        """Writes the value of a fact or an issue."""
        if self.currency and name in (*self.amounts, *self.issues):
            return written_figure(float(value), "en", self.currency)
        return written_sum(value, grouping=",")


class EvaluationResult(Result):
    """The record of the latest evaluation. `episodes` is its size, and `rated` says that each message was rated."""

    protocol: Protocol
    episodes: int
    rated: bool
    anchor: str | None
    subject: Subject | None = None
    """None in a folder that was made before this was recorded."""


def as_row(episode: Episode) -> dict[str, Any]:
    """An episode as it is stored. Each score is a column, and each reading a key of its turn."""
    scenario, turns = episode.opening.scenario, as_stored(episode.turns)
    for turn in turns:
        turn |= turn.pop("readings", {})
    derived = (
        scenario.id,
        scenario.listing,
        scenario.facts,
        episode.success,
        len(turns),
        episode.opening.messages,
        turns,
        episode.turns[-1].verdict.terms if episode.turns and episode.turns[-1].verdict else None,
    )
    row = {name: getattr(episode, name) for name in _AS_THEY_ARE} | dict(zip(_DERIVED, derived, strict=True))
    return {name: as_stored(value) for name, value in (row | dict(episode.scores)).items()}


def from_row(row: Mapping[str, Any]) -> Episode:
    scenario = {"id": row["scenario_id"], "listing": row["listing"], "facts": row["facts"]}
    known = {name: row[name] for name in _AS_THEY_ARE if name in row}
    known["opening"] = {"scenario": scenario, "messages": row["opening"], "opening": len(row["opening"])}
    known["turns"] = [
        turn | {"readings": {name: value for name, value in turn.items() if name not in _OF_A_TURN}}
        for turn in row["transcript"]
    ]
    scores = {name: value for name, value in row.items() if name not in _AS_THEY_ARE + _DERIVED and value is not None}
    return _EPISODE.validate_python(known | {"scores": scores})


def read_episodes(folder: RunFolder) -> dict[str, list[Episode]]:
    """Each agent's episodes in order, up to the size of the latest evaluation."""
    by_agent = {}
    for name in [stage.removeprefix("eval/") for stage in folder.stages if stage.startswith("eval/")]:
        count = EvaluationResult.of(folder, "eval").episodes
        if rows := [row for row in folder.shards(table_of(name)).rows() if row["index"] < count]:
            by_agent[name] = sorted(map(decoded, rows), key=lambda row: row["index"])
    if not by_agent:
        raise UserError(f"{folder.name} has no episodes. Run `negotiate eval` first, or set `out`.")
    _score_agents_failures(folder, [row for rows in by_agent.values() for row in rows])
    # An agent that was played again keeps its place in the table.
    asked = folder.manifest["settings"]["agents"]
    order = [name for name in by_agent if name not in asked] + [name for name in asked if name in by_agent]
    prices = {name: AgentResult.of(folder, f"eval/{name}").prices for name in order}
    return {name: [priced(from_row(row), prices[name]) for row in by_agent[name]] for name in order}


def priced(episode: Episode, prices: Mapping[str, tuple[float, float]]) -> Episode:
    usage = episode.agent_usage
    if not usage or usage.keys() - prices.keys():
        return episode
    costs = (
        used["prompt_tokens"] * prices[role][0] + used["completion_tokens"] * prices[role][1]
        for role, used in usage.items()
    )
    return replace(episode, cost=sum(costs) / 1e6)


def _score_agents_failures(folder: RunFolder, rows: Sequence[Row]) -> None:
    """Scores the agent's own failures, which format 1 stored without an outcome. Nor did it say whose model a server
    had refused, but against the rules only the agent has one."""
    result = EvaluationResult.of(folder, "eval")
    alone = result.protocol.counterpart == "rules" and result.protocol.acts == "text"
    unscored = [row for row in rows if row["success"] is None and (alone or is_agents_failure(row["stop"]))]
    if not unscored:
        return
    no_deal = {"sl": 0.0} if result.anchor else {"points": _points_without_a_deal(folder, rows)}
    for row in unscored:
        row |= {"stop": agents_stop(row["stop"]), "success": False, **no_deal}


def _points_without_a_deal(folder: RunFolder, rows: Sequence[Row]) -> float | None:
    """The points for no deal, if the task is a split. They are 0 if no episode shows them and its file is gone."""
    for row in rows:
        if row["success"] is False:
            points: float | None = row["points"]
            return points
    with suppress(UserError):
        task, scenario = load_task(folder.manifest["settings"]["task"]), from_row(rows[0]).opening.scenario
        return task.outcome.scores(scenario, task.agent, None).get("points")
    return 0.0 if any(row["points"] is not None for row in rows) else None
