"""A run's agents for people to talk to: behind the endpoint, or in the terminal."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from negotiation.binding.reader import needs_a_model
from negotiation.client.probe import key_in
from negotiation.config import DataSettings, Settings
from negotiation.config.recipes import leaves, with_values
from negotiation.core.dialogue import Message
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.deals.schedules import Script
from negotiation.pipeline.defaults import settled
from negotiation.pipeline.evaluation.agent import AgentResult, table_of
from negotiation.pipeline.remembered import over_run, settings_for_a_run
from negotiation.pipeline.resolve import require_usable, resolve
from negotiation.runtime.resources import require_resources
from negotiation.runtime.store.folder import RunFolder
from negotiation.serving.conversation import Scene
from negotiation.serving.service import Answer, Service
from negotiation.serving.terminal import converse
from negotiation.stage.data import load_split, stable_order
from negotiation.stage.endpoints import serving
from negotiation.stage.participants import Participant
from negotiation.stage.roles import Roles
from negotiation.stage.setup import Setup
from negotiation.stage.workspace import Workspace


@contextmanager
def open_service(asked: Settings, where: Literal["terminal", "port", "config"]) -> Iterator[Service]:
    settings, folder = served_settings(asked), RunFolder(asked.out)
    setups = {name: _as_evaluated(asked, name, folder) for name in settings.agents}
    task, serve = setups[settings.agents[0]].task, settings.serve
    task = replace(task, binding=task.has_a_deal)
    key = None if where == "terminal" else _key(settings)
    if unknown := sorted(serve.scenario.keys() - task.spec.facts.keys()):
        raise UserError(f"serve.scenario: there is no fact {unknown[0]!r}. They are {', '.join(task.spec.facts)}.")
    sample = stable_order(load_split(task, DataSettings(), "test").scenarios, settings.seed)[0]
    scene = Scene(task, serve.scenario, task.seated(sample).completed(sample, settings.seed))
    designs = {name: setup.designs[name] for name, setup in setups.items()}
    keys = {f"{name}/{role}": (name, role) for name, design in designs.items() for role in design.roles}
    if task.binding:
        # A caller may send bare prose to any agent.
        keys |= {f"{name}/reader": (name, "reader") for name in designs if needs_a_model(task, setups[name].settings)}
    roles = Roles({each: setups[name].role(role) for each, (name, role) in keys.items()}, settings.engine)
    with Workspace(settings, [each.factory for each in designs.values() if each.factory]).reading() as workspace:
        agents = {}
        for name, setup in setups.items():
            require_usable(setup, folder)
            if setup.is_untuned(designs[name]):
                workspace.warn_once(f"{folder.name} has no policy, so the untuned actor speaks for it.")
            participant = Participant.of(designs[name], setup.arena, folder, _script(setup, name, folder))
            agents[name] = partial(
                participant.agent, lessons=_last_lessons(folder, name) if designs[name].chains else ()
            )
        if where != "terminal":
            workspace.start_ray()
        if where == "port":
            from negotiation.runtime.applications import start_serve

            start_serve((serve.host, serve.port))
        with serving(workspace, roles, by_config=where == "config") as endpoints:
            service = Service(scene, serve, agents, {keys[each]: endpoint for each, endpoint in endpoints.items()}, key)
            if where == "config" and settings.budget.caps:
                from negotiation.runtime.budget import open_ledger

                # This process ends once the application is built, so the replica keeps the count.
                service = replace(
                    service, open_ledger=partial(open_ledger, settings.budget, folder.place("spent.json"))
                )
            yield service


def _as_evaluated(asked: Settings, name: str, folder: RunFolder) -> Setup:
    """Where a later command has given other addresses for the same models, those are taken."""
    design = AgentResult.of(folder, f"eval/{name}").design if f"eval/{name}" in folder.stages else {}
    alone, but_models = with_values(asked, {"agents": [name]}), {key: design[key] for key in design.keys() - {"models"}}
    evaluated, moved = (resolve(over_run(alone, each), served=True) for each in (design, but_models))
    roles = evaluated.designs[name].roles
    if moved.roles(roles).fingerprint == evaluated.roles(roles).fingerprint:
        return moved
    keys = {key for setting, key in leaves(asked.model_dump(exclude_unset=True)) if setting.endswith("api_key_env")}
    for then, now in ((evaluated.role(role), moved.role(role)) for role in roles):
        if then.named.api_key_env in keys - {None} and then.named.base_url != now.named.base_url:
            raise UserError(
                f"{name} had {then.section} at another address than the run's latest. Give base_url with the key."
            )
    return evaluated


def served_settings(asked: Settings) -> Settings:
    settings = over_run(asked)
    return settings.model_copy(update={"agents": settled(settings, RunFolder(asked.out))[0].agents})


def _script(setup: Setup, name: str, folder: RunFolder) -> Script | None:
    """With the numbers that it was evaluated with, if it was."""
    if setup.designs[name].parts.plan != "script":
        return None
    stored = AgentResult.of(folder, f"eval/{name}").script if f"eval/{name}" in folder.stages else None
    return stored or setup.script_tuning.script


def _last_lessons(folder: RunFolder, name: str) -> list[str]:
    rows = folder.shards(table_of(name)).rows(["index", "lessons"])
    lessons: list[str] = max(rows, key=lambda row: row["index"], default={"lessons": []})["lessons"]
    return lessons


def _key(settings: Settings) -> str | None:
    from negotiation.serving.access import is_loopback

    if (key := key_in(settings.serve.api_key_env, "serve")) is None and not is_loopback(settings.serve.host):
        raise UserError(f"serve.host={settings.serve.host} can be reached from other machines. Set serve.api_key_env.")
    return key


@contextmanager
def served(asked: Settings) -> Iterator[str]:
    """The agent endpoint, running. Yields its address."""
    from negotiation.runtime.applications import deployed
    from negotiation.runtime.orphans import current_job
    from negotiation.serving.agent_app import agent_application

    host, port = asked.serve.host, asked.serve.port
    with open_service(asked, "port") as service:
        require_resources("The agent endpoint", {"CPU": 1})
        with deployed([agent_application(service, current_job())], "The agent endpoint", {"CPU": 1}, route="/"):
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"


def serve(asked: Settings) -> None:
    """Until interrupted."""
    with served(asked) as address:
        print(
            f"Serving {', '.join(served_settings(asked).agents)} at {address}/v1. The chat page is {address}/",
            flush=True,
        )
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
        scene, scenario = service.scene, service.scene.scenario({})

        async def answer(said: list[Message]) -> Answer:
            async with service.connected() as models:
                seed = derive_seed(settings.seed, len(said))
                return await service.turn(name, scene.dialogue(scenario, said), seed, models[name])

        converse(scene, scenario, lambda said: asyncio.run(answer(said)), settings.serve.details)
