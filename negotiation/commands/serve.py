"""A run's agents for people to talk to: behind the endpoint, or in the terminal."""

import asyncio
import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from negotiation.agents.acts.reader import needs_a_model
from negotiation.commands.resolve import require_usable
from negotiation.commands.settings import GENERALIST, over_run, settings_for_a_run, with_the_served_default
from negotiation.commands.trained import as_evaluated, served_settings
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.dialogue import Message
from negotiation.core.errors import ItemStopped, ServerFault, UserError
from negotiation.core.protocols import Agent, Move
from negotiation.core.seeds import derive_seed
from negotiation.evaluation.stage.agent import AgentResult, table_of
from negotiation.game.schedules import Script
from negotiation.llm.client.probe import key_in
from negotiation.runtime.progress import printable, say, show
from negotiation.runtime.resources import require_resources
from negotiation.runtime.store.folder import RunFolder
from negotiation.serving.conduct.manner import instructions_for
from negotiation.serving.conduct.notices import Answer, Question, Standing
from negotiation.serving.kept.store import Database
from negotiation.serving.scene import Chosen, scene_of
from negotiation.serving.service import Service, is_loopback, log
from negotiation.stages.endpoints import Roles, serving
from negotiation.stages.participants import Participant
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace

Where = Literal["terminal", "port", "config"]
_KEY_FILE = "operator.key"


@contextmanager
def open_service(asked: Settings, where: Where) -> Iterator[Service]:
    asked = with_the_served_default(asked)
    settings, folder = served_settings(asked), RunFolder(asked.out)
    setups = {name: as_evaluated(asked, name, folder) for name in settings.agents}
    # However an agent was trained or evaluated, it meets people with manners.
    setups = {
        name: replace(each, task=each.task.with_manners(asked.manners is not False)) for name, each in setups.items()
    }
    scene = scene_of(setups[settings.agents[0]].task, settings, asked.data)
    keys = {f"{name}/{role}": (name, role) for name, setup in setups.items() for role in served_roles(setup, name)}
    roles = Roles({each: setups[name].role(role) for each, (name, role) in keys.items()}, settings.engine)
    designs = {name: setup.designs[name] for name, setup in setups.items()}
    planners = frozenset(name for name, design in designs.items() if design.planner and design.prose)
    service = Service(scene, settings.serve, {}, {}, planners, tell=say if where == "terminal" else log)
    if where != "terminal":
        service = with_keys_and_database(service, folder, makes_a_key=where == "port")
    plugins = [each.code for design in designs.values() for each in design.plugins.values()]
    with Workspace(settings, plugins) as workspace:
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
                ledger = partial(open_ledger, settings.budget, folder.place("spent.json"))
                service = replace(service, open_ledger=ledger)
            yield service


def with_keys_and_database(service: Service, folder: RunFolder, makes_a_key: bool) -> Service:
    serve, task, database = service.settings, service.scene.task, Database.of(service.settings.database, folder)
    key, operator_key = key_in(serve.api_key_env, "serve"), key_in(serve.operator_key_env, "serve", "operator_key_env")
    makes_a_key = makes_a_key and not operator_key and not folder.root.remote
    if key is None and not is_loopback(serve.host):
        raise UserError(f"serve.host={serve.host} can be reached from other machines. Set serve.api_key_env.")
    if key and key == operator_key:
        raise UserError("The operator's key is the same as the callers', so callers could approve their own deals.")
    if serve.replicas > 1 and not (database and database.file is None):
        raise UserError("Several replicas share their conversations through PostgreSQL. Set serve.database.")
    if serve.approval and not task.has_a_deal:
        raise UserError(f"serve.approval is for deals, and task={task.spec.name} has none.")
    if serve.approval and not (database and (operator_key or makes_a_key)):
        raise UserError(f"serve.approval needs {'serve.operator_key_env' if database else 'serve.database'} here.")
    if task.has_a_deal and service.max_messages < (needed := service.scene.messages_needed):
        advice = "Raise it, or leave it out."
        raise UserError(f"The task's {task.max_turns} turns need serve.max_messages={needed} at least. {advice}")
    if makes_a_key or serve.database is None:
        folder.keep_from_uploads()
    if database:
        database.upgrade()
    operator_key = _kept_key(Path(folder.place(_KEY_FILE).path)) if makes_a_key else operator_key
    return replace(service, key=key, operator_key=operator_key, database=database)


def _kept_key(file: Path) -> str:
    try:
        with suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)
        if not file.read_text().strip():
            file.write_text(f"{secrets.token_urlsafe(24)}\n")
        return file.read_text().strip()
    except OSError as error:
        raise UserError(f"Cannot keep a key in {file}: {error.strerror}. Set serve.operator_key_env.") from error


def remarks(service: Service, folder: RunFolder, address: str) -> Iterator[str]:
    """What the operator should know of a server that has just started."""
    scene, variable = service.scene, service.settings.operator_key_env
    if scene.default and scene.default.source == "sample":
        yield "A request that names no scenario gets a sample. Give yours in serve.scenario, or cases in data.test."
    if case := next((name for name, scenario in scene.cases.items() if scenario), None):
        yield f"Each case ({len(scene.cases)} in all) has a page, such as {address}/?case={quote(case, safe='')}"
    yield from _what_is_read(service)
    if service.database is None:
        yield "No conversation is kept, and the pages do not work, until you set serve.database."
    elif service.operator_key:
        place = f"${variable}" if variable else f"{folder.name}/{_KEY_FILE}"
        yield f"Conversations are kept in {service.database.location}."
        yield f"The operator's page is {address}/operator, and its key is in {place}"


