"""Populations of coded opponents: one kind, or the league of them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from negotiation.binding.deciders import Decision
from negotiation.binding.player import Player, Voice
from negotiation.binding.reader import Reader
from negotiation.binding.seat import table_in
from negotiation.config import Settings
from negotiation.core.dialogue import TALK, Act, Dialogue, Message, Scenario
from negotiation.core.protocols import Agent, Models
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint
from negotiation.counterparts.opponents import LEAGUE_VERSION, Bargainer, Mirror, Opponent, Reactive, Timed
from negotiation.counterparts.personas import Persona, random_persona
from negotiation.counterparts.population import Population
from negotiation.counterparts.rules import RulePopulation
from negotiation.counterparts.temperament import Temperament
from negotiation.deals.bout import Bout
from negotiation.deals.menu import View, view_of
from negotiation.deals.room import Room
from negotiation.deals.table import Table, empty_table
from negotiation.tasks import Task

KINDS: dict[str, Callable[[Persona, Random], Opponent]] = {
    "reactive": lambda persona, random: Reactive.drawn(random),
    "timed": lambda persona, random: Timed.drawn(random),
    "mirror": lambda persona, random: Mirror.drawn(random),
    "rules": lambda persona, random: Bargainer(Temperament.drawn(persona, random.getrandbits(31))),
}
_CANDIDATES = 48


@dataclass(frozen=True)
class _Cued:
    task: Task
    opponent: Opponent

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        act, sentences = self.opponent(view), self.task.deal.sentences_of(dialogue.scenario)
        cues = self.opponent.cues(view, act) if isinstance(self.opponent, Reactive) else []
        return Decision(act, cue=" ".join(filter(None, (getattr(sentences, cue) for cue in cues))))


@dataclass(frozen=True)
class League(Population):
    """Its name is `league`, or that of one kind, or those of several joined by "+"."""

    @property
    def reads_words(self) -> bool:
        return False

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return None if task.binding else "plays only by binding acts"

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the league": LEAGUE_VERSION}

    @property
    def kinds(self) -> list[str]:
        return list(KINDS) if self.counterpart == "league" else self.counterpart.split("+")

    def opponent(self, persona: Persona, seed: int) -> Opponent:
        random = Random(derive_seed(seed, "opponent"))
        return KINDS[self.kinds[int(random.random() * len(self.kinds))]](persona, random)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        opponent = self.opponent(persona, seed)
        return persona.type if self.counterpart == "rules" else opponent.kind, repr(opponent)

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return _playing(task, self.opponent(persona, seed))

    def bout(self, task: Task, scenario: Scenario, persona: Persona, seed: int) -> Bout:
        """The episode that `play` would start with this seed. The scenario holds both sides' facts."""
        opening = task.opening(scenario)
        bout = _bout(task, opening, self.opponent(persona, seed))
        if not task.counterpart_opens(opening):
            return bout
        act = bout.opponent(view_of(bout.table, task.counterpart, bout.their_position))
        first = Message(task.counterpart, task.deal.sentence(act, None, scenario), act=act)
        opening = Dialogue(scenario, (*opening.messages, first), opening.opening + 1)
        return bout._replace(table=bout.table.after(task.counterpart, act, opening=True), opening=opening)

    def imagine(self, task: Task, known: Dialogue, seed: int, models: Models) -> tuple[Scenario, Agent]:
        ((scenario, opponent),) = self.likeliest(task, known, seed, 1)
        return scenario, _playing(task, opponent)

    def imagined_bouts(self, task: Task, known: Dialogue, seed: int, count: int) -> list[Bout]:
        drawn = self.likeliest(task, known, seed, count)
        return [
            _bout(task, Dialogue(scenario, known.messages, known.opening), opponent) for scenario, opponent in drawn
        ]

    def likeliest(self, task: Task, known: Dialogue, seed: int, count: int) -> list[tuple[Scenario, Opponent]]:
        """Of many that are drawn afresh, those whose answers would have been nearest to the ones given."""
        answered = list(_answers(task, known))

        def candidate(each: int) -> tuple[Scenario, Opponent]:
            return task.completed(known.scenario, each), self.opponent(random_persona(each), each)

        def surprise(drawn: tuple[Scenario, Opponent]) -> float:
            position, total = task.deal.position(drawn[0], task.counterpart), 0.0
            for table, given in answered:
                act = drawn[1](view_of(table, task.counterpart, position))
                if act.kind == given.kind == "offer":
                    total += abs(position.gain(act.terms) - position.gain(given.terms)) / position.span
                total += (act.kind in ("accept", "leave")) + 10 * bool(given.terms and not position.allows(given.terms))
            return total

        candidates = [candidate(derive_seed(seed, n)) for n in range(count + _CANDIDATES * bool(answered))]
        return sorted(candidates, key=surprise)[:count]


def _answers(task: Task, dialogue: Dialogue) -> Iterator[tuple[Table, Act]]:
    """Each act that the counterpart chose, with the table before it."""
    table = empty_table(task.spec.roles, task.max_turns)
    for place, message in enumerate(dialogue.messages):
        if message.speaker == task.counterpart and place >= len(task.spec.opening):
            yield table, message.act or TALK
        table = table.after(message.speaker, message.act or TALK, place < dialogue.opening)


def _bout(task: Task, dialogue: Dialogue, opponent: Opponent) -> Bout:
    own, other = (task.deal.position(dialogue.scenario, role) for role in (task.agent, task.counterpart))
    return Bout(table_in(task, dialogue), task.agent, own, opponent, other, Room(own, other), dialogue)


def _playing(task: Task, opponent: Opponent) -> Agent:
    task = task.played_by(task.counterpart)
    return Player(_Cued(task, opponent), Voice(task, Reader(task)))


class Rules(League):
    """Under acts=text it bargains in prose."""

    @classmethod
    def of(cls, settings: Settings, task: Task) -> Population:
        return (cls if task.binding else RulePopulation)("rules")

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        return None if task.binding else RulePopulation.misfit(task)
