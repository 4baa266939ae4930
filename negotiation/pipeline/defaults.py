"""The settings whose default is up to the task or the folder, so that one recipe can serve every task."""

import difflib
from typing import Any

from negotiation.agents.catalogue import built_in_designs
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.counterparts import POPULATIONS
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import Task, load_task


def settled(settings: Settings, folder: RunFolder) -> tuple[Settings, Task]:
    given = settings.model_fields_set
    acts = settings.acts if "acts" in given else folder.manifest["settings"].get("acts", settings.acts)
    task = load_task(settings.task, settings.side, binding=acts == "binding")
    if task.binding and settings.acts == "text":
        raise UserError(f"acts=text cannot play task={task.spec.name}: a deal on its terms is always made by acts.")
    if task.binding:
        _require_no_prose(settings)
    found: dict[str, Any] = {"acts": "binding" if task.binding else acts, "counterpart": _counterpart(settings, task)}
    if task.binding and "agents" not in given:
        found["agents"] = ("script", *settings.agents)
    if settings.warmup.source == "auto":
        found["warmup"] = settings.warmup.model_copy(update={"source": "scripted" if task.spec.script else "none"})
    elif settings.warmup.source == "scripted" and not task.spec.script:
        raise UserError(f"The task {task.spec.name} has no script to warm up on. Set warmup.source to corpus or none.")
    return settings.model_copy(update=found), task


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
    agents = [*built_in_designs(), *settings.designs]
    if name not in POPULATIONS and name not in agents and ":" not in name:
        nearest = "".join(
            f" Did you mean {each}?" for each in difflib.get_close_matches(name, [*fitting, *agents], n=1)
        )
        raise UserError(
            f"counterpart must be one of {', '.join(POPULATIONS)}, auto or an agent, not {name!r}.{nearest}"
        )
    if reason := POPULATIONS.get(name, POPULATIONS["league"]).misfit(task):
        raise UserError(f"counterpart={name} {reason}. For task={task.spec.name}, set counterpart={fitting[0]}.")
    return name
