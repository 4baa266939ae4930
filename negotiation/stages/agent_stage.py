"""What one agent's episodes rest on: its design, its models, and the training behind it."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from negotiation.agents.catalogue import AgentDesign
from negotiation.client.endpoint import Endpoint
from negotiation.errors import UserError
from negotiation.runtime.weights import identity_of
from negotiation.seeds import digest
from negotiation.stages.cast import Cast
from negotiation.stages.context import Run
from negotiation.stages.models import (
    estimators_in_use,
    is_tuned,
    model_fingerprint,
    model_of,
    names_a_policy,
    steering_in_use,
    weights_of,
)
from negotiation.stages.prodsp.methods import stages_behind
from negotiation.tasks import Task


def table_of(agent: str, table: str = "episodes") -> str:
    """An agent's name may be an address."""
    return f"{table}/{quote(agent, safe='')}"


def cast_of(run: Run, task: Task) -> Cast:
    for design in run.designs.values():
        _require_own_training(run, design)
    planners = {name: run.folder.place(design.planner) for name, design in run.designs.items() if design.planner}
    return Cast(task, run.settings, run.designs, planners)


def _require_own_training(run: Run, design: AgentDesign) -> None:
    """The folder's weights must be for this task and side, and a control must be the model that DPO started from."""
    made_for: dict[str, Any] = {"task": run.task.spec.name, "side": run.task.agent}
    trained = {design.planner: stages_behind(design.planner)[0]} if design.planner else {}
    for output, stage in (trained | ({"joint": "joint"} if design.writer == "joint" else {})).items():
        if not run.folder.has(output):
            raise UserError(f"{design.name} needs {run.folder.name}/{output}. Run `negotiate train` with this agent.")
        run.folder.require_match(stage, made_for, [output])
    if design.writer not in ("reference", "policy") or names_a_policy(run):
        return
    run.folder.require_match("warmup", made_for, ["warmup"])
    if design.writer == "reference" and not run.folder.has("warmup"):
        made_for["models.actor.name"] = weights_of(run.settings.models.of("actor"))
    run.folder.require_match("train", made_for, ["policy"])


def agent_fingerprint(run: Run, design: AgentDesign) -> dict[str, Any]:
    parts = design.parts.model_dump(exclude={"server", "critics"})
    fingerprint = {f"designs.{design.name}.{name}": part for name, part in parts.items()}
    fingerprint |= {"reflexion.critics": design.critics} | run.setting_values("eval.guard_rewrites")
    fingerprint |= model_fingerprint(run, design.roles) | run.task.wording(design.prompts, ["critics"])
    if design.critics:
        drafts = {"reflexion.best_of": run.settings.reflexion.drafts}
        fingerprint |= drafts if design.parts.refine == "best-of-n" else run.setting_values("reflexion.rounds")
    if design.parts.plan == "search":
        acting = (
            "simulations",
            "c_p",
            "use_prior",
            "initial_q",
            "continuations",
            "temperature",
            "open_discount",
            "bid_weight",
            "idle_discount",
            "failure_value",
        )
        fingerprint |= run.setting_values(*(f"search.{name}" for name in acting))
    if design.parts.plan == "coach":
        fingerprint |= run.setting_values("eval.chains")
    return fingerprint


def code_of(design: AgentDesign) -> str | None:
    source = design.factory and inspect.getmodule(design.factory)
    return digest(Path(source.__file__).read_bytes()) if source and source.__file__ else None


def begin_agent(run: Run, name: str, endpoints: Mapping[str, Endpoint] | None = None) -> None:
    design = run.designs[name]
    fingerprint = agent_fingerprint(run, design)
    if endpoints:
        fingerprint |= steering_in_use(endpoints, design.writer) if design.tags else {}
        fingerprint |= estimators_in_use(endpoints, ["critic"]) if design.critics else {}
        fingerprint |= estimators_in_use(endpoints, [design.writer]) if design.parts.plan == "search" else {}
    after = {"reference": ["warmup"], "joint": ["joint"], "policy": [] if names_a_policy(run) else ["warmup", "train"]}
    inputs, stages = [weights_of(model_of(run, design.writer)), code_of(design)], after.get(design.writer, [])
    if design.planner:
        stages = [*stages, *stages_behind(design.planner)]
        inputs.append(identity_of(str(run.folder.place(design.planner))))
    outputs = [table_of(name), table_of(name, "corpus")]
    run.folder.begin(f"eval/{name}", fingerprint, outputs, ", ".join(filter(None, inputs)), stages)
    run.folder.record(f"eval/{name}", untuned=design.writer == "policy" and not is_tuned(run), writer=design.writer)
