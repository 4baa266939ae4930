"""A command's settings: the defaults that the task and the run folder give, and the refusal of what it would ignore."""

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
from negotiation.evaluation.stage.stored import EvaluationResult
from negotiation.llm.engines.weights import identity_of
from negotiation.methods import METHODS
from negotiation.methods.prodsp.method import T5
from negotiation.methods.prodsp.networks.tiny import NAME as TINY
from negotiation.methods.prodsp.networks.tiny import is_of_moves
from negotiation.runtime.progress import say_once
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import WHERE_ABSENT
from negotiation.stages.participants import EARLIER, own_opponent
from negotiation.tasks import Task, load_task

GENERALIST = "generalist"
_OF_ONE_COMMAND = ("serve", "budget", "out", "weights", "sweep", "report")
_OWN_SECTIONS = ("sweep", "audit", "serve")
_READS_ONLY = {
    "data": ("task", "side", "data.columns", "data.roles", "data.labels"),
    "score": (
        "out",
        "seeds",
        "models.judge",
        "engine",
        "votes",
        "protocol",
        "report",
        "cache",
        "budget",
        "workers",
        "in_flight",
        "max_failures",
        *(f"eval.{each}" for each in ("metrics", "arguments", "quality", "threshold")),
    ),
    "compare": ("report",),
    "conversations": ("out", "serve.database"),
    "export conversations": ("out", "serve.database"),
    "export agent": ("out", "agents"),
}
_READ_BY_CHAT = ("serve.scenario", "serve.details", "serve.help_text")
_READ_BY_REPORT = ("out", "seeds", "report", "eval.metrics", "eval.arguments")
_FOR_EACH_SEED = ("run", "mine", "train", "eval", "report", "score")
_TRAINING = ("rounds", "train", "warmup", "dpo", "encoder", "joint", "responder", "ppo", "reward")
# A folder holds what `auto` came to.
_SETTLED = ("counterpart", "warmup.source")
_NEVER_TRAIN = ("eval", "audit", "serve", "chat", "tournament")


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
    return settings.model_copy(update=found), task.with_manners(bool(settings.manners))


def _for_prose(settings: Settings, task: Task, acts: str) -> Settings:
    if task.both_seats:
        raise UserError("side=both needs binding acts. Under acts=text, train each side in a folder of its own.")
    if settings.manners:
        raise UserError("manners are limits on binding acts, so they need a task with a deal and acts=binding.")
    if settings.planner.name == TINY:
        raise UserError(f"planner.name={TINY} reads the figures of a deal by binding acts. Name a T5.")
    return settings.model_copy(update={"acts": acts, "counterpart": _counterpart(settings, task, "llm")})


def _for_moves(settings: Settings, task: Task, folder: RunFolder) -> Settings:
    if settings.acts == "text":
        raise UserError(f"acts=text cannot play task={task.spec.name}: a deal on its terms is always made by acts.")
    _require_no_prose(settings)
    counterpart = _counterpart(settings, task, "league")
    defaults = FOR_MOVES | (_for_the_tiny_planner(settings, task, folder) if settings.planner.name == TINY else {})
    defaults |= FOR_AN_ADAPTER if settings.train.tuning == "lora" else {}
    defaults |= AGAINST_CODED_OPPONENTS if _are_coded(settings.train_against or counterpart) else {}
    defaults |= {"wording": "template"} if _needs_no_words(settings, counterpart, folder) else {}
    on_prose = settings.data.pairs and METHODS["tuned"].output_in(settings, folder).prose
    unset = {key: each for key, each in defaults.items() if not (on_prose and key.startswith("dpo."))}
    unset |= {"agents": ("script", *settings.agents)}
    made_with = bool(folder.manifest["settings"].get("manners")) if folder.stages else not task.is_built_in
    manners = task.with_manners(made_with if settings.manners is None else settings.manners).has_manners
    own = {"acts": "binding", "counterpart": counterpart, "manners": manners}
    return _with_defaults(settings.model_copy(update=own), unset)


def _for_the_tiny_planner(settings: Settings, task: Task, folder: RunFolder) -> dict[str, object]:
    """Its defaults. It trains against the crowd unless a counterpart is named, or the folder has met others."""
    stored, start = folder.manifest["settings"], T5.output.folder
    if folder.has(start) and is_of_moves(folder.place(start).on_disk()):
        return {key: stored["ppo"][key.removeprefix("ppo.")] for key in (*FOR_THE_TINY_PLANNER, "ppo.epochs")}
    is_new = not (folder.stages or task.spec.counterpart or settings.counterpart)
    return FOR_THE_TINY_PLANNER | (
        {"train_against": "crowd"} if is_new or stored.get("train_against") == "crowd" else {}
    )


def _needs_no_words(settings: Settings, counterpart: str, folder: RunFolder) -> bool:
    """Whether a new run of the tiny planner would start a model only to write words that nobody reads."""
    sweeps_models = any(key.startswith("models.") for key in settings.sweep.grid)
    names_a_writer = settings.models.model_fields_set or sweeps_models or settings.warmup.source != "none"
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
    later = "search.wave", "reflexion.examples", "dpo.balanced"
    for key in (*later, *["data.hold_out"] * _rests_on_the_splits(folder)):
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
        meant = with_the_served_default(asked) if "task" in asked.model_fields_set else asked
        for name, parts in ((name, parts_of(name, asked)) for name in reversed(meant.agents)):
            if METHODS.keys() & {parts.plan, parts.writer}:
                raise UserError(f"{asked.out} is not a run folder, so it has no weights for {name}.")
    return with_the_served_default(asked)


