"""Refusing a setting that a command would ignore.

One recipe serves every command of a run, so a recipe may hold more than a command reads. What is typed after it is
meant for this command, and its results would be taken for that setting's.
"""

import re
from collections.abc import Sequence

from negotiation.config import Settings
from negotiation.config.documents import validated
from negotiation.config.models import ModelRoles
from negotiation.config.recipes import leaves
from negotiation.core.errors import UserError
from negotiation.evaluation.stage.stored import EvaluationResult
from negotiation.llm.engines.weights import identity_of
from negotiation.runtime.store.folder import RunFolder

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


def refuse_ignored_settings(command: str, settings: Settings, overrides: Sequence[str]) -> None:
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
