"""Dialogues that a scripted writer plays against coded counterparts, where there is no corpus."""

from negotiation.agents.acts.seat import TableReferee
from negotiation.agents.counterparts.league import League
from negotiation.agents.counterparts.referees import CounterpartsWord
from negotiation.agents.counterparts.rules import RULES_VERSION, RuleCounterpart
from negotiation.agents.episodes.play import play
from negotiation.agents.scripted import ScriptedMoves, ScriptedWriter
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint
from negotiation.game.personas import assigned_persona
from negotiation.game.temperament import Temperament
from negotiation.stages.data import Source, stable_order
from negotiation.stages.endpoints import finish

_LEAGUE = League("league")


def is_scripted(source: str, data: Source) -> bool:
    return source == "scripted" or (source == "auto" and not data.split.has_dialogues)


def scripted_fingerprint(section: str, source: str, data: Source) -> Fingerprint:
    if not is_scripted(source, data):
        return {}
    if data.task.binding:
        return _LEAGUE.also_rests_on() | data.task.reading(parts=["max_turns"]).fingerprint
    if not data.task.spec.script:
        raise UserError(
            f"{section} needs labelled dialogues, and task={data.task.spec.name} has no script. Set data.train."
        )
    return {"the version of the rules": RULES_VERSION} | data.task.reading(parts=["script"]).fingerprint


def scripted_episodes(data: Source, seed: int, count: int) -> list[Episode]:
    scenarios = stable_order(data.split.scenarios, seed)

    async def played(index: int) -> Episode:
        scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, "warmup", index)
        task, persona = data.task.seated(scenario), assigned_persona(index, len(scenarios), seed, held_out=False)
        opening = task.opening(task.completed(scenario, each))
        if task.binding:
            counterpart = _LEAGUE.member(task, opening.scenario, persona, each, {})
            return await play(task, opening, ScriptedMoves(task), counterpart, TableReferee(task), each)
        counterpart = RuleCounterpart(task, scenario, Temperament.drawn(persona, each))
        return await play(task, opening, ScriptedWriter(task), counterpart, CounterpartsWord(task), each)

    async def all_played() -> list[Episode]:
        return [await played(index) for index in range(count)]

    return finish(all_played())
