"""The scenarios that a server has, which of them a conversation is about, and the dialogue that the agent answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from negotiation.config import DataSettings, Settings
from negotiation.core.dialogue import TALK, Dialogue, Fact, Message, Scenario, merge_runs
from negotiation.core.errors import UserError
from negotiation.core.recent import Recent
from negotiation.runtime.progress import say
from negotiation.stages.data import load_split, stable_order, vocabulary_of
from negotiation.tasks import Task
from negotiation.tasks.corpora import read_corpus
from negotiation.tasks.drawing import SameDirections, require_same_directions

SAMPLE = "sample"
_FAULTS_SHOWN = 3
Source = Literal["sample", "case", "operator", "caller"]


class UnknownCase(UserError):
    """The operator's file has no row with that id."""


@dataclass(frozen=True)
class Chosen:
    """A conversation's scenario. It is `secret` where the caller must not learn its private facts."""

    scenario: Scenario
    source: Source
    secret: bool = False


@dataclass(frozen=True)
class Scene:
    """A served task with its scenarios. `default` is for a request that names none. Of the operator's `cases`, one
    that cannot be served is None. In any scenario, the agent must pull the same way as in the `usual` ones."""

    task: Task
    default: Chosen | None = None
    sample: Chosen | None = None
    cases: Mapping[str, Scenario | None] = field(default_factory=dict)
    usual: Sequence[Scenario] = ()
    _openings: Recent[tuple[Message, ...]] = field(default_factory=Recent, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # A deal is always served by binding acts, even by an agent that was trained under `acts=text`.
        object.__setattr__(self, "task", self.task.by_acts())

    def choose(self, facts: Mapping[str, Fact] | str | None = None, case: str | None = None) -> Chosen:
        """A request's scenario: all the operator's or all the caller's, since a mix's refusals would show the rest."""
        if facts and case is not None:
            raise UserError("Give a scenario or a case, and not both.")
        if case is not None or isinstance(facts, str):
            return self._named(str(facts or case))
        if not facts:
            if self.default is None:
                raise UserError(f"Give {'a `case` id or ' * bool(self.cases)}a `scenario` with the facts.")
            return self.default
        if self.default and self.default.source in ("case", "operator"):
            taken = next(iter(sorted(facts.keys() & self.default.scenario.facts.keys())), "The scenario")
            raise UserError(f"{taken} is set by this server, and a request can give no facts.")
        return Chosen(self.whole(facts), "caller")

    def _named(self, name: str) -> Chosen:
        if name == SAMPLE and self.sample:
            return self.sample
        if name not in self.cases:
            raise UnknownCase(f"There is no case {name!r:.60}.{' This server was given none.' * (not self.cases)}")
        if (scenario := self.cases[name]) is None:
            raise UserError("This case cannot be served. The operator has been told why.")
        return Chosen(scenario, "case", secret=True)

    def whole(self, facts: Mapping[str, Fact]) -> Scenario:
        task = self.task
        if unknown := sorted(facts.keys() - task.spec.owners.keys()):
            raise UserError(f"There is no fact {unknown[0]!r:.60}. The facts are {', '.join(task.spec.facts)}.")
        self.require_own_facts(facts, "The scenario")
        return self.checked(Scenario("given", "given", facts))

    def require_own_facts(self, facts: Mapping[str, Fact], name: str) -> None:
        if lacking := self.lacking(facts):
            undeclared = " Name a fact for it under outcome.limits in the task file."
            advice = undeclared * any(each not in self.task.spec.facts for each in lacking)
            raise UserError(f"{name} lacks {', '.join(map(repr, lacking))}.{advice}")

    def lacking(self, facts: Mapping[str, Fact]) -> list[str]:
        """The agent's own facts that are missing. It never acts on a guess at one, least of all at its limit."""
        task = self.task.seated(Scenario("", "", facts))
        limits = task.deal.limit_facts(task.agent) if task.has_a_deal else ()
        needed = [
            name
            for name, fact in task.spec.facts.items()
            if (name in limits or not fact.optional) and fact.private_to != task.counterpart
        ]
        return [name for name in dict.fromkeys([*needed, *limits]) if name not in (*facts, self.own_words)]

    def checked(self, scenario: Scenario) -> Scenario:
        unsaid = {self.own_words: ""} if self.own_words else {}
        scenario = self.task.checked(replace(scenario, facts={**unsaid, **scenario.facts}), agent_only=True)
        for usual in self.usual if self.task.has_a_deal else ():
            require_same_directions(self.task.deal, self.task.seated(scenario).agent, scenario, usual)
        return scenario

    @property
    def own_words(self) -> str | None:
        """The fact that is the other side's whole opening. A real person's first message takes its place."""
        match self.task.spec.opening:
            case [line] if line.speaker == self.task.counterpart:
                found = re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", line.text.strip())
                return found[1] if found and self.task.spec.facts[found[1]].type == "text" else None
        return None

    def opening(self, scenario: Scenario) -> tuple[Message, ...]:
        """The task's scripted start, unless it is all the other side's: a real person has words of their own."""
        if (key := (scenario.id, scenario.listing, *scenario.facts.items())) in self._openings:
            return self._openings[key]
        task = self.task.seated(scenario)
        lines = task.opening(task.completed(scenario, seed=0)).messages
        if task.has_a_deal:
            # What the script puts in the other side's mouth binds them no more than a reading does.
            lines = tuple(
                replace(line, act=replace(line.act or TALK, read=line.speaker != task.agent)) for line in lines
            )
        self._openings[key] = lines = lines if any(line.speaker == task.agent for line in lines) else ()
        return lines

    @property
    def messages_needed(self) -> int:
        """The messages of a conversation that uses all its turns."""
        return len(self.task.spec.opening) + 2 * (self.task.max_turns + 1)

    def agent_opens(self, scenario: Scenario) -> bool:
        task, opening = self.task.seated(scenario), self.opening(scenario)
        is_the_persons = bool(task.spec.opening) and not opening
        return not is_the_persons and not task.counterpart_opens(Dialogue(scenario, opening, len(opening)))

    def opening_in(self, scenario: Scenario, said: Sequence[Message]) -> int:
        """How many of the first messages are the task's opening: all of it, or none."""
        opening = [(each.speaker, each.text) for each in self.opening(scenario)]
        return len(opening) * ([(each.speaker, each.text) for each in said[: len(opening)]] == opening)

    def ends_with_its_opening(self, dialogue: Dialogue) -> bool:
        """Whether nobody has spoken yet, beyond the task's own lines."""
        count = len(dialogue.messages)
        return count <= len(self.task.spec.opening) and count == len(self.opening(dialogue.scenario))

    def dialogue(self, scenario: Scenario, said: Sequence[Message], no_turns: int = 0) -> Dialogue:
        """The dialogue as the agent may see it. `said` may start with the opening, or leave it out. The opening also
        takes its first `no_turns` messages, and whatever the other side says before the agent's first turn."""
        opening, repeated = self.opening(scenario), self.opening_in(scenario, said)
        said, no_turns = said[repeated:], no_turns - repeated
        task = self.task.seated(scenario)
        if (name := self.own_words) and said and not scenario.facts[name]:
            scenario = replace(scenario, facts={**scenario.facts, name: said[0].text})
        if not task.has_a_deal:
            return task.view(Dialogue(scenario, merge_runs((*opening, *said)), len(opening)), task.agent)
        # A run of bare messages is read as one.
        runs = groupby(said, key=lambda message: message.act is None)
        said = [message for is_bare, run in runs for message in (merge_runs(run) if is_bare else run)]
        first = next((place for place, message in enumerate(said) if message.speaker == task.agent), len(said))
        return task.view(Dialogue(scenario, (*opening, *said), len(opening) + max(first, no_turns)), task.agent)

    def setting(self, scenario: Scenario) -> str:
        return self.task.fill(self.task.spec.setting, scenario, None)


def scene_of(task: Task, settings: Settings, data: DataSettings) -> Scene:
    """The scene of a server. Its cases are in the `data` of this command, and never in a run's training corpus."""
    named, given = data.test or data.valid or data.train, settings.serve.scenario
    own = task.folder / task.spec.scenarios if task.spec.scenarios and not task.is_built_in else None
    sample = sample_of(task.by_acts(), settings.seed) if task.is_built_in else None
    scene = Scene(task, usual=[sample] if sample else [])
    task = scene.task
    cases = _cases(scene, Path(named).expanduser(), data) if named else _cases(scene, own) if own else {}
    if named and not any(cases.values()):
        raise UserError(f"{named} has no case that can be served.")
    first, sample = next(filter(None, cases.values()), None), cases.pop(SAMPLE, None) or sample
    # A real row is a sample only where the operator says so.
    sample = sample or (first if given == SAMPLE else None)
    chosen = Chosen(sample, "sample", secret=not task.is_built_in) if sample else None
    scene = Scene(task, None, chosen, cases, _usual(task, [*filter(None, [sample, *cases.values()])]))
    try:
        if isinstance(given, str):
            return replace(scene, default=scene.choose(case=given))
        if given:
            return replace(scene, default=Chosen(scene.whole(given), "operator", secret=True))
    except UserError as error:
        raise UserError(f"serve.scenario: {error}") from error
    if scene.own_words and not scene.lacking({}):
        return replace(scene, default=Chosen(scene.whole({}), "caller"))
    return replace(scene, default=None if cases else scene.sample)


def _usual(task: Task, scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Enough scenarios to show which way the agent pulls on each issue. A firm requirement shows no direction."""
    shown: dict[object, Scenario] = {}
    for each in scenarios if task.has_a_deal else ():
        shown.setdefault(frozenset(task.deal.position(each, task.seated(each).agent).directions), each)
    return list(shown.values())


def sample_of(task: Task, seed: int) -> Scenario:
    """An invented scenario, with a limit for each side."""
    scenario = stable_order(load_split(task, DataSettings(), "test").scenarios, seed)[0]
    task = task.seated(scenario)
    return task.played_by(task.counterpart).completed(task.completed(scenario, seed), seed)


def _cases(scene: Scene, file: Path, data: DataSettings | None = None) -> dict[str, Scenario | None]:
    task, cases, faults = scene.task, dict[str, Scenario | None](), []
    directions = SameDirections(task.deal) if task.has_a_deal else None
    for record in read_corpus(file, vocabulary_of(task, data or DataSettings())).records:
        if (scenario := record.scenario) is None:
            continue
        try:
            scene.require_own_facts(scenario.facts, f"Scenario {scenario.id}")
            scenario = scene.checked(scenario)
            if directions:
                directions.require(task.seated(scenario).agent, task.seated(scenario).completed(scenario, seed=0))
            cases[scenario.id] = scenario
        except UserError as error:
            cases[scenario.id] = None
            faults.append(f"{file}{f', line {record.line}' * bool(record.line)}: {error}")
    if faults:
        say(f"Warning: {len(faults)} of {len(cases)} cases cannot be served.")
        say("\n".join(faults[:_FAULTS_SHOWN]))
    return cases
