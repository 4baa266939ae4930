"""No setting is forgotten: a change to any of them changes some spec, or is known to change no result."""

import re
from functools import cache
from typing import Literal, get_args, get_origin

import pytest

from negotiation import Settings, load_settings
from negotiation.commands import resolve
from negotiation.commands.running import for_training
from negotiation.commands.trials import Trial
from negotiation.config.documents import keys_of
from negotiation.config.recipes import with_values
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.stages import data

MODEL = r"(models\.\w+|designs\.NAME\.server)"
CANNOT_AFFECT_A_RESULT = {
    "where and how fast": rf"out|workers|in_flight|max_failures|budget\..*|{MODEL}\.(base_url|api_key_env|concurrency"
    r"|timeout|retries)|engine\.(device|max_batch|cache_tokens|replicas|tensor_parallel)",
    "the same sums": r"train\.(device|zero_stage|gradient_checkpointing|checkpoint_seconds)|dpo\.one_pass",
    "worked out again from what is stored": rf"{MODEL}\.(in|out)put_price|eval\.(corpus_turns|bertscore_model)",
    "only shown": r"eval\.(show|metrics|arguments)|report\..*|curves",
    "the same replies": r"cache\..*",
    "held by the digests of the weights": "weights",
    "a run for each": "seeds",
    "held by tests of their own": r"(search|reward)\.(selection|function|arguments)"
    r"|designs\.NAME\.(arguments|model\..*|search\..*)",
    "only a writer of tags is steered": r"(models\.(?!actor|policy|default)\w+|designs\.NAME\.server)\.steer",
    "other commands' own": r"(audit|serve|sweep|table)\..*",
}
ONLY_UNDER_BINDING = re.compile(
    r"wording|manners|validate_against|models\.(writer|reader)|designs\.NAME\.decider|search\.rollouts|\w+\.validation_cases"
)
CHANGED = {
    "task": "other.yaml",
    "side": "seller",
    "counterpart": "rules",
    "train_against": "rules",
    "validate_against": "timed",
    "acts": "binding",
    "agents": ["standard"],
    "warmup.source": "none",
    "search.roots": "self-play",
    "data.train": "few.csv",
    "data.valid": "all.csv",
    "data.test": "few.csv",
    "data.pairs": "pairs.csv",
    "data.columns": {"item": None, "name": "item"},
    "data.roles": {"buyer": "seller", "seller": "buyer"},
    "data.labels": {"counter": "propose"},
    "reward.weights": {"empathy": 2},
    "designs.NAME.plan": "experts",
    "designs.NAME.decider": "terms",
    "designs.NAME.refine": "best-of-n",
    "designs.NAME.writer": "tuned",
    "designs.NAME.factory": "examples.haggler:Haggler",
    "eval.max_turns": 2,
    "engine.vllm": {"quantization": "fp8"},
    "warmup.dialogues": 5,
    "data.generated": 50,
    "limit": 1,
    "search.states": 1,
    "eval.episodes": 1,
}
AGENTS = [
    "dmna",
    "best-of-n",
    "gdp-zero",
    "icl-aif",
    "prodsp",
    "trip",
    "joint",
    "misc",
    "dialogpt",
    "mine",
    "whole",
    "theirs",
]
DESIGNS = {
    "mine": {"refine": "reflexion"},
    "whole": {},
    "theirs": {"server": {"base_url": "http://127.0.0.1:9/v1"}},
}


def another_value(key, settings):
    *sections, name = key.split(".")
    for section in sections:
        settings = (
            settings[section] if isinstance(settings, dict) else getattr(settings, section) or settings.of(section)
        )
    kind, value = type(settings).model_fields[name].annotation, getattr(settings, name)
    if get_origin(kind) is Literal:
        return next(each for each in reversed(get_args(kind)) if each != value)
    if name == "steer":
        return not settings.steered
    if isinstance(value, bool) or kind == bool | None:
        return not value
    if name == "extra_body":
        return {"top_k": 3}
    if isinstance(value, str) or kind == str | None:
        return "other"
    return value / 2 + 0.003 if isinstance(value, float) else (value or 0) + 1