def with_the_served_default(asked: Settings) -> Settings:
    """The settings with `generalist` as the agent, for a deal on which none is named and the folder has none."""
    settings = over_run(asked)
    names_one = "agents" in settings.model_fields_set or settings.models.names_a_policy
    if names_one or RunFolder(asked.out).stages or settings.acts == "text":
        return asked
    return with_values(asked, {"agents": [GENERALIST]}) if load_task(settings.task).has_a_deal else asked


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


def refuse_ignored_settings(command: str, settings: Settings, overrides: Sequence[str]) -> None:
    """Refuses the overrides that a command would ignore.

    One recipe serves every command of a run, so a recipe may hold more than a command reads. What is typed after it is
    meant for this command, and its results would be taken for that setting's.
    """
    keys = [override.partition("=")[0] for override in overrides]
    if "seeds" in keys and command not in _FOR_EACH_SEED:
        raise UserError(
            f"`negotiate {command}` takes one run. With `seeds`, each is in a folder such as {settings.out}/seed-0."
        )
    if settings.weights and command not in ("eval", "report", "score"):
        raise UserError(f"`negotiate {command}` does not use weights. It is a setting of `negotiate eval`.")
    if command == "tournament" and (fixed := {"counterpart", "side"} & {*keys}):
        raise UserError(f"In a tournament the `agents` meet each other on both sides, so it does not use {min(fixed)}.")
    if command == "run" and settings.table.rows and "agents" in keys:
        raise UserError("This recipe's table names its agents. To leave a row out, give table.rows.NAME=null.")
    if command != "run" and any(_within(key, ["table"]) for key in keys):
        raise UserError(f"`negotiate {command}` makes no table. That is for `negotiate run`.")
    if "seed" in keys and settings.seeds:
        raise UserError(
            "Give seed or seeds, and not both. To run one seed of a recipe that has several, give seeds=[N]."
        )
    for key in keys:
        if (read := _READS_ONLY.get(command)) and not _within(key, read):
            raise UserError(f"`negotiate {command}` does not use {key}. It takes {', '.join(read)}.")
        if read or (command == "chat" and _within(key, _READ_BY_CHAT)):
            continue
        if (section := key.partition(".")[0]) in _OWN_SECTIONS and section != command:
            raise UserError(f"`negotiate {command}` does not use {key}. It is a setting of `negotiate {section}`.")
    if command == "report":
        _require_as_made(
            settings,
            [key for key in keys if not _within(key, _READ_BY_REPORT)],
            "`negotiate report` only shows what the folder holds. For other results, run again with another `out`.",
        )
    elif command in _NEVER_TRAIN:
        training = [key for key in keys if _within(key, _TRAINING) and not _warms_up(command, key, settings)]
        if training and not RunFolder(settings.out).has("run.json"):
            raise UserError(f"`negotiate {command}` does not train, so it does not use {training[0]}.")
        advice = f"`negotiate {command}` does not train. Use `negotiate run` with another `out`."
        _require_as_made(settings, training, advice)


def _within(key: str, sections: Sequence[str]) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _warms_up(command: str, key: str, settings: Settings) -> bool:
    """Whether the key is for the warm-up that `eval` makes where the folder has none."""
    has_weights = settings.weights or RunFolder(settings.out).has("warmup")
    return command == "eval" and _within(key, ("warmup", "train")) and not has_weights


def _require_as_made(settings: Settings, keys: Sequence[str], advice: str) -> None:
    """Refuses values that differ from the run's own. Repeating those is harmless, as when each command gets one
    list."""
    if not keys or not (folder := RunFolder(settings.out)).has("run.json"):
        return
    models = _stored_models(folder)
    roles = {role: models.of(role).model_dump(mode="json") for role, _ in models}
    stored = dict(leaves({"models": roles})) | dict(leaves(folder.manifest["settings"]))
    for name, value in leaves(settings.resolved()):
        if not _within(name, keys) or name not in stored or (name in _SETTLED and value == "auto"):
            continue
        # The settings are those of the last command, and a stage's fingerprint is what that stage ran with.
        made = [stage["fingerprint"][name] for stage in folder.stages.values() if name in stage.get("fingerprint", {})]
        if value not in (*made, stored[name]):
            raise UserError(f"{folder.name} was made with {name}={(*made, stored[name])[0]}, not {value}. {advice}")


def _stored_models(folder: RunFolder) -> ModelRoles:
    """The folder's models. It leaves out the roles that only followed the default."""
    return validated(ModelRoles, folder.manifest["settings"].get("models", {}), f"{folder.name}/run.json")


def require_same_judge(settings: Settings, folder: RunFolder) -> None:
    """Refuses another judge, even in a recipe, for a command that only shows a folder's verdicts."""
    if not folder.has("run.json"):
        return
    stored, own, judge = _stored_models(folder), settings.models.own_settings(), settings.models.of("judge")
    another_default = "name" in own.get("default", {}) and settings.models.default.name != stored.default.name
    if "name" not in own.get("judge", {}) and not another_default:
        return
    # The settings are those of the last command, which need not have judged anything.
    used = ("eval" in folder.stages and EvaluationResult.of(folder, "eval").protocol.judge) or stored.of("judge").name
    judged_by, named = re.split(" with(?:out)? (?:thinking|extra_body)", used)[0], judge.name
    if judged_by not in (named, identity_of(named)):
        raise UserError(
            f"The episodes of {folder.name} were judged by {judged_by}, and are not judged again, so models.judge "
            f"({named}) would be ignored. To use it, run `negotiate eval` with another `out`."
        )
