"""A run's agents for people to talk to: behind the endpoint, or in the terminal."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from negotiation.agents.acts.reader import needs_a_model
from negotiation.commands.keeping import remarks, with_keys_and_database
from negotiation.commands.resolve import require_usable
from negotiation.commands.scenes import scene_of
from negotiation.commands.settings import over_run, settings_for_a_run
from negotiation.commands.trained import as_evaluated, served_settings
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.core.protocols import Agent
from negotiation.evaluation.stage.agent import AgentResult, table_of
from negotiation.game.schedules import Script
from negotiation.runtime.progress import say
from negotiation.runtime.resources import require_resources
from negotiation.runtime.store.folder import RunFolder
from negotiation.serving.conduct.manner import instructions_for
from negotiation.serving.service import Service, log
from negotiation.serving.terminal import converse, printable
from negotiation.stages.endpoints import Roles, serving
from negotiation.stages.participants import Participant
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace

Where = Literal["terminal", "port", "config"]


@contextmanager
def open_service(asked: Settings, where: Where) -> Iterator[Service]:
    settings, folder = served_settings(asked), RunFolder(asked.out)
    setups = {name: as_evaluated(asked, name, folder) for name in settings.agents}
    scene = scene_of(setups[settings.agents[0]].task, settings, asked.data)
    keys = {f"{name}/{role}": (name, role) for name, setup in setups.items() for role in served_roles(setup, name)}
    roles = Roles({each: setups[name].role(role) for each, (name, role) in keys.items()}, settings.engine)
    designs = {name: setup.designs[name] for name, setup in setups.items()}
    planners = frozenset(name for name, design in designs.items() if design.planner and design.prose)
    service = Service(scene, settings.serve, {}, {}, planners, tell=say if where == "terminal" else log)
    if where != "terminal":
        service = with_keys_and_database(service, folder, makes_a_key=where == "port")
    with Workspace(
        settings, [each.code for design in designs.values() for each in design.plugins.values()]
    ) as workspace:
        service = replace(service, agents={name: _maker(setup, name, workspace) for name, setup in setups.items()})
        if where != "terminal":
            workspace.start_ray()
        if where == "port":
            from negotiation.runtime.applications import start_serve

            start_serve((settings.serve.host, settings.serve.port))
        with serving(workspace, roles, by_config=where == "config") as endpoints:
            service = replace(service, endpoints={keys[each]: endpoint for each, endpoint in endpoints.items()})
            if where == "config" and settings.budget.caps:
                from negotiation.runtime.relay import open_ledger

                if settings.serve.replicas > 1:
                    raise UserError("Under a Serve config, a budget is kept by the one replica. Set serve.replicas=1.")
                # This process ends once the application is built, so the replica keeps the count.
                service = replace(
                    service, open_ledger=partial(open_ledger, settings.budget, folder.place("spent.json"))
                )
            yield service


def served_roles(setup: Setup, name: str) -> list[str]:
    """A caller may send bare prose to any agent, and without a deal each message is read for signs of danger."""
    reads = not setup.task.has_a_deal or needs_a_model(setup.task, setup.settings)
    return list(dict.fromkeys([*setup.designs[name].roles, *["reader"] * reads]))


def _maker(setup: Setup, name: str, workspace: Workspace) -> Callable[..., Agent]:
    folder, design = workspace.folder, setup.designs[name]
    require_usable(setup, folder)
    if setup.is_untuned(design):
        workspace.warn_once(f"{folder.name} has no policy, so the untuned actor speaks for it.")
    if setup.task.spec.serving.no_experience and design.writer != "dialogpt":
        instructions = f"{design.parts.instructions} {instructions_for(setup.task)}".lstrip()
        design = replace(design, parts=design.parts.model_copy(update={"instructions": instructions}))
    participant = Participant.of(design, setup.arena, folder, script_of(setup, name, folder))
    return partial(participant.agent, lessons=last_lessons(folder, name) if design.chains else ())


def script_of(setup: Setup, name: str, folder: RunFolder) -> Script | None:
    """With the numbers that it was evaluated with, if it was."""
    if setup.designs[name].parts.plan != "script":
        return None
    stored = AgentResult.of(folder, f"eval/{name}").script if f"eval/{name}" in folder.stages else None
    if not stored:
        say(f"{name} has not been evaluated here, so it is tuned against {setup.validating.population.counterpart}.")
    return stored or setup.script_tuning.script


def last_lessons(folder: RunFolder, name: str) -> list[str]:
    """An exported agent has no episodes, and has them in its record."""
    rows, record = folder.shards(table_of(name)).rows(["index", "lessons"]), folder.stages.get(f"eval/{name}", {})
    lessons: list[str] = max(rows, key=lambda row: row["index"], default=record).get("lessons", [])
    return lessons


@contextmanager
def served(asked: Settings) -> Iterator[str]:
    """The agent endpoint, running. Yields its address."""
    from negotiation.runtime.applications import current_job, deployed
    from negotiation.runtime.relay import relayed
    from negotiation.serving.agent_app import agent_application

    host, port, demand = asked.serve.host, asked.serve.port, {"CPU": asked.serve.replicas}
    with open_service(asked, "port") as service, relayed(lambda line: say(printable(line))) as relay:
        require_resources("The agent endpoint", {"CPU": 1})
        application = agent_application(replace(service, tell=relay), current_job())
        with deployed([application], "The agent endpoint", demand, route="/"):
            address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            print(f"Serving {', '.join(service.agents)} at {address}/v1. The chat page is {address}/", flush=True)
            print("\n".join(remarks(service, RunFolder(asked.out), address)), flush=True)
            yield address


def serve(asked: Settings) -> None:
    """Until interrupted."""
    with served(asked):
        while True:
            time.sleep(3600)


def application(arguments: Mapping[str, Any]) -> Any:
    """The agent endpoint with its engines, for a Serve config. It takes a `recipe` and a list of `settings`."""
    from negotiation.serving.agent_app import agent_application

    if unknown := sorted(arguments.keys() - {"recipe", "settings"}):
        raise UserError(f"There is no argument {unknown[0]!r}. Give a `recipe`, and `settings` as a list of key=value.")
    with open_service(settings_for_a_run(arguments.get("recipe"), arguments.get("settings", ())), "config") as service:
        return agent_application(service, None)


def chat(asked: Settings) -> None:
    """Talk to the last of `agents`, until the input ends."""
    settings = over_run(asked)
    name = settings.agents[-1]
    with open_service(with_values(asked, {"agents": [name]}), "terminal") as service:
        if service.scene.default is None:
            raise UserError("Say what to talk about: serve.scenario takes the facts, the id of a case, or `sample`.")
        converse(service, name, service.scene.default, settings.seed)
