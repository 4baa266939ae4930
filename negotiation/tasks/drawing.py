"""Draws the private facts that a scenario lacks, and checks that each side then has a sound position."""

from collections import Counter
from dataclasses import replace
from random import Random

from negotiation.core.dialogue import Scenario
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.game.belief import GUESSES, Prior
from negotiation.game.position import Position
from negotiation.tasks.outcomes.deal import Deal
from negotiation.tasks.schema import TaskSpec

_ATTEMPTS = 100


def completed(spec: TaskSpec, scenario: Scenario, role: str, seed: int, own_too: bool = True) -> Scenario:
    """Returns the scenario with its missing facts drawn, if possible so that both sides have a bargaining range. An
    agent that meets real people must never act on a guess at its own limit, so `own_too` is then off."""
    deal, random, other = spec.outcome, Random(seed), next(each for each in spec.roles if each != role)
    assert isinstance(deal, Deal)
    amounts = [name for name, fact in spec.facts.items() if fact.type == "amount"]
    failure = sound = None
    for _ in range(_ATTEMPTS):
        facts = dict(scenario.facts)
        for name, fact in spec.facts.items():
            may_draw = name not in facts and (own_too or fact.private_to == other)
            if fact.guess and may_draw and fact.guess.basis in (None, *facts):
                facts[name] = fact.guess.drawn(facts, random)
        try:
            deal.sentences_of(scenario)
            own = _position(deal, guessed := Scenario(scenario.id, scenario.listing, facts), role)
            facts = {**deal.drawn(guessed, role, other, random), **facts}
            whole = Scenario(scenario.id, scenario.listing, facts)
            if low := [name for name in amounts if float(facts.get(name, 1)) <= 0]:
                raise UserError(f"the guess at {low[0]} is not above zero")
            deal.require_opposed(own, _position(deal, whole, other))
        except UserError as error:
            failure = error
        else:
            if not deal.leaves_no_range(whole, facts.keys() - scenario.facts.keys()):
                return whole
            sound = sound or whole
    if sound:
        return sound
    raise UserError(f"Scenario {scenario.id}: {str(failure).removesuffix('.')}.")


def guesses_of(spec: TaskSpec, known: Scenario, role: str, seed: int = 0) -> list[tuple[Scenario, Position]]:
    """A role's guesses at the other side, from the facts that it has `known`: each a whole scenario, and the other
    side's position in it."""
    deal, other = spec.outcome, next(each for each in spec.roles if each != role)
    assert isinstance(deal, Deal)
    guessed = any(fact.guess and fact.private_to == other for fact in spec.facts.values())
    listed = () if guessed else deal.all_guesses(known, role, other)
    some = Random(seed).sample(listed, min(len(listed), GUESSES))
    wholes = [replace(known, facts={**each, **known.facts}) for each in some] or (
        completed(spec, known, role, derive_seed(seed, "guess", number)) for number in range(GUESSES)
    )
    guesses = [(each, deal.guessed_position(each, other, number)) for number, each in enumerate(wholes)]
    # A guess may by chance make a requirement firm, and only positions of one form make a batch.
    ((form, _),) = Counter(position.form for _, position in guesses).most_common(1)
    return [(whole, position) for whole, position in guesses if position.form == form]


def prior_of(spec: TaskSpec, known: Scenario, role: str, seed: int = 0) -> Prior:
    """Those guesses as a belief's prior, in the same order."""
    assert isinstance(spec.outcome, Deal)
    return spec.outcome.priors.made(
        (role, seed, *known.facts.items()),
        lambda: Prior.of([position for _, position in guesses_of(spec, known, role, seed)]),
    )


def _position(deal: Deal, scenario: Scenario, role: str) -> Position:
    try:
        return deal.position(scenario, role)
    except UserError as error:
        raise UserError(f"for the {role}, {error}") from error


def require_same_directions(deal: Deal, role: str, scenario: Scenario, usual: Scenario) -> None:
    """Refuses a scenario in which a role pulls the other way on an issue than in the `usual` one. The direction is the
    task's to say: facts that turned it round would turn a ceiling into a floor."""
    own, expected = (deal.position(each, role).directions for each in (scenario, usual))
    if turned := [name for name in own if own[name] != expected.get(name, own[name])]:
        raise UserError(
            f"Scenario {scenario.id}: for the {role}, the limit on {turned[0]} lies on the other side of its best than "
            f"in scenario {usual.id}."
        )


class SameDirections:
    """Checks that each scenario of a file has the directions of those before it. The first alone will not do, since it
    shows no direction on an issue on which it is firm."""

    def __init__(self, deal: Deal) -> None:
        self._deal, self._usual = deal, dict[frozenset[str], Scenario]()

    def require(self, role: str, scenario: Scenario) -> None:
        for usual in self._usual.values():
            require_same_directions(self._deal, role, scenario, usual)
        self._usual.setdefault(frozenset(self._deal.position(scenario, role).directions), scenario)
