"""The settings whose default is up to the task or the folder, so that one recipe can serve every task."""

import difflib
from typing import Any

from negotiation.agents.catalogue import built_in_designs
from negotiation.config import Settings
from negotiation.config.moves import AGAINST_CODED_OPPONENTS, FOR_AN_ADAPTER, FOR_MOVES, FOR_THE_TINY_PLANNER, SECTIONS
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.counterparts import POPULATIONS, population_named
from negotiation.counterparts.league import League
from negotiation.engines.planners.tiny import NAME as TINY
from negotiation.methods import METHODS
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import WHERE_ABSENT
from negotiation.tasks import Task, load_task


def settled(settings: Settings, folder: RunFolder) -> tuple[Settings, Task]:
    given = settings.model_fields_set
    acts = settings.acts if "acts" in given else folder.manifest["settings"].get("acts", settings.acts)
    task = load_task(settings.task, settings.side, binding=acts == "binding")
    if task.binding and settings.acts == "text":
        raise UserError(f"acts=text cannot play task={task.spec.name}: a deal on its terms is always made by acts.")
    if task.binding:
        _require_no_prose(settings)
    elif task.both_seats:
        raise UserError("side=both needs binding acts. Under acts=text, train each side in a folder of its own.")
    found: dict[str, Any] = {"acts": "binding" if task.binding else acts, "counterpart": _counterpart(settings, task)}
    if "seed" not in settings.eval.model_fields_set and "eval" in folder.stages and folder.has("episodes"):
        found["eval"] = settings.eval.model_copy(update={"seed": folder.stages["eval"]["fingerprint"]["eval.seed"]})
    found |= _as_the_folder_was_made(settings, folder)
    if settings.train_against:
        _fitting("train_against", settings.train_against, settings, task)
    if settings.planner.name == TINY and not task.binding:
        raise UserError(f"planner.name={TINY} reads the figures of a deal by binding acts. Name a T5.")
    if task.binding and "agents" not in given:
        found["agents"] = ("script", *settings.agents)
    if settings.warmup.source == "auto":
        found["warmup"] = settings.warmup.model_copy(update={"source": "scripted" if task.spec.script else "none"})
    elif settings.warmup.source == "scripted" and not task.spec.script:
        raise UserError(f"The task {task.spec.name} has no script to warm up on. Set warmup.source to corpus or none.")
    settings = settings.model_copy(update=found)
    return _with_defaults_for_moves(settings, folder) if task.binding else settings, task


def spelled_out(settings: Settings) -> Settings:
    """For a recipe that lists every setting, which would otherwise fix the defaults of the papers' protocol."""
    found = settled(settings, RunFolder(settings.out))[0]
    return settings.model_copy(update={name: getattr(found, name) for name in ("agents", "acts", "eval", *SECTIONS)})


def _as_the_folder_was_made(settings: Settings, folder: RunFolder) -> dict[str, Any]:
    """Earlier releases lacked these settings, and their results would be refused under today's defaults."""
    stored, found = folder.manifest["settings"], {}
    of_the_splits = [("data", "hold_out")] * _rests_on_the_splits(folder)
    for section, name in (("search", "wave"), ("reflexion", "examples"), *of_the_splits):
        if section in stored and name not in (own := getattr(settings, section)).model_fields_set:
            value = stored[section].get(name, WHERE_ABSENT[f"{section}.{name}"])
            if value != getattr(own, name):
                found[section] = own.model_copy(update={name: value})
    return found


def _rests_on_the_splits(folder: RunFolder) -> bool:
    """Whether anything in it was trained, tuned or ranked on the training or the validation cases."""
    return any(
        any(map(folder.has, [*record["outputs"], f"checkpoints/{name}"]))
        for name, record in folder.stages.items()
        if name == "sweep" or record.get("fingerprint", {}).keys() & {"data.train", "data.valid"}
    )


def _with_defaults_for_moves(settings: Settings, folder: RunFolder) -> Settings:
    on_prose = settings.data.pairs and METHODS["tuned"].output_in(settings, folder).prose
    defaults = FOR_MOVES | (FOR_THE_TINY_PLANNER if settings.planner.name == TINY else {})
    defaults |= FOR_AN_ADAPTER if settings.train.tuning == "lora" else {}
    if issubclass(population_named(settings.train_against or str(settings.counterpart)) or object, League):
        defaults |= AGAINST_CODED_OPPONENTS
    unset = {
        key: value
        for key, value in defaults.items()
        for section, name in [key.split(".")]
        if name not in getattr(settings, section).model_fields_set and not (on_prose and section == "dpo")
    }
    return with_values(settings, unset)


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


def _counterpart(settings: Settings, task: Task) -> str:
    fitting = [name for name, kind in POPULATIONS.items() if not kind.misfit(task)]
    name = settings.counterpart
    if name in (None, "auto"):
        own = task.spec.counterpart
        usual = fitting[0] if name == "auto" or task.binding else "llm"
        name = own if own and (own in fitting or own not in POPULATIONS) else usual
    assert name
    return _fitting("counterpart", name, settings, task)


def _fitting(setting: str, name: str, settings: Settings, task: Task) -> str:
    fitting = [name for name, kind in POPULATIONS.items() if not kind.misfit(task)]
    agents = [*built_in_designs(), *settings.designs]
    if not population_named(name) and name not in agents and ":" not in name:
        nearest = "".join(
            f" Did you mean {each}?" for each in difflib.get_close_matches(name, [*fitting, *agents], n=1)
        )
        raise UserError(f"{setting} must be one of {', '.join(POPULATIONS)}, auto or an agent, not {name!r}.{nearest}")
    if (kind := population_named(name)) and (reason := kind.misfit(task)):
        raise UserError(f"{setting}={name} {reason}. For task={task.spec.name}, set {setting}={fitting[0]}.")
    return name
