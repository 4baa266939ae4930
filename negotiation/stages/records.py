"""Opening a stage's record, and holding its results to the models that gave the first of them."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from negotiation.core.errors import UserError
from negotiation.llm.client.endpoint import Endpoint
from negotiation.stages.base import Recorded, Result
from negotiation.stages.endpoints import probe_servers
from negotiation.stages.workspace import Workspace

Facts = Mapping[str, str]


def begin(workspace: Workspace, stage: Recorded) -> None:
    """Start or resume it. A server that has moved is asked what it serves, even if there is nothing left to do."""
    folder = workspace.folder
    folder.begin(stage.name, stage.fingerprint, stage.outputs, stage.inputs(folder), stage.after)
    _require_same_models(workspace, stage, {})


def note_servers(
    workspace: Workspace, stage: Recorded, endpoints: Mapping[str, Endpoint], choosers: Iterable[str] = ()
) -> None:
    """What is known only once the servers have been asked. `choosers` are the roles whose estimator matters."""
    found = {f"the estimator of {endpoints[role].section}": endpoints[role].abilities.estimator for role in choosers}
    # A steered model gets other prompts, so new items must be steered as the old ones were.
    workspace.folder.require_match(stage.name, stage.roles.steering, stage.outputs, exactly=True)
    workspace.folder.record_estimators(stage.name, found)
    _require_same_models(workspace, stage, endpoints)


def _require_same_models(workspace: Workspace, stage: Recorded, endpoints: Mapping[str, Endpoint]) -> None:
    folder, untold = workspace.folder, Result.of(workspace.folder, stage.name).untold
    served: dict[str, Any] = dict(folder.stages[stage.name].get("served", {}))
    has_results = any(map(folder.has, stage.outputs))
    for name, role in stage.roles.by_name.items():
        model, before = role.model, served.get(role.section)
        known = before if before and has_results and before["name"] == model.name else None
        moved = known and known["address"] != model.base_url
        if role.output or not (moved or name in endpoints):
            continue
        asked = endpoints
        if known and known["facts"] and name not in endpoints:
            asked = probe_servers(workspace, stage.roles.only([name]))
        facts = {"root": model.name} if not model.base_url else asked[name].serves if name in asked else {}
        if known and (same := _same(known["facts"], facts)) is False:
            raise UserError(
                f"{folder.name}/{stage.outputs[0]} was made when {model.name} was {_words(known['facts'])}, and now "
                f"{role.section} gives {_words(facts)}. Go back to that model, or choose another `out`."
            )
        if moved and not same:
            workspace.warn_once(untold_warning(role.section))
            untold = list(dict.fromkeys([*untold, role.section]))
        facts = {**known["facts"], **facts} if known else facts
        served[role.section] = {"name": model.name, "address": model.base_url, "facts": facts}
    if served != folder.stages[stage.name].get("served", {}):
        folder.record(stage.name, served=served, untold=untold)


def untold_warning(section: str) -> str:
    return (
        f"{section} has moved to another address, and the servers do not say whether it is the same model. "
        "The earlier results are kept as if it were."
    )


def _same(before: Facts, now: Facts) -> bool | None:
    """None where that cannot be told. Two machines may keep one model in different folders."""
    pairs = [(before[name], now[name]) for name in before.keys() & now.keys()]
    if any(PurePosixPath(one).name.casefold() != PurePosixPath(other).name.casefold() for one, other in pairs):
        return False
    return True if pairs and all(one == other for one, other in pairs) else None


def _words(facts: Facts) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())
