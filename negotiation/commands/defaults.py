"""Fills in the settings that the user left out, from the task and from what the run folder remembers."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from negotiation.agents.catalogue import built_in_designs, parts_of
from negotiation.agents.counterparts import POPULATIONS, population_named
from negotiation.agents.counterparts.league import League
from negotiation.agents.design import CODED_PLANS
from negotiation.config import Settings
from negotiation.config.documents import validated
from negotiation.config.models import ModelRoles
from negotiation.config.recipes import leaves, load_settings, with_values
from negotiation.config.training import (
    AGAINST_CODED_OPPONENTS,
    FOR_AN_ADAPTER,
    FOR_MOVES,
    FOR_THE_TINY_PLANNER,
    SECTIONS,
)
from negotiation.core.errors import UserError
from negotiation.methods import METHODS
from negotiation.methods.prodsp.networks.tiny import NAME as TINY
from negotiation.runtime.progress import say_once
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import WHERE_ABSENT
from negotiation.stages.opponents import EARLIER, own_opponent
from negotiation.tasks import Task, load_task

_OF_ONE_COMMAND = ("serve", "budget", "out", "weights", "sweep", "report")


def settled(settings: Settings, folder: RunFolder) -> tuple[Settings, Task]:
    """Loads the task, and fills in the settings whose default is up to it or to the folder."""
    settings = _as_the_folder_was_made(settings, folder)
    stored = {} if "acts" in settings.model_fields_set else folder.manifest["settings"]
    acts = stored.get("acts", settings.acts)
    task = load_task(settings.task, settings.side, binding=acts == "binding")
    settings = _for_moves(settings, task, folder) if task.binding else _for_prose(settings, task, acts)
    for setting in ("train_against", "validate_against"):
        _require_opponents(setting, getattr(settings, setting), settings, task)
    found: dict[str, Any] = {}
    if not settings.validate_against and met_the_league(folder, settings.train_against or str(settings.counterpart)):
        found["validate_against"] = "league"
    if settings.warmup.source == "auto":
        found["warmup"] = settings.warmup.model_copy(update={"source": "scripted" if task.spec.script else "none"})
    elif settings.warmup.source == "scripted" and not task.spec.script:
        raise UserError(f"The task {task.spec.name} has no script to warm up on. Set warmup.source to corpus or none.")
    return settings.model_copy(update=found), task


def _for_prose(settings: Settings, task: Task, acts: str) -> Settings:
    if task.both_seats:
        raise UserError("side=both needs binding acts. Under acts=text, train each side in a folder of its own.")
    if settings.planner.name == TINY:
        raise UserError(f"planner.name={TINY} reads the figures of a deal by binding acts. Name a T5.")
    return settings.model_copy(update={"acts": acts, "counterpart": _counterpart(settings, task, "llm")})


def _for_moves(settings: Settings, task: Task, folder: RunFolder) -> Settings:
    if settings.acts == "text":
        raise UserError(f"acts=text cannot play task={task.spec.name}: a deal on its terms is always made by acts.")
    _require_no_prose(settings)
    counterpart = _counterpart(settings, task, "league")
    defaults = FOR_MOVES | (FOR_THE_TINY_PLANNER if settings.planner.name == TINY else {})
    defaults |= FOR_AN_ADAPTER if settings.train.tuning == "lora" else {}
    defaults |= AGAINST_CODED_OPPONENTS if _are_coded(settings.train_against or counterpart) else {}
    defaults |= {"wording": "template"} if _needs_no_words(settings, counterpart, folder) else {}
    on_prose = settings.data.pairs and METHODS["tuned"].output_in(settings, folder).prose
    unset = {key: each for key, each in defaults.items() if not (on_prose and key.startswith("dpo."))}
    unset |= {"agents": ("script", *settings.agents)}
    return _with_defaults(settings.model_copy(update={"acts": "binding", "counterpart": counterpart}), unset)


def _needs_no_words(settings: Settings, counterpart: str, folder: RunFolder) -> bool:
    """Whether a new run of the tiny planner would start a model only to write words that nobody reads."""
    names_a_writer = settings.models.model_fields_set or settings.warmup.source != "none"
    if settings.planner.name != TINY or names_a_writer or folder.stages:
        return False
    wordless = {*CODED_PLANS, "prodsp", "prodsp-no-ppo", EARLIER}
    mixtures = {"counterpart": counterpart} | settings.model_dump(include={"train_against", "validate_against"})
    return {*settings.agents} <= wordless and all(
        name in wordless or _are_coded(name) or own_opponent(setting, name)
        for setting, mixture in mixtures.items()
        for name in (parts_named(mixture, settings) if mixture else ())
    )


def _with_defaults(settings: Settings, defaults: Mapping[str, Any]) -> Settings:
    """Sets those of the defaults, by dotted name, that the user has not given."""
    given = dict(leaves(settings.model_dump(exclude_unset=True)))
    return with_values(settings, {key: each for key, each in defaults.items() if key not in given})


def spelled_out(settings: Settings) -> Settings:
    """Fills in the defaults of the task's protocol, which a recipe that lists every setting would override."""
    found = settled(settings, RunFolder(settings.out))[0]
    return settings.model_copy(
        update={name: getattr(found, name) for name in ("agents", "acts", "wording", "eval", *SECTIONS)}
    )


