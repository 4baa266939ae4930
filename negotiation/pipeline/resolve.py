"""From the names in the settings to the task, the counterparts, the agents and the training that they need."""

from collections.abc import Iterable

from negotiation.client.endpoint import Ledger
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.counterparts import population_named
from negotiation.counterparts.league import League
from negotiation.counterparts.population import Population
from negotiation.engines.weights import identity_of
from negotiation.methods import METHODS, Method
from negotiation.pipeline.defaults import settled
from negotiation.runtime.store.folder import RunFolder
from negotiation.stage.base import Stage
from negotiation.stage.participants import Participant
from negotiation.stage.rival import PREFIX, Rival
from negotiation.stage.setup import Setup
from negotiation.stage.workspace import Workspace
from negotiation.tasks import load_task


def resolve(settings: Settings, making: Iterable[Method] = (), served: bool = False) -> Setup:
    """`making` are the methods whose outputs the command would make, where the folder has none."""
    folder = RunFolder(settings.out)
    settings, task = settled(settings, folder)
    there = frozenset(method.output.folder for method in METHODS.values() if folder.has(method.output.folder))
    made = there | {method.output.folder for method in making if method.is_switched_on(settings)}
    trained = {name: method.output_in(settings, folder) for name, method in METHODS.items()}

    def population(name: str, in_training: bool = False) -> Population:
        if kind := population_named(name):
            return kind.of(settings.model_copy(update={"counterpart": name}), task)
        # The opponent of an exam is part of it, and must not change with the seed of training.
        other = with_values(settings, {"agents": [name], "seed": settings.seed if in_training else settings.eval.seed})
        seated = task.played_by(task.counterpart)
        alone = Setup(other, seated, League("league"), trained, made if in_training else there)
        return alone.population if served else _rival(alone, folder, in_training)

    opponents = population(settings.train_against, in_training=True) if settings.train_against else None
    return Setup(settings, task, population(str(settings.counterpart)), trained, made, served, opponents)


def _rival(alone: Setup, folder: RunFolder, in_training: bool) -> Rival:
    """The weights of an opponent in training may be yet to be made. A stage that meets it comes after them."""
    ((name, design),) = alone.designs.items()
    if design.tags and not alone.task.has_a_deal and alone.task.agent not in alone.task.spec.sides:
        raise UserError(
            f"{name} plans with the {alone.task.counterpart}'s strategies, so it cannot be the {alone.task.agent}."
        )
    trained = [each for each in alone.rests_on(design) if each.folder != "warmup" or each.folder in alone.made]
    if lacking := [each.folder for each in trained if each.folder not in alone.made]:
        setting = "train_against" if in_training else "counterpart"
        raise UserError(f"{setting}={name} needs {folder.name}/{lacking[0]}. Train that agent there first.")
    weights = "" if in_training else ", ".join(identity_of(str(folder.place(each.folder))) for each in trained)
    roles = {PREFIX + role: alone.role(role) for role in design.roles}
    tuning = alone.script_tuning if design.parts.plan == "script" else None
    return Rival(name, Participant.of(design, alone.arena, folder), roles, tuning, weights, trained)


def resolve_for_judges(settings: Settings) -> Setup:
    """A judge reads prose, whatever the acts of the run."""
    task = load_task(settings.task, settings.side)
    return Setup(settings, task, League("league"), {}, frozenset())


def resolve_for_training(settings: Settings) -> Setup:
    return resolve(settings, METHODS.values())


def training_stages(setup: Setup) -> list[Stage]:
    """In order, each once."""
    needed = [each for design in setup.designs.values() for each in (design.trained_writer, design.planner)]
    methods = [
        method for method in METHODS.values() if method.output.folder in {each.folder for each in needed if each}
    ]
    first = [method for method in METHODS.values() if method.output.folder in setup.opponents_made and methods]
    stages = (stage for method in (*first, *methods) for stage in method.stages(setup.training))
    return list({stage.name: stage for stage in stages}.values())


def require_usable(setup: Setup, folder: RunFolder) -> None:
    for name, design in setup.designs.items():
        for method in METHODS.values():
            if method.output in setup.rests_on(design):
                method.require_usable(setup, folder, name)


def workspace_for(setup: Setup, out: str | None = None, ledger: Ledger | None = None) -> Workspace:
    settings = setup.settings.model_copy(update={"out": out or setup.settings.out})
    return Workspace(settings, setup.code, ledger)
