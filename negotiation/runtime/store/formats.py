"""Reading the run.json of an earlier format. Only here is anything ever worked out from a fingerprint."""

import re
from collections.abc import Mapping
from typing import Any

from negotiation.agents.catalogue import built_in_designs
from negotiation.config import EngineSettings
from negotiation.core.seeds import digest

FORMAT_VERSION = 2

WHERE_ABSENT: Mapping[str, Any] = {
    "acts": "text",
    "manners": False,
    "data.hold_out": False,
    "train.workers": 1,
    "train.dtype": "auto",
    "engine.kind": "auto",
    "engine.dtype": "auto",
    "engine.vllm": {},
    "eval.guard_rewrites": 2,
    "the version of the pairs": 1,
    "search.selection": None,
    "search.arguments": {},
    "search.wave": 1,
    "dpo.balanced": False,
    "reflexion.examples": False,
    "reward.function": None,
    "reward.arguments": {},
    "models.policy.estimator": "auto",
    "models.policy.answer_tokens": 8,
    "models.policy.reasoning_tokens": None,
    "models.policy.extra_body": {},
}
"""What a key means where a stored fingerprint lacks it. Results that lack any other are out of date."""

LOOP_NAMES = {
    "negotiation.methods.dmna.trainer:train": "negotiation.training.dpo:train",
    "negotiation.methods.warmup.trainer:train": "negotiation.training.supervised:train",
    "negotiation.methods.prodsp.supervised_trainer:train": "negotiation.training.planner.supervised:train",
    "negotiation.methods.prodsp.ppo:train": "negotiation.training.planner.ppo:train",
    "negotiation.methods.baselines.trainer:train": "negotiation.methods.responders.trainer:train",
}
"""What a training loop is called in the names of its checkpoints."""

# Settings of format 1 that are gone, at the values that still hold.
_RETIRED = {"replies": 0, "lasting_bids": True}
_ON_PLAYED_DIALOGUES = ("ppo", "ppdpp", "trip")
_OF_A_DESIGN = re.compile(r"(designs\.[\w-]+|reflexion|search|eval)\.(\w+)")