def _as_the_folder_was_made(settings: Settings, folder: RunFolder) -> Settings:
    """Keeps the settings under which the folder's results were made, where today's defaults would refuse them."""
    stored, found = folder.manifest["settings"], {}
    # Earlier releases lacked these.
    for key in ("search.wave", "reflexion.examples", *["data.hold_out"] * _rests_on_the_splits(folder)):
        section, name = key.split(".")
        usual = getattr(getattr(settings, section), name)
        if section in stored and (value := stored[section].get(name, WHERE_ABSENT[key])) != usual:
            found[key] = value
    if "eval" in folder.stages and folder.has("episodes"):
        found["eval.seed"] = folder.stages["eval"]["fingerprint"]["eval.seed"]
    designs = [folder.stages.get(f"eval/{name}", {}).get("design") for name in settings.agents]
    if {each.get("wording") for each in [*filter(None, designs)] or [stored]} == {"template"}:
        found["wording"] = "template"
    return _with_defaults(settings, found) if found else settings


def met_the_league(folder: RunFolder, opponents: str) -> bool:
    """Whether the folder was trained against these opponents, and validated or tuned against the league. Release 2 did
    that for all but the league's own kinds, and its results would otherwise be refused."""
    if _are_coded(opponents):
        return False
    stored = folder.manifest["settings"]
    made = {
        name: each["fingerprint"]
        for name, each in folder.stages.items()
        if any(map(folder.has, each.get("outputs", ())))
    }
    met = [own.get("counterpart") for name, own in made.items() if name != "eval"]
    validators = [own.get(f"the opponents on data.{split}") for own in made.values() for split in ("train", "valid")]
    met.append(stored.get("train_against") or stored.get("counterpart"))
    if found := "league" in validators and opponents in met:
        say_once(f"Note: {folder.name} was made with validate_against=league, and keeps to it.")
    return found


def _rests_on_the_splits(folder: RunFolder) -> bool:
    """Whether anything in it was trained, tuned or ranked on the training or the validation cases."""
    return any(
        any(map(folder.has, [*record["outputs"], f"checkpoints/{name}"]))
        for name, record in folder.stages.items()
        if name == "sweep" or record.get("fingerprint", {}).keys() & {"data.train", "data.valid"}
    )


def _require_no_prose(settings: Settings) -> None:
    in_prose = {
        "protocol=ppdpp": settings.protocol == "ppdpp",
        "search.roots=corpus": settings.search.roots == "corpus",
        "planner.source=corpus": settings.planner.source == "corpus",
        "reward.rouge_weight": settings.reward.rouge_weight,
        "reward.simulator=false": not settings.reward.simulator,
        "eval.corpus_turns": settings.eval.corpus_turns and settings.data.test,
    }
    if used := [name for name, is_used in in_prose.items() if is_used]:
        raise UserError(
            f"{used[0]} belongs to the papers' protocol, in which deals are read from prose. Add acts=text."
        )


