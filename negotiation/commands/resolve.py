"""From the names in the settings to the task, the counterparts, the agents and the training that they need."""

from collections.abc import Iterable

from negotiation.agents.counterparts import population_named
from negotiation.agents.counterparts.league import League
from negotiation.agents.counterparts.population import Population
from negotiation.commands.defaults import settled
from negotiation.commands.opponents import Opponents, outputs_in
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.llm.client.endpoint import Ledger
from negotiation.methods import METHODS, Method
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace
from negotiation.tasks import load_task


def resolve(settings: Settings, making: Iterable[Method] = (), served: bool = False) -> Setup:
    """`making` are the methods whose outputs the command would make, where the folder has none."""
    folder = RunFolder(settings.out)
    settings, task = settled(settings, folder)
    made = outputs_in(folder) | {method.output.folder for method in making if method.is_switched_on(settings)}
    trained = {name: method.output_in(settings, folder) for name, method in METHODS.items()}

    def population(setting: str, making: frozenset[str] | None = None) -> Population | None:
        if not (name := getattr(settings, setting)):
            return None
        # A served agent must not need its opponents' weights or code. Only its search would imagine them.
        is_absent = served and not all(map(population_named, name.split("+")))
        return League("league") if is_absent else Opponents(setting, settings, task, making).population()

    counterpart, opponents = population("counterpart"), population("train_against", made)
    validators = population("validate_against", made)
    assert counterpart
    if served and not (validators or opponents or counterpart).plays_games:
        validators = League("league")
    mined_in_dialogues = any(
        "the version of the script" not in record["fingerprint"] and any(map(folder.has, record["outputs"]))
        for stage, record in folder.stages.items()
        if stage.startswith("mine")
    )
    return Setup(settings, task, counterpart, trained, made, served, opponents, validators, mined_in_dialogues)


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
    meets_opponents = methods or any(design.parts.plan == "script" for design in setup.designs.values())
    first = [method for method in METHODS.values() if method.output.folder in setup.opponents_made and meets_opponents]
    first.sort(key=lambda method: len(method.output.stages))
    stages = {stage.name: stage for method in (*first, *methods) for stage in method.stages(setup.training)}
    for place, stage in enumerate(stages.values()):
        if later := set(stage.after) & set(list(stages)[place + 1 :]):
            raise UserError(
                f"The stages {stage.name} and {min(later)} each need the other's agent as an opponent. Train one of "
                "them in another folder, and name it as FOLDER#agent."
            )
    return list(stages.values())


def require_usable(setup: Setup, folder: RunFolder) -> None:
    for name, design in setup.designs.items():
        for method in METHODS.values():
            if method.output in setup.rests_on(design):
                method.require_usable(setup, folder, name)


def workspace_for(setup: Setup, out: str | None = None, ledger: Ledger | None = None) -> Workspace:
    settings = setup.settings.model_copy(update={"out": out or setup.settings.out})
    return Workspace(settings, setup.code, ledger)