def specs(settings):
    schedule = for_training(settings)
    evaluation = Evaluation.of(schedule.setup)
    stages = [*schedule.stages, *schedule.mined, evaluation, *evaluation.entrants]
    sizes = [getattr(stage, "most", None) for stage in stages]
    return {stage.name: stage.fingerprint for stage in stages}, sizes


def test_every_setting_is_in_some_spec_or_cannot_affect_a_result(tmp_path, monkeypatch):
    rows = [f"{n},lamp {n},shade {n},100,70,{who},Hm {n}.,counter" for n in range(9) for who in ("buyer", "seller")]
    header = "dialogue_id,item,name,list_price,buyer_target,speaker,text,strategy"
    (tmp_path / "all.csv").write_text("\n".join([header, *rows]))
    (tmp_path / "few.csv").write_text("\n".join([header, *rows[:4]]))
    (tmp_path / "pairs.csv").write_text("prompt,chosen,rejected\nWell?,Yes.,No.\n")
    task = resolve.load_task("bargain")
    (tmp_path / "other.yaml").write_text(
        (task.folder / "bargain.yaml")
        .read_text()
        .replace("scenarios: ", f"scenarios: {task.folder}/")
        .replace("name: bargain", "name: other")
    )
    monkeypatch.chdir(tmp_path)
    # Reading the same files hundreds of times would be most of this test's time.
    monkeypatch.setattr(resolve, "load_task", cache(resolve.load_task))
    splits, load = {}, data.load_split
    monkeypatch.setattr(
        data, "load_split", lambda *given: splits.get(key := repr(given[1:])) or splits.setdefault(key, load(*given))
    )
    base = Settings(
        acts="text", agents=AGENTS, designs=DESIGNS, warmup={"source": "scripted"}, data={"train": "all.csv"}
    )
    # A policy that the run trains thinks as its actor does.
    named = with_values(base, {"models.policy.name": "served"})
    bound = with_values(base, {"acts": "binding", "models.writer.name": "w", "models.reader.name": "r"})
    before, inert = [specs(base), specs(named), specs(bound)], re.compile("|".join(CANNOT_AFFECT_A_RESULT.values()))

    forgotten = []
    for key in (key for key in keys_of(Settings) if not inert.fullmatch(key)):
        own = key.replace("NAME", "theirs" if ".server." in key else "whole" if key.endswith("factory") else "mine")
        start = named if key == "models.policy.thinking" else bound if ONLY_UNDER_BINDING.match(key) else base
        changed = with_values(start, {own: CHANGED[key] if key in CHANGED else another_value(own, start)})
        forgotten += [key] * (specs(changed) in before)
    assert not forgotten, " ".join(forgotten)


def folders(agent, *overrides, **values):
    return Trial(
        load_settings(None, [f"agents={agent}", "limit=2", "planner.scripted_dialogues=2", "acts=text", *overrides]),
        values,
    ).folders


@pytest.mark.parametrize(
    ("agent", "setting", "value", "stages"),
    [
        ("gdp-zero", "search.idle_discount", 1, ["eval"]),
        ("dmna", "train.workers", 2, ["train", "eval"]),
        ("dmna", "train.dtype", "bfloat16", ["train", "eval"]),
        ("dmna", "models.actor.steer", False, ["mine", "train", "eval"]),
        ("dmna", "models.policy.steer", False, ["eval"]),
        ("dmna", "models.critic.base_url", "http://127.0.0.1:9/v1", ["eval"]),
        ("prodsp", "eval.guard_rewrites", 0, ["ppo", "eval"]),
        ("standard", "engine.dtype", "float32", ["eval"]),
        ("dmna", "engine.vllm", {"gpu_memory_utilization": 0.5}, []),
        ("dmna", "train.zero_stage", 3, []),
    ],
)
def test_a_sweep_repeats_the_stages_that_a_setting_affects_and_no_others(agent, setting, value, stages):
    before, after = folders(agent), folders(agent, **{setting: value})
    assert [stage for stage in before if before[stage] != after[stage]] == stages


def test_two_addresses_swapped_are_two_trials():
    one, other = "http://127.0.0.1:8/v1", "http://127.0.0.1:9/v1"
    values = [{"models.judge.base_url": a, "models.counterpart.base_url": b} for a, b in ((one, other), (other, one))]
    assert folders("standard", **values[0]) != folders("standard", **values[1])