def _fitting(task: Task) -> list[str]:
    return [name for name, kind in POPULATIONS.items() if not kind.misfit(task)]


def _counterpart(settings: Settings, task: Task, usual: str) -> str:
    """The counterpart that the user names, or else the task's own if it fits, or else the protocol's `usual` one."""
    name, own, fitting = settings.counterpart, task.spec.counterpart, _fitting(task)
    if name is None or name == "auto":
        name = own if own and (own in fitting or own not in POPULATIONS) else fitting[0] if name else usual
    _require_opponents("counterpart", name, settings, task)
    return name


def _require_opponents(setting: str, mixture: str | None, settings: Settings, task: Task) -> None:
    for name in parts_named(mixture, settings) if mixture else ():
        if not _is_an_opponent(name, settings):
            known = [*_fitting(task), *built_in_designs(), *settings.designs, EARLIER]
            nearest = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, n=1))
            raise UserError(
                f"{setting} must be one of {', '.join(POPULATIONS)}, auto or an agent, not {name!r}.{nearest}"
            )
        if (kind := population_named(name)) and (reason := kind.misfit(task)):
            raise UserError(f"{setting}={name} {reason}. For task={task.spec.name}, set {setting}={_fitting(task)[0]}.")


def _is_an_opponent(name: str, settings: Settings) -> bool:
    # A plug-in and an address have a colon, and a folder has a slash or the mark before its agent.
    is_an_agent = name in (*built_in_designs(), *settings.designs, EARLIER) or re.search("[:/#]", name)
    return bool(is_an_agent or population_named(name))


def parts_named(mixture: str, settings: Settings) -> list[str]:
    """Splits a mixture at each "+". The league's kinds on their own stay one name, and an address may hold a "+"."""
    parts = list[str]()
    for name in [mixture] if population_named(mixture) else mixture.split("+"):
        is_of_an_address = parts and "://" in parts[-1] and not _is_an_opponent(name, settings)
        parts.append(f"{parts.pop()}+{name}" if is_of_an_address else name)
    return parts


def _are_coded(mixture: str) -> bool:
    """Whether it names only the league and coded kinds."""
    return all(issubclass(population_named(name) or object, League) for name in mixture.split("+"))


def settings_for_a_run(recipe: str | None, overrides: Sequence[str]) -> Settings:
    """Loads the settings of `serve` or `chat`, and refuses an `out` that lacks the agents' weights."""
    asked = load_settings(recipe, overrides)
    if "out" in asked.model_fields_set and not recipe and not RunFolder(asked.out).has("run.json"):
        # A new folder may be meant for conversations, but a mistyped one must not leave an agent without its weights.
        for name, parts in ((name, parts_of(name, asked)) for name in reversed(asked.agents)):
            if METHODS.keys() & {parts.plan, parts.writer}:
                raise UserError(f"{asked.out} is not a run folder, so it has no weights for {name}.")
    return asked


def over_run(asked: Settings, design: Mapping[str, Any] | None = None) -> Settings:
    """Lays what is asked for now over an agent's `design`, and that over what earlier commands were given."""
    folder = RunFolder(asked.out)
    given, source = folder.manifest["given"], f"{folder.name}/run.json"
    stored = given | dict(design or {})
    stored["designs"] = given.get("designs", {}) | stored.get("designs", {})
    # A role that only followed the default must follow it still.
    stored["models"] = validated(ModelRoles, stored.get("models", {}), source).own_settings()
    # Where a run was served or capped says nothing about now.
    earlier = {name: part for name, part in stored.items() if name not in _OF_ONE_COMMAND}
    return with_values(validated(Settings, earlier, source), asked.model_dump(exclude_unset=True))
