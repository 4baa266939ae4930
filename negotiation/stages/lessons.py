"""The dialogues that a supervised stage learns from: a corpus's, or those that a scripted writer plays."""

import math
from collections import Counter
from collections.abc import Sequence

from negotiation.agents.acts.seat import TableReferee
from negotiation.agents.counterparts.league import League
from negotiation.agents.counterparts.rules import RULES_VERSION, RuleCounterpart
from negotiation.agents.play import play
from negotiation.agents.protocols import CounterpartsWord
from negotiation.agents.scripted import ScriptedMoves, ScriptedWriter
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed, digest
from negotiation.core.spec import Fingerprint
from negotiation.game.personas import assigned_persona
from negotiation.game.temperament import Temperament
from negotiation.runtime.progress import say
from negotiation.stages.data import Source, stable_order
from negotiation.stages.endpoints import finish
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

# Results rest on how a corpus's messages become turns.
_TURNS_VERSION = 2


def turns_fingerprint(task: Task) -> Fingerprint:
    return {"the version of a corpus's turns": [_TURNS_VERSION, task.max_turns]}


def share_of(records: Sequence[Record], task: Task, seed: int, fraction: float) -> list[Record]:
    """Takes a fraction of the dialogues in which the agent has a strategy or, if it has none in any, of all."""
    ordered = sorted(records, key=lambda record: digest(seed, record.id))
    labelled = [
        record
        for record in ordered
        if any(each.speaker == task.agent and each.strategy in task.strategies for each in record.messages)
    ] or ordered
    return labelled[: math.ceil(fraction * len(labelled))]


def account_for(who: str, task: Task, records: Sequence[Record], used: int) -> dict[str, int]:
    """Says, and returns by reason, how many of the agent's turns are not among the `used`."""
    turns = [each for record in records for each in task.as_turns(record.messages) if each.speaker == task.agent]
    unlabelled = sum(each.strategy not in task.strategies for each in turns)
    reasons = {"with no strategy of this task": unlabelled}
    reasons["beyond the turn cap, in the opening or empty"] = len(turns) - unlabelled - used
    dropped = +Counter(reasons)
    left_out = f" Left out: {'; '.join(f'{count:,} {why}' for why, count in dropped.items())}." * bool(dropped)
    there = f"{task.agent}'s {len(turns):,} turns in {len(records):,} dialogues"
    say(f"{who} learns from {used:,} of the {there}.{left_out}")
    return dict(dropped)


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
