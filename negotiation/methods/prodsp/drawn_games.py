"""Drawn games of every kind and size, for training the generalist. None comes from a task, a corpus or the league."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from random import Random

from negotiation.core.dialogue import Act, Dialogue, Scenario
from negotiation.game.belief import GUESSES, Prior
from negotiation.game.crowd import SHARE_OF_PEOPLE, CrowdPlayer
from negotiation.game.game import Case, Opponent
from negotiation.game.interests import Interest, Linear, linear, listed
from negotiation.game.issues import Issue
from negotiation.game.manners import Aim, with_manners
from negotiation.game.people import Person
from negotiation.game.position import Manners, Position
from negotiation.game.table import Table
from negotiation.tasks.outcomes.split import all_values

ROLES = ("one", "other")
_TURNS = (3, 4, 5, 5, 5, 5, 6, 8, 10, 10, 10, 12, 16)
_LONG_GAMES = 0.05
# A side has a few more positions than the other has guesses, so the truth is not always among those.
_POSITIONS = GUESSES + 6
_NO_DIALOGUE = Dialogue(Scenario("drawn", "drawn", {}))


@dataclass(frozen=True)
class Party:
    """The positions that one side of a deal may have."""

    positions: Sequence[Position]

    @cached_property
    def prior(self) -> Callable[[], Prior]:
        return cache(partial(Prior.of, self.positions))


Domain = tuple[Party, Party]


def _splits(random: Random, count: int) -> list[Domain]:
    """Items to divide, which are worth the same in all to each side."""
    items, domains = random.choice((2, 3, 3, 3, 3, 3, 4, 5)), list[Domain]()
    most, total = random.choice((6, 6, 7, 10)) + max(0, items - 3), random.choice((10, 10, 10, 12, 20))
    no_deal = random.choice((0, 0, 0, 0, random.uniform(0, 0.25) * total))
    while len(domains) < count:
        counts = tuple(random.randint(1, 4) for _ in range(items))
        if sum(counts) > most or len(values := all_values(counts, total)) < 2:
            continue
        values = random.sample(values, min(len(values), _POSITIONS))
        issues = [Issue(f"issue {place}", tuple(range(each + 1))) for place, each in enumerate(counts)]
        sides = []
        for takes in (True, False):
            interests = [linear(issue, *issue.ends[:: -1 if takes else 1]) for issue in issues]
            weights = ([value * each for value, each in zip(own, counts, strict=True)] for own in values)
            sides.append(Party([Position(list(zip(interests, own, strict=True)), no_deal) for own in weights]))
        domains.append((sides[0], sides[1]))
    return domains


def _numbers(issue: Issue, random: Random, is_a_price: bool) -> list[Callable[[], Interest]]:
    """For each side, what draws its interest in a number from 0 to 100. They pull towards opposite ends."""

    def side(upwards: bool) -> Callable[[], Interest]:
        # How far from its own end the limit may lie, and its best.
        nearest = random.uniform(5, 75)
        furthest = random.uniform(nearest, 100) if random.random() < 0.7 else 100
        if random.random() < (0.05 if is_a_price else 0.7):
            nearest = furthest = 100
        modest = random.choice((0, 0, random.uniform(0, 0.7)))

        def interest() -> Interest:
            limit = random.uniform(nearest, furthest)
            best = limit * random.uniform(modest / 2, modest)
            return linear(issue, *((100 - best, 100 - limit) if upwards else (best, limit)))

        return interest

    return [side(True), side(False)]


def _choices(issue: Issue, random: Random) -> list[Callable[[], Interest]]:
    """For each side, what draws its values for some options. They may be known, and need not be opposed."""

    def drawn() -> Interest:
        values = [0.0, 1.0, *(random.random() for _ in issue.options[2:])]
        return listed(issue, dict(zip(issue.options, random.sample(values, len(values)), strict=True)))

    one, other = drawn(), drawn()
    return [drawn, drawn] if random.random() < 0.5 else [lambda: one, lambda: other]


def _terms(random: Random, count: int, issues: int) -> list[Domain]:
    """A price, or several numbers and choices."""
    kinds = ["number", *(random.choice(("number", "steps", "steps", "choice")) for _ in range(issues - 1))]
    kinds[0], domains = "number", list[Domain]()
    if issues > 1 and random.random() < 0.3:
        kinds = [random.choice(("steps", "choice", "choice")) for _ in kinds]
    for _ in range(count):
        draws = []
        for place, kind in enumerate(kinds):
            size = 0 if kind == "number" else random.randint(2, 6)
            issue = Issue(f"issue {place}", tuple(100 * each / (size - 1) for each in range(size)), 0, 100, None, 0.1)
            draws.append(_choices(issue, random) if kind == "choice" else _numbers(issue, random, place == 0))
        sides = []
        for own in zip(*draws, strict=True):
            # The other side may know the weights, or roughly, or not at all. A high power leaves one issue that counts.
            usual, doubt, power = (
                [random.random() for _ in own],
                random.choice((0, 0.5, 1, 1)),
                random.choice((1, 1, 4)),
            )
            no_deal, positions = random.choice((0, 0, 0, random.uniform(0, 0.4))) * (issues > 1), []
            for _ in range(_POSITIONS):
                weights = [0.01 + (doubt * random.random() + (1 - doubt) * each) ** power for each in usual]
                weighted = [(draw(), weight) for draw, weight in zip(own, weights, strict=True)]
                positions.append(Position(weighted, no_deal * sum(weights)))
            sides.append(Party(positions))
        domains.append((sides[0], sides[1]))
    return domains


def drawn_domains(kind: str, random: Random, count: int) -> list[Domain]:
    """Some deals of one kind and shape, which can be played in one batch. The kind is `split`, `price` or `terms`."""
    if kind == "split":
        return _splits(random, count)
    return _terms(random, count, 1 if kind == "price" else random.choice((2, 2, 3, 3, 3, 4, 4, 5, 8)))


def drawn_cases(domains: Sequence[Domain], count: int, opponent: Opponent | None, random: Random) -> list[Case]:
    """Cases under one drawn protocol, in which a deal exists. They are against the crowd, or else one `opponent`."""
    own, example = random.randrange(2), domains[0][0].positions[0]
    last_word, turns, they_open = (
        random.choice((None, None, *ROLES, *ROLES)),
        random.choice(_TURNS),
        random.random() < 0.5,
    )
    is_a_turn, has_manners = bool(last_word), random.random() < (0.1 if example.has_few_packages else 0.5)
    if has_manners and random.random() < 0.9:
        last_word, is_a_turn = ROLES[own], False
    elif last_word:
        they_open = (last_word == ROLES[own]) == (random.random() < 0.85)
    if random.random() < _LONG_GAMES:
        turns, count = random.randint(20, 100), count // 4
    # On one number there may be a list price, which is one side's best and stands as its offer.
    lister = random.choice((None, *ROLES)) if example.is_on_one_number else None
    their_first = is_a_turn if (lister == ROLES[own] if lister else they_open) else None
    if opponent is None and example.is_on_one_number and random.random() < SHARE_OF_PEOPLE:
        draw: Callable[[], Opponent] = partial(Person.drawn, None, random)
    else:
        draw = partial(CrowdPlayer.drawn, None, random)
    table, cases = Table.empty(ROLES, turns, last_word), list[Case]()
    for _ in range(4 * count):
        mine, theirs = (domain := random.choice(domains))[own], domain[1 - own]
        position, their_position = random.choice(mine.positions), random.choice(theirs.positions)
        listing = Act("offer", (position if lister == ROLES[own] else their_position).opening)
        said = ((lister, listing, False),) if lister else ()
        if has_manners:
            position = with_manners(
                position, Manners(), {} if lister == ROLES[own] else _aims(position, random), random
            )
        sides = position.guessing(theirs.prior), their_position.guessing(mine.prior)
        case = Case(table, ROLES[own], *sides, opponent or draw(), _NO_DIALOGUE, said, their_first)
        if case.bargaining_range.most:
            cases.append(case)
        if len(cases) == count:
            break
    return cases


def _aims(position: Position, random: Random) -> dict[str, Aim]:
    """Targets on the numbers, each at the best or part of the way to the limit, with present terms beyond that."""
    return {
        name: Aim(
            each.near(random.choice((1, random.uniform(0.3, 1)))),
            each.limit + random.random() * (each.limit - each.best),
        )
        for name, each, _ in position.parts
        if isinstance(each, Linear)
    }
