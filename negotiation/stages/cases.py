"""What agents learn from: cases to train, validate and tune `script` on, and dialogues to imitate."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from negotiation.agents.acts.deciders import ByRule
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import TableReferee
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.counterparts.league import League
from negotiation.agents.counterparts.population import Population
from negotiation.agents.counterparts.rules import RulePopulation
from negotiation.agents.play import play
from negotiation.agents.protocols import protocol_of
from negotiation.agents.script import DIALOGUES, SCRIPT_VERSION, tuned_in_dialogues, tuned_script
from negotiation.agents.scripted import ScriptedMoves, ScriptedWriter
from negotiation.core.dialogue import Scenario
from negotiation.core.episode import Episode
from negotiation.core.errors import UserError
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed, digest
from negotiation.core.spec import Fingerprint, Spec, labelled, unkeyed
from negotiation.game.personas import Persona, assigned_persona
from negotiation.game.schedules import Script
from negotiation.game.seats import Rule
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Calls
from negotiation.stages.data import NoScenarios, Source, stable_order
from negotiation.stages.endpoints import Roles, finish
from negotiation.tasks import Task
from negotiation.tasks.corpora import Record

_MOST_VALIDATION_DIALOGUES = 40
# Results rest on how a corpus's messages become turns.
_TURNS_VERSION = 2
# By protocol: the scripted agent, its opponents, and the part of the task file that it reads.
_SCRIPTED: dict[str, tuple[Callable[[Task], Agent], Population, str]] = {
    "binding": (ScriptedMoves, League("league"), "max_turns"),
    "text": (ScriptedWriter, RulePopulation("rules"), "script"),
}


@dataclass(frozen=True)
class CaseSource(Spec):
    """A split of the data, with the opponents that are met on it. `roles` are the models that those call there."""

    task: Task = unkeyed()
    opponents: Population = unkeyed()
    roles: Roles = unkeyed()
    data: Source = unkeyed()
    seed: int = unkeyed()

    @cached_property
    def cases(self) -> Cases | None:
        """The cases, or None where the split is empty, as when every listing is held out from it."""
        try:
            return Cases(self.task, self.opponents, stable_order(self.data.split.scenarios, self.seed), self.seed)
        except NoScenarios:
            return None

    @property
    def are_coded(self) -> bool:
        """Whether the opponents are the league or some of its kinds."""
        return isinstance(self.opponents, League) and not self.opponents.needs.plugins

    def also_rests_on(self) -> Fingerprint:
        split, opponents = f"data.{self.data.name}", self.opponents
        found = self.data.fingerprint if self.cases else {split: "no scenarios"}
        found = found | {
            f"the opponents on {split}": opponents.counterpart,
            "the turns in practice": self.task.max_turns,
        }
        if self.are_coded:
            return found | opponents.also_rests_on()
        return found | labelled(opponents.fingerprint | self.roles.fingerprint, f"on {split}")

    def located(self, folder: RunFolder) -> "CaseSource":
        return replace(self, opponents=self.opponents.located(folder))

    def validation_size(self, wanted: int) -> int:
        """Caps the number of validation cases where they are dialogues, which may cost model calls."""
        return wanted if self.opponents.plays_games else min(wanted, _MOST_VALIDATION_DIALOGUES)

    def estimate(self, purpose: str, dialogues: int) -> list[Calls]:
        """The opponents' calls in so many dialogues. Games in batches cost none, and are not listed."""
        if self.opponents.plays_games or not self.cases:
            return []
        calls = dict.fromkeys(self.roles.by_name, dialogues * self.task.max_turns)
        return [(f"{purpose} against {self.opponents.counterpart}, {dialogues} dialogues", calls)]


async def dialogues_of(
    rules: Sequence[Rule], cases: Cases, places: range, batch: object, endpoints: Mapping[str, Endpoint]
) -> list[list[Episode]]:
    """Plays each rule in the cases at these places of a draw, saying only the sentences that state its acts."""
    starts, opponents = cases.starts(places.stop, batch)[places.start :], cases.opponents.ready()

    async def played(rule: Rule, models: Models, task: Task, case: Scenario, persona: Persona, seed: int) -> Episode:
        opponent = await opponents.meet(task, case, persona, seed, models)
        agent = Player(ByRule(rule), Voice(task, Reader(task)))
        return await play(task, task.opening(case), agent, opponent, TableReferee(task), seed)

    async with connect(endpoints) as models:
        found = [await asyncio.gather(*(played(rule, models, *each) for each in starts)) for rule in rules]
    if starts and all(each.scores.get("se") is None for own in found for each in own):
        raise UserError(f"No dialogue with {opponents.counterpart} could be played to its end: {found[0][0].stop}.")
    return found


def se_of(episode: Episode) -> float:
    """An episode's `se`. A dialogue that the opponent could not finish counts as one without a deal."""
    return episode.scores.get("se") or 0.0


@dataclass(frozen=True)
class ScriptTuning(Spec):
    """The tuning of `script`'s three numbers against the opponents of a source."""

    source: CaseSource

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the script": SCRIPT_VERSION}

    @property
    def has_cases(self) -> bool:
        return self.source.cases is not None

    def estimate(self) -> list[Calls]:
        return self.source.estimate("tune script", DIALOGUES)

    @cached_property
    def script(self) -> Script:
        """The tuned script, where the opponents call no model."""
        return self.tuned({})

    def tuned(self, endpoints: Mapping[str, Endpoint]) -> Script:
        if not (cases := self.source.cases):
            return Script()
        if cases.opponents.plays_games:
            return tuned_script(cases)

        def rewards(scripts: Sequence[Script], places: range) -> list[list[float]]:
            return [list(map(se_of, own)) for own in finish(dialogues_of(scripts, cases, places, 0, endpoints))]

        return tuned_in_dialogues(cases.task.max_turns, rewards)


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


def is_scripted(source: str, data: Source) -> bool:
    return source == "scripted" or (source == "auto" and not data.split.has_dialogues)


def dialogues_fingerprint(section: str, source: str, data: Source) -> Fingerprint:
    """What a supervised stage's dialogues rest on, whether they are a corpus's or scripted."""
    if not is_scripted(source, data):
        return turns_fingerprint(data.task)
    _, opponents, part = _SCRIPTED[data.task.acts]
    if not getattr(data.task.spec, part):
        raise UserError(
            f"{section} needs labelled dialogues, and task={data.task.spec.name} has no script. Set data.train."
        )
    return opponents.also_rests_on() | data.task.reading(parts=[part]).fingerprint


def scripted_episodes(data: Source, seed: int, count: int) -> list[Episode]:
    """Plays dialogues between the scripted agent and coded opponents."""
    scenarios, (agent, opponents, _) = stable_order(data.split.scenarios, seed), _SCRIPTED[data.task.acts]

    async def played(index: int) -> Episode:
        scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, "warmup", index)
        task, persona = data.task.seated(scenario), assigned_persona(index, len(scenarios), seed, held_out=False)
        opening = task.opening(task.completed(scenario, each))
        counterpart = opponents.member(task, opening.scenario, persona, each, {})
        return await play(task, opening, agent(task), counterpart, protocol_of(task).exact_referee, each)

    async def all_played() -> list[Episode]:
        return [await played(index) for index in range(count)]

    return finish(all_played())