def as_in_format_1(stage: str, fingerprint: Mapping[str, Any]) -> dict[str, Any]:
    """The fingerprint as format 1 wrote it. A sweep's folders of that format are named by it."""
    later = {*WHERE_ABSENT, "eval.seed"} - ({"eval.guard_rewrites"} if stage.startswith("eval/") else set())
    retired = {f"search.{name}": value for name, value in _RETIRED.items() if stage.startswith("mine")}
    return retired | {key: each for key, each in fingerprint.items() if key not in later and not key.endswith(".steer")}


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest in the current format. What a stage of format 1 left unsaid comes from the last settings."""
    if evaluation := manifest["stages"].get("eval", {}).get("fingerprint"):
        # Until the evaluation had a seed of its own, it had the run's.
        evaluation.setdefault("eval.seed", evaluation["seed"])
    if manifest["format_version"] == FORMAT_VERSION:
        return manifest
    settings, stages = manifest["settings"], manifest["stages"]
    if settings:
        settings["search"] = {name: value for name, value in settings["search"].items() if name not in _RETIRED}
    for stage, record in stages.items() if settings else ():
        used = record["fingerprint"]
        train = ", ".join(
            f"{name}={value!r}" for name, value in settings["train"].items() if name != "checkpoint_seconds"
        )
        record["checkpoints"] = digest(used, record["inputs"], f"TrainSettings({train})")
        record["estimators"] = {key: used.pop(key) for key in list(used) if key.startswith("the estimator of ")}
        record["served"] = _served(used, settings)
        if [name for name, value in _RETIRED.items() if used.pop(f"search.{name}", value) != value]:
            used["the version of the pairs"] = 0
        record["fingerprint"] = _unsaid(stage, record, settings, warmed="warmup" in stages) | used
        if stage == "eval":
            record |= {"protocol": _protocol(record), "rated": used["eval.quality"]}
        elif stage.startswith("eval/"):
            record |= {"after": ["eval", *record["after"]], "prices": _prices(settings)}
            record["design"] = _design(stage.removeprefix("eval/"), record["writer"], used, settings)
        elif stage.startswith("mine") or stage in _ON_PLAYED_DIALOGUES:
            record["teaches"] = "policy" if stage.startswith("mine") else "planner"
    settings = settings | {"acts": "text"}
    return manifest | {"format_version": FORMAT_VERSION, "settings": settings, "given": settings}


def _model(role: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    models = settings["models"]
    model: dict[str, Any] = models.get(role) or (role == "policy" and models.get("actor")) or models["default"]
    return model


def _unsaid(stage: str, record: Mapping[str, Any], settings: Mapping[str, Any], warmed: bool) -> dict[str, Any]:
    sections = {**settings, "models.policy": _model("policy", settings)}
    sections["engine"] = EngineSettings.model_construct(**settings["engine"]).shaping
    if workers := record.get("summary", {}).get("workers"):
        sections["train"] = settings["train"] | {"workers": workers}
    unsaid = {}
    for key, default in WHERE_ABSENT.items():
        section, _, name = key.rpartition(".")
        unsaid[key] = sections.get(section, {}).get(name, default)
    if stage in _ON_PLAYED_DIALOGUES:
        actor = _model("actor", settings)
        unsaid["models.actor.steer"] = (warmed or not actor["base_url"]) if actor["steer"] is None else actor["steer"]
    return unsaid


def _served(used: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stage's record of its models, without facts: format 1 did not ask a server what it serves."""
    models = {role: _model(role, settings) for key in used for role in re.findall(r"^models\.(\w+)\.name$", key)}
    return {
        f"models.{role}": {"name": model.get("name"), "address": model["base_url"], "facts": {}}
        for role, model in models.items()
    }


def _protocol(record: Mapping[str, Any]) -> dict[str, Any]:
    used = record["fingerprint"]
    judged = used["counterpart"] == "llm"
    estimator = "votes" if used["protocol"] == "ppdpp" else record["estimators"].get("the estimator of models.judge")
    return {
        "name": used["protocol"],
        "task": used["task"],
        "agent_role": used["side"],
        "counterpart_role": record["counterpart"],
        "counterpart": used["models.counterpart.name"] if judged else "rules",
        "judge": used.get("models.judge.name"),
        "estimator": estimator if judged else "exact",
        "threshold": used["eval.threshold"],
        "max_turns": used["eval.max_turns"],
        "split": used["eval.split"],
        "scenarios": record["source"],
        "seed": used["seed"],
    }


def _prices(settings: Mapping[str, Any]) -> dict[str, Any]:
    roles = ("actor", "policy", "critic", "moderator", "adviser", "counterpart", "judge", *settings["models"])
    models = {role: _model(role, settings) for role in roles}
    models |= dict.fromkeys(("reference", "joint"), models["actor"])
    models |= {f"designs.{name}.server": each["server"] for name, each in settings["designs"].items() if each["server"]}
    prices = {role: (model["input_price"], model["output_price"]) for role, model in models.items()}
    return {role: both for role, both in prices.items() if None not in both}


def _design(agent: str, writer: str, used: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    design: dict[str, Any] = {}
    for section, name in (found.groups() for key in used if (found := _OF_A_DESIGN.fullmatch(key))):
        design.setdefault(section, dict(settings.get(section, {})))[name] = used[f"{section}.{name}"]
    # Neither a server's address nor a design's own number of critics was among its parts there.
    parts = design.pop(f"designs.{agent}", None)
    is_the_users = parts and agent not in built_in_designs() and not writer.startswith("designs.")
    return design | ({"designs": {agent: parts}} if is_the_users else {})
