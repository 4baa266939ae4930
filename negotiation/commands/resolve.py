"""Resolves the names in the settings to the task, the opponents, the agents and the training that they need."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from negotiation.agents.counterparts import population_named
from negotiation.agents.counterparts.league import League
from negotiation.agents.counterparts.population import Mixture, Population
from negotiation.agents.search.game_world import IMAGINED
from negotiation.commands.settings import over_run, parts_named, settled
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.game.schedules import Script
from negotiation.llm.client.endpoint import Ledger
from negotiation.llm.engines.weights import identity_of
from negotiation.methods import METHODS, Method
from negotiation.methods.prodsp.networks.tiny import NAME as TINY
from negotiation.methods.prodsp.networks.tiny import config_in
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.participants import (
    EARLIER,
    PREFIX,
    AgentPopulation,
    EarlierUpdates,
    OwnOpponents,
    Participant,
    own_opponent,
)
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task, load_task

_OF_ITS_OWN_RUN = ("designs", "models", "generation", "votes", "reflexion", "search")


def resolve(settings: Settings, making: Iterable[Method] = (), served: bool = False) -> Setup:
    """Resolves the settings. `making` are the methods whose outputs the command would make, if they are missing."""
    folder = RunFolder(settings.out)
    settings, task = settled(settings, folder)
    made = _outputs_in(folder) | {method.output.folder for method in making if method.is_switched_on(settings)}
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
    # Only searches of the game have one of these keys: the first in release 2, whose rollouts the script played.
    of_the_game = {"the version of the script", f"counterpart {IMAGINED}"}
    mined_in_dialogues = any(
        of_the_game.isdisjoint(record["fingerprint"]) and any(map(folder.has, record["outputs"]))
        for stage, record in folder.stages.items()
        if stage.startswith("mine")
    )
    return Setup(settings, task, counterpart, trained, made, served, opponents, validators, mined_in_dialogues)


def resolve_for_judges(settings: Settings) -> Setup:
    """Resolves only the task and the models, in prose, since a judge reads that whatever the acts of the run."""
    return Setup(settings, load_task(settings.task, settings.side), League("league"), {}, frozenset())


def resolve_for_training(settings: Settings) -> Setup:
    return resolve(settings, METHODS.values())


def training_stages(setup: Setup) -> list[Stage]:
    """Lists the stages that train the agents and, first, their opponents: in order, and each once."""
    parts = [each for design in setup.designs.values() for each in (design.trained_writer, design.planner) if each]
    methods = [method for method in METHODS.values() if method.output.folder in {each.folder for each in parts}]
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


def _outputs_in(folder: RunFolder) -> frozenset[str]:
    return frozenset(method.output.folder for method in METHODS.values() if folder.has(method.output.folder))


@dataclass(frozen=True)
class Opponents:
    """The opponents that a `setting` names. Those of training may rest on the outputs that the command is `making`."""

    setting: str
    settings: Settings
    task: Task
    making: frozenset[str] | None = None

    def population(self) -> Population:
        mixture = getattr(self.settings, self.setting)
        parts = [self._part(name) for name in parts_named(mixture, self.settings)]
        return Mixture(mixture, parts) if len(parts) > 1 else parts[0]

    def _part(self, name: str) -> Population:
        if kind := population_named(name):
            return kind.of(self.settings.model_copy(update={"counterpart": name}), self.task)
        if re.search("[/#]", name) and not re.match("https?://", name, re.I):
            return self._of_another_run(name)
        if name == EARLIER and name not in self.settings.designs:
            return EarlierUpdates(**vars(replace(self._agent("prodsp"), counterpart=name)))
        if plugin := own_opponent(self.setting, name):
            if reason := OwnOpponents.misfit(self.task):
                raise UserError(f"{self.setting}={name} {reason}. The factory of a whole agent takes a context.")
            return OwnOpponents(name, plugin)
        return self._agent(name)

    def _agent(self, name: str) -> AgentPopulation:
        in_training, folder = self.making is not None, RunFolder(self.settings.out)
        # The opponent of a test is part of it, and must not change with the seed of training.
        seed = self.settings.seed if in_training else self.settings.eval.seed
        settings, task = with_values(self.settings, {"agents": [name], "seed": seed}), self.task
        outputs = {method: each.output_in(settings, folder) for method, each in METHODS.items()}
        there = _outputs_in(folder)
        # As an opponent, `script` is the one that the league tunes for the other seat.
        alone = Setup(settings, task.opposing(), League("league"), outputs, self.making or there)
        design = alone.designs[name]
        if design.tags and not task.has_a_deal and task.counterpart not in task.spec.sides:
            raise UserError(f"{name} plans with the {task.agent}'s strategies, so it cannot be the {task.counterpart}.")
        trained = [each for each in alone.rests_on(design) if each.folder != "warmup" or each.folder in alone.made]
        if lacking := [each.folder for each in trained if each.folder not in alone.made]:
            raise UserError(f"{self.setting}={name} needs {folder.name}/{lacking[0]}. Train that agent there first.")
        if (planner := design.planner) and planner.folder in there:
            is_tiny = not planner.advised and config_in(folder.place(planner.folder).on_disk()) is not None
        else:
            is_tiny = bool(planner and "planner" in planner.stages and settings.planner.name == TINY)
        return AgentPopulation(
            name,
            Participant.of(design, alone.arena, folder),
            models={role: alone.role(role) for role in design.roles},
            tuning=alone.script_tuning if design.parts.plan == "script" else None,
            weights="" if in_training else ", ".join(identity_of(str(folder.place(each.folder))) for each in trained),
            outputs=trained,
            is_tiny=is_tiny,
            prefix=PREFIX,
        )

    def _of_another_run(self, name: str) -> AgentPopulation:
        """Loads `FOLDER#agent`, or else that folder's last agent, with the models and parts that it has there."""
        out, _, agent = name.partition("#")
        if not (out and (folder := RunFolder(out)).has("run.json") and folder.manifest["settings"]):
            raise UserError(f"{self.setting}={name}: {out!r} is neither a run folder nor an exported agent.")
        stored = folder.manifest["settings"]
        agent = agent or stored["agents"][-1]
        record: dict[str, Any] = folder.stages.get(f"eval/{agent}", {})
        theirs = over_run(Settings(out=out), record.get("design"))
        settings = self.settings.model_copy(update={each: getattr(theirs, each) for each in (*_OF_ITS_OWN_RUN, "out")})
        found = replace(self, settings=settings, making=None)._agent(agent)
        for stage in {stage for each in found.outputs for stage in each.stages} & folder.stages.keys():
            made = {"acts": "text", "task": self.task.spec.name} | folder.stages[stage]["fingerprint"]
            # Moves carry over to any deal. Strategies and prose do not.
            held = {"acts": self.task.acts} | ({"task": self.task.spec.name} if made["acts"] == "text" else {})
            if differing := [f"{key}={made[key]}" for key in held if made[key] != held[key]]:
                raise UserError(f"{self.setting}={name} was trained with {differing[0]}, and cannot play here.")
        if numbers := record.get("script"):
            participant = replace(found.participant, script=Script(**numbers))
            found = replace(found, participant=participant, tuning=None, weights=repr(participant.script))
        # Its models are no outputs of this run, and may differ from this run's of the same role.
        models = {
            role: replace(
                each, section=f"{out}/{each.section}", named=each.located(folder), output=None, nameless=False
            )
            for role, each in found.models.items()
        }
        return replace(found, counterpart=name, models=models, outputs=(), prefix=f"{PREFIX}{name}/")