def served_roles(setup: Setup, name: str) -> list[str]:
    """The models that a served agent calls: its own, and a reader for prose and for signs of danger. The generalist
    starts no reader that was not asked for."""
    design, names_a_model = setup.designs[name], any(setup.settings.models.own_settings().values())
    if design.parts.plan == GENERALIST and not (design.roles or names_a_model or setup.settings.models.reader):
        return []
    reads = not setup.task.has_a_deal or needs_a_model(setup.task, setup.settings)
    return list(dict.fromkeys([*design.roles, *["reader"] * reads]))


def _what_is_read(service: Service) -> Iterator[str]:
    """A remark for a server on which some agent reads no free prose."""
    task = service.scene.task
    has_no_reader = any((name, "reader") not in service.endpoints for name in service.agents)
    if task.has_a_deal and has_no_reader and not task.deal.is_read_by_rule:
        yield (
            "No model reads prose here. An offer counts if it is a typed act, or is written just as the agent writes "
            'its own, and "yes" accepts one. For free prose, name models.reader.'
        )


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
    """A scripted agent's script, with the numbers that it was evaluated with, if it was."""
    if setup.designs[name].parts.plan != "script":
        return None
    stored = AgentResult.of(folder, f"eval/{name}").script if f"eval/{name}" in folder.stages else None
    if not stored:
        say(f"{name} has not been evaluated here, so it is tuned against {setup.validating.population.counterpart}.")
    return stored or setup.script_tuning.script


def last_lessons(folder: RunFolder, name: str) -> list[str]:
    """The lessons of an agent's last episode. An export has no episodes, and keeps them in its record."""
    rows, record = folder.shards(table_of(name)).rows(["index", "lessons"]), folder.stages.get(f"eval/{name}", {})
    lessons: list[str] = max(rows, key=lambda row: row["index"], default=record).get("lessons", [])
    return lessons


@contextmanager
def served(asked: Settings) -> Iterator[str]:
    """Runs the agent endpoint, and yields its address."""
    from negotiation.runtime.applications import current_job, deployed
    from negotiation.runtime.relay import relayed
    from negotiation.serving.agent_api import agent_application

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
    """Serves the agents until interrupted."""
    with served(asked):
        while True:
            time.sleep(3600)


def application(arguments: Mapping[str, Any]) -> Any:
    """The agent endpoint with its engines, for a Serve config. It takes a `recipe` and a list of `settings`."""
    from negotiation.serving.agent_api import agent_application

    if unknown := sorted(arguments.keys() - {"recipe", "settings"}):
        raise UserError(f"There is no argument {unknown[0]!r}. Give a `recipe`, and `settings` as a list of key=value.")
    with open_service(settings_for_a_run(arguments.get("recipe"), arguments.get("settings", ())), "config") as service:
        return agent_application(service, None)


def chat(asked: Settings) -> None:
    """Talk to the last of `agents`, until the input ends."""
    settings = over_run(with_the_served_default(asked))
    name = settings.agents[-1]
    with open_service(with_values(asked, {"agents": [name]}), "terminal") as service:
        if service.scene.default is None:
            raise UserError("Say what to talk about: serve.scenario takes the facts, the id of a case, or `sample`.")
        _converse(service, name, service.scene.default, settings.seed)


def _converse(service: Service, agent: str, chosen: Chosen, seed: int) -> None:
    scene, scenario, standing = service.scene, chosen.scenario, Standing()
    task, notices = scene.task.seated(scenario), service.notices(scenario)
    said: list[Message] = []
    question: Question | None = None

    async def answer(*own: Message) -> Answer:
        async with service.connected() as models:
            dialogue, own_seed = service.dialogue(scenario, [*said, *own]), derive_seed(seed, len(said) + len(own))
            return await service.turn(
                agent, dialogue, own_seed, models[agent], before=standing, question=question, introduced=True
            )

    def turn(*own: Message) -> None:
        nonlocal standing, question
        try:
            answered = asyncio.run(answer(*own))
        except (ItemStopped, ServerFault) as error:
            return show(f"(No answer: {error} Say it again, or differently.)")
        move, standing, question = answered.move, answered.standing, answered.asks
        said.extend(replace(each, act=answered.reading) for each in own if answered.heard_counts)
        if not answered.aside:
            said.append(Message(task.agent, move.text, move.strategy, move.act))
        show(f"{task.agent.capitalize()}: {move.text}")
        for line in _behind(move) if service.settings.details else ():
            show(f"  {line}")

    sample = "This is a sample scenario. " * (chosen.source == "sample")
    show(f"{sample}{scene.setting(scenario)} You are the {task.counterpart}. End with Ctrl-D.")
    for remark in _what_is_read(service):
        show(remark)
    for line in (Message(task.agent, notices.say("ai")), *scene.opening(scenario)):
        show(f"{line.speaker.capitalize()}: {line.text}")
    if scene.agent_opens(scenario):
        turn()
    while standing.status in ("open", "stopped"):
        try:
            text = input(f"{task.counterpart.capitalize()}: ").strip()
        except EOFError:
            return print()
        if not sys.stdin.isatty():
            show(text)
        if text:
            turn(Message(task.counterpart, text))


def _behind(move: Move) -> Iterator[str]:
    parts = {"Move": move.choice, "Strategy": move.strategy, "Plan": ", ".join(move.plan), "Thoughts": move.thoughts}
    yield from (f"{name}: {part}" for name, part in parts.items() if part)
    for draft in move.drafts:
        votes = sum(each.approves is True for each in draft.critiques)
        yield f"Draft with {votes} of {len(draft.critiques)} votes: {draft.text}"
        yield from [f"Advice: {draft.advice}"] if draft.advice else []
    yield from (f"Dropped: {text}" for text in move.blocked)
