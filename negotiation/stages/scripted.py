"""Dialogues that the scripted writer plays against the rule-based counterpart, where there is no corpus."""

from typing import Any

from negotiation.agents.scripted import ScriptedWriter
from negotiation.counterparts.personas import assigned_persona
from negotiation.counterparts.rules import RULES_VERSION, RuleCounterpart, Temperament
from negotiation.episode import Episode, play
from negotiation.seeds import derive_seed
from negotiation.stages.context import Run
from negotiation.stages.data import stable_order
from negotiation.stages.endpoints import finish


def scripted_episodes(run: Run, count: int) -> list[Episode]:
    task, seed = run.task, run.settings.seed
    scenarios = stable_order(run.training_data.scenarios, seed)

    async def played(index: int) -> Episode:
        scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, "warmup", index)
        persona = assigned_persona(index, len(scenarios), seed, held_out=False)
        counterpart = RuleCounterpart(task, scenario, Temperament.drawn(persona, each))
        return await play(task, scenario, ScriptedWriter(task), counterpart, None, each)

    async def all_played() -> list[Episode]:
        return [await played(index) for index in range(count)]

    return finish(all_played())


def scripted_fingerprint(run: Run) -> dict[str, Any]:
    return {"the version of the rules": RULES_VERSION} | run.task.wording([], ["script"])
