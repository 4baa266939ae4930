"""`negotiate eval weights=...`: the agents of a run or an export play in a new folder, which links to their weights."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from negotiation.commands.settings import over_run
from negotiation.commands.trained import as_evaluated, require_trained, served_settings
from negotiation.config import Settings
from negotiation.config.documents import read_yaml, validated
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.evaluation.stage.agent import LINK, Borrowed, design_to_remember, identities
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.setup import Setup
from negotiation.tasks import load_task

# These say where the agents play now, and nothing of how they were made.
_OF_THE_NEW_FOLDER = {"weights", "out", "side", "counterpart", "data"}


def with_borrowed_agents(asked: Settings) -> Settings:
    """Lays what is asked for now over the task, the side, the designs and the models of the agents in `weights`."""
    return _borrowing(asked, *found)[0] if (found := _source_of(asked)) else asked


def borrow(asked: Settings) -> Settings:
    """Link the folder `out` to the weights, and return the settings that play them there."""
    if not (found := _source_of(asked)):
        return asked
    (source, name), folder = found, RunFolder(asked.out)
    settings, setups = _borrowing(asked, source, name)
    with folder.locked():
        earlier = Borrowed.of(folder) if folder.has("episodes") else None
        if earlier and (changed := earlier.changed_in(source)):
            raise UserError(
                f"{folder.name} played other weights than {name} has now ({', '.join(changed)}). Choose another `out`."
            )
        used = {each.folder for agent, own in setups.items() for each in own.rests_on(own.designs[agent])}
        used |= {f"eval/{agent}" for agent in setups}
        weights = {key: each for key, each in identities(source).items() if key in used}
        first = next(iter(setups.values()))
        side = trained.side if (trained := Borrowed.of(source)) else first.seat.side
        borrowed = Borrowed(name=name, side=side, identities=(earlier.identities if earlier else {}) | weights)
        # Searches and pairs stay behind: they hold the private facts of the source's data.
        outputs = [each.folder for each in first.trained.values() if source.has(each.folder)]
        folder.manifest["links"] = {}
        folder.link({LINK: source.root} | {output: source.place(output) for output in outputs})
        folder.record_borrowed(_training_in(source), borrowed.model_dump())
    return settings


def _source_of(asked: Settings) -> tuple[RunFolder, str] | None:
    """The folder with the weights, and what the user calls it. A folder remembers whose weights it played."""
    folder = RunFolder(asked.out)
    earlier = Borrowed.of(folder)
    if asked.weights:
        source, name = RunFolder(asked.weights), asked.weights
    elif earlier:
        source, name = RunFolder(folder.place(LINK).location), earlier.name
    else:
        return None
    if not source.has("run.json") or "sweep" in source.stages:
        raise UserError(
            f"{name} holds no agent. Set `weights` to an exported agent or to one run's folder, such as a seed's "
            "RUN/seed-0 or a sweep's SWEEP/test/NAME."
        )
    if PurePosixPath(folder.root.location).is_relative_to(source.root.location):
        raise UserError(f"Nothing is written to {name}, which has the weights. Set `out` to a folder outside it.")
    if folder.stages and not earlier:
        raise UserError(f"{folder.name} is a run of its own. For the weights of {name}, choose another `out`.")
    return source, name


def _borrowing(asked: Settings, source: RunFolder, name: str) -> tuple[Settings, dict[str, Setup]]:
    """The new folder's settings, and each agent as it is in the source."""
    given = asked.model_dump(exclude_unset=True)
    own = {key: each for key, each in given.items() if key not in _OF_THE_NEW_FOLDER}
    there = validated(Settings, {"task": _task_of(source)} | own | {"out": source.name}, "Settings")
    _require_playable(over_run(there), source, name)
    setups = {agent: as_evaluated(there, agent, source) for agent in served_settings(there).agents}
    designs: dict[str, Any] = {}
    for agent, setup in setups.items():
        require_trained(setup, agent, source)
        designs |= (kept := design_to_remember(setup.settings, agent))["designs"]
    kept |= setup.settings.model_dump(include={"task", "side", "acts", "manners", "seed"})
    kept |= {"agents": list(setups), "designs": designs, "counterpart": None, "weights": name}
    settings = with_values(validated(Settings, kept, f"{name}/run.json"), given)
    for agent, each in setups.items():
        # One evaluation has one set of models and settings for all its agents.
        shared = replace(each, settings=settings.model_copy(update={"agents": (agent,)}))
        if _making(shared, agent) != _making(each, agent):
            raise UserError(
                f"In {name}, {agent} has other settings than {settings.agents[-1]}. Name one in `agents` at a time."
            )
    return settings, setups


def _making(setup: Setup, agent: str) -> object:
    """What decides how an agent plays: its design and its models."""
    design = setup.designs[agent]
    return design.fingerprint, setup.roles(design.roles).fingerprint


def _task_of(source: RunFolder) -> str:
    """The task of a run or an export. An export's copy of a built-in task has one case, so the original is played."""
    task: str = source.manifest["given"].get("task", Settings().task)
    return str(read_yaml(source.root.on_disk() / "task.yaml")["name"]) if source.has("sample.jsonl") else task


def _require_playable(settings: Settings, source: RunFolder, name: str) -> None:
    """Refuses another task, protocol or set of strategies than the weights were trained on."""
    task = load_task(settings.task)
    made = [record.get("fingerprint", {}) for record in source.stages.values()]
    if source.is_an_export:
        exported = load_task(source.manifest["given"]["task"])
        made.append(exported.fingerprint | {"task": exported.spec.name, "acts": source.manifest["given"]["acts"]})
    now = {"task": task.spec.name} | ({"acts": settings.acts} if task.has_a_deal else {})
    for key, value in now.items():
        if other := next((each[key] for each in made if each.get(key, value) != value), None):
            raise UserError(f"The agents of {name} were made for {key}={other}, and cannot play {key}={value}.")
    # Without typed acts, a trained agent names the task's strategies.
    key, names_them = "task file: strategies", now.get("acts") != "binding" and not task.is_built_in
    if names_them and any(each[key] != task.fingerprint[key] for each in made if key in each):
        raise UserError(f"The agents of {name} were made for other strategies than {settings.task} has now.")


def _training_in(source: RunFolder) -> dict[str, Any]:
    """The records of its training, for the report. They lose their side, since the weights may play either."""
    return {
        stage: record | {"fingerprint": {key: each for key, each in record["fingerprint"].items() if key != "side"}}
        for stage, record in source.stages.items()
        if stage.partition("/")[0] not in ("eval", "judged")
    }
