"""The commands as the command line and Python programs call them. Each resumes what an earlier call left undone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.methods import METHODS
from negotiation.pipeline.evaluation.showing import record_a_dialogue
from negotiation.pipeline.evaluation.stage import Evaluation
from negotiation.pipeline.honoured import require_same_judge
from negotiation.pipeline.preflight import read_data, require_models
from negotiation.pipeline.resolve import require_usable, resolve, resolve_for_training, training_stages, workspace_for
from negotiation.pipeline.results import publish
from negotiation.runtime.store.folder import RunFolder
from negotiation.stage.base import Stage
from negotiation.stage.setup import Setup
from negotiation.stage.workspace import Workspace


@dataclass(frozen=True)
class Schedule:
    """A command's stages. `mined` are those whose results it takes as they are."""

    setup: Setup
    stages: Sequence[Stage]
    trains: bool = True
    mined: Sequence[Stage] = ()

    def estimate(self) -> list[tuple[str, dict[str, int]]]:
        """Model calls by role, for each part of the work. A dry run refuses the files that the run would refuse."""
        read_data(self.stages)
        parts = [part for stage in self.stages for part in stage.estimate()]
        return [(label, {role: round(count) for role, count in calls.items() if count}) for label, calls in parts]


def for_run(settings: Settings) -> Schedule:
    setup = resolve_for_training(settings)
    if setup.is_named("policy") and any(design.writer == "policy" for design in setup.designs.values()):
        raise UserError(
            "`run` evaluates the policy that it trains, and models.policy.name names another. Leave it out, or "
            "use `mine` and `train`, load the policy on your server, and then `eval`."
        )
    return Schedule(setup, [*training_stages(setup), Evaluation.of(setup)])


def for_mining(settings: Settings) -> Schedule:
    """All that comes before the last round of DPO."""
    setup = resolve_for_training(settings.model_copy(update={"data": settings.data.model_copy(update={"pairs": None})}))
    return Schedule(setup, METHODS["tuned"].stages(setup.training)[:-1])


def for_training(settings: Settings) -> Schedule:
    setup = resolve_for_training(settings)
    stages = training_stages(setup)
    return Schedule(setup, [each for each in stages if not each.mines], mined=[each for each in stages if each.mines])


def for_evaluation(settings: Settings) -> Schedule:
    """It makes the warmed-up model that its agents need, where the folder has none."""
    warmup = METHODS["warmed"]
    setup = resolve(settings, [warmup])
    writers = [each for design in setup.designs.values() for each in setup.rests_on(design) if each.role]
    lacking = any("warmup" in each.stages for each in writers) and not RunFolder(settings.out).has("warmup")
    return Schedule(setup, [*(warmup.stages(setup) if lacking else []), Evaluation.of(setup)], trains=False)


def run(settings: Settings) -> dict[str, Any]:
    """Train what the agents need, evaluate them and report. Returns what metrics.json holds."""
    return _evaluated(for_run(settings))


def evaluate(settings: Settings) -> dict[str, Any]:
    """Play the agents and report. Returns what metrics.json holds."""
    return _evaluated(for_evaluation(settings))


def mine(settings: Settings) -> Path | str:
    """Mine preference pairs, after any warm-up and earlier rounds. Returns their folder, or its URI."""
    return _last_output(for_mining(settings))


def train(settings: Settings) -> Path | str:
    """Train what the agents need, with the pairs that are there. Returns the last result's folder, or its URI."""
    if not (schedule := for_training(settings)).stages:
        raise UserError(f"There is nothing to train for agents={list(settings.agents)}.")
    return _last_output(schedule)


def write_report(settings: Settings) -> dict[str, Any]:
    """Write metrics.json and report.html again from what the folder holds. Returns what metrics.json holds."""
    folder = RunFolder(settings.out)
    if not folder.has("run.json"):
        raise UserError(f"{folder.name} is not a run folder. Set `out`.")
    require_same_judge(settings, folder)
    with folder.locked():
        return publish(folder)


def _evaluated(schedule: Schedule) -> dict[str, Any]:
    with workspace_for(schedule.setup).working() as workspace:
        require_usable(schedule.setup, workspace.folder)
        _follow(schedule, workspace)
        if (settings := schedule.setup.settings).eval.show in settings.agents:
            record_a_dialogue(settings, str(settings.eval.show), workspace)
        return publish(workspace.folder)


def _last_output(schedule: Schedule) -> Path | str:
    with workspace_for(schedule.setup).working() as workspace:
        _follow(schedule, workspace)
        result = workspace.folder.place(schedule.stages[-1].outputs[-1])
        return result.location if result.remote else Path(result.path)


def _follow(schedule: Schedule, workspace: Workspace) -> None:
    """Whatever would stop a later stage stops the command now, before hours are spent."""
    folder = workspace.folder
    if schedule.trains:
        if folder.links:
            raise UserError(f"{folder.name} shares its training with a sweep's other trials. Choose another `out`.")
        folder.require_match("warmup", {"warmup.source": schedule.setup.settings.warmup.source}, ["warmup"])
    if not all(folder.has(stage.outputs[-1]) for stage in schedule.mined):
        raise UserError(f"{folder.name} has no pairs. Run `negotiate mine` first, or set data.pairs.")
    read_data(schedule.stages)
    for stage in schedule.stages:
        folder.require_match(stage.name, stage.fingerprint, stage.outputs)
    require_models(workspace, schedule.stages)
    for stage in schedule.stages:
        stage.run(workspace)
