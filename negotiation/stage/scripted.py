"""Dialogues that the scripted writer plays against the rule-based counterpart, where there is no corpus."""

from negotiation.agents.scripted import ScriptedWriter
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint
from negotiation.counterparts.personas import assigned_persona
from negotiation.counterparts.rules import RULES_VERSION, RuleCounterpart, Temperament
from negotiation.deals.table import Table
from negotiation.evaluation.play import play
from negotiation.stage.data import Source, stable_order
from negotiation.stage.endpoints import finish


def is_scripted(source: str, data: Source) -> bool:
    return source == "scripted" or (source == "auto" and not data.split.has_dialogues)


def scripted_fingerprint(section: str, source: str, data: Source) -> Fingerprint:
    if not is_scripted(source, data):
        return {}
    if not data.task.spec.script:
        raise UserError(
            f"{section} needs labelled dialogues, and task={data.task.spec.name} has no script. Set data.train."
        )
    return {"the version of the rules": RULES_VERSION} | data.task.reading(parts=["script"]).fingerprint


def scripted_dialogues(data: Source, seed: int, count: int) -> list[list[Dialogue]]:
    """Of each, what stood before every turn and then at the end."""
    task, scenarios = data.task, stable_order(data.split.scenarios, seed)
    writer, table = ScriptedWriter(task), Table(task.outcome.deal_on)

    async def played(index: int) -> list[Dialogue]:
        scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, "warmup", index)
        persona = assigned_persona(index, len(scenarios), seed, held_out=False)
        counterpart = RuleCounterpart(task, scenario, Temperament.drawn(persona, each))
        episode = await play(task, task.opening(scenario), writer, counterpart, table, each)
        return episode.dialogues(task.agent, task.counterpart)

    async def all_played() -> list[list[Dialogue]]:
        return [await played(index) for index in range(count)]

    return finish(all_played())
