"""From the names in the settings to the task, the counterparts, the agents and the training that they need."""

from collections.abc import Iterable

from negotiation.client.endpoint import Ledger
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.counterparts import POPULATIONS
from negotiation.methods import METHODS, Method
from negotiation.runtime.store.folder import RunFolder
from negotiation.stage.base import Stage
from negotiation.stage.setup import Setup
from negotiation.stage.workspace import Workspace
from negotiation.tasks import Task, load_task


def resolve(settings: Settings, making: Iterable[Method] = ()) -> Setup:
    """`making` are the methods whose outputs the command would make, where the folder has none."""
    task, folder = load_task(settings.task, settings.side), RunFolder(settings.out)
    settings = _settled(settings, task)
    made = {method.output.folder for method in METHODS.values() if folder.has(method.output.folder)}
    made |= {method.output.folder for method in making if method.is_switched_on(settings)}
    trained = {name: method.output for name, method in METHODS.items()}
    return Setup(settings, task, POPULATIONS[settings.counterpart].of(settings), trained, frozenset(made))


def resolve_for_training(settings: Settings) -> Setup:
    return resolve(settings, METHODS.values())


def _settled(settings: Settings, task: Task) -> Settings:
    """With `auto` replaced by what the task allows, so that one recipe can serve every task."""
    name, fitting = task.spec.name, [name for name, kind in POPULATIONS.items() if not kind.misfit(task)]
    counterpart, source = settings.counterpart, settings.warmup.source
    if counterpart == "auto":
        settings = settings.model_copy(update={"counterpart": fitting[0]})
    elif counterpart not in POPULATIONS:
        raise UserError(f"counterpart must be one of {', '.join(POPULATIONS)} or auto, not {counterpart!r}.")
    elif reason := POPULATIONS[counterpart].misfit(task):
        raise UserError(f"counterpart={counterpart} {reason}. For task={name}, set counterpart={fitting[0]}.")
    if source == "auto":
        warmup = settings.warmup.model_copy(update={"source": "scripted" if task.spec.script else "none"})
        settings = settings.model_copy(update={"warmup": warmup})
    elif source == "scripted" and not task.spec.script:
        raise UserError(f"The task {name} has no script to warm up on. Set warmup.source to corpus or none.")
    return settings


def training_stages(setup: Setup) -> list[Stage]:
    """In order, each once."""
    needed = [each for design in setup.designs.values() for each in (design.trained_writer, design.planner)]
    methods = [method for method in METHODS.values() if method.output in needed]
    return list({stage.name: stage for method in methods for stage in method.stages(setup)}.values())


def require_usable(setup: Setup, folder: RunFolder) -> None:
    for name, design in setup.designs.items():
        for method in METHODS.values():
            if method.output in setup.rests_on(design):
                method.require_usable(setup, folder, name)


def workspace_for(setup: Setup, out: str | None = None, ledger: Ledger | None = None) -> Workspace:
    settings = setup.settings.model_copy(update={"out": out or setup.settings.out})
    return Workspace(settings, [design.factory for design in setup.designs.values() if design.factory], ledger)
