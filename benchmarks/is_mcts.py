"""Our agent against OpenSpiel's IS-MCTS, in OpenSpiel's `bargaining`, which has the rules of `haggle`."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyspiel

from benchmarks.common import with_interval
from negotiation import Act, Negotiator
from negotiation.core.seeds import derive_seed, random_for
from negotiation.evaluation.intervals import difference, estimate
from negotiation.tasks.outcomes.split import all_values

_SEATS, _ITEMS, _POINTS = ("first", "second"), ("book", "hat", "ball"), 10
# As in OpenSpiel's own example, 0.7 of the range of the returns.
_EXPLORATION = 0.7 * _POINTS


class Game(NamedTuple):
    """A game in which ours had this `seat`. Its `instance` is the pool and values. `offers` are what `first` gets."""

    instance: str
    seat: int
    ours: float
    theirs: float
    agreed: bool
    offers: list[dict[str, int]]


def searchers_start(instance: Any, searcher: int) -> Any:
    """The first state of an instance, in a game whose other instances are all that the `searcher` cannot tell from it.

    IS-MCTS resamples hidden values among its game's instances. Of the usual 1,000, about three fit what a player knows,
    which all but shows it the other side's values. So it gets all that OpenSpiel's generator could have drawn: each
    item is worth something to somebody, and some item to both.
    """
    pool, own = instance.pool, instance.values[searcher]
    possible, lines = [], []
    for values in all_values(tuple(pool), _POINTS):
        pairs = list(zip(own, values, strict=True))
        if all(map(any, pairs)) and any(map(all, pairs)):
            possible.append(list(values))
            parts = (pool, own, values) if searcher == 0 else (pool, values, own)
            lines.append(" ".join(",".join(map(str, each)) for each in parts) + "\n")
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "instances.txt")).write_text("".join(lines))
        state = pyspiel.load_game("bargaining", {"instances_file": str(file)}).new_initial_state()
    state.apply_action(possible.index(instance.values[1 - searcher]))
    return state


def _for(seat: int, pool: Sequence[int], counts: Sequence[Any]) -> list[int]:
    """Converts the first seat's counts to this seat's, or back. OpenSpiel's offers name what their maker keeps."""
    return [int(count) if seat == 0 else total - int(count) for total, count in zip(pool, counts, strict=True)]


def played(ours: Callable[..., Negotiator], instance: Any, seat: int, bot: Any) -> Game:
    pool, side, state = instance.pool, _SEATS[seat], searchers_start(instance, 1 - seat)
    facts = {f"{item}s": count for item, count in zip(_ITEMS, pool, strict=True)}
    facts |= {f"{side}_{item}": value for item, value in zip(_ITEMS, instance.values[seat], strict=True)}
    agent, offers = ours(task="haggle", side=side, facts=facts), []
    while not state.is_terminal():
        mover = state.current_player()
        if mover != seat:
            action = bot.step(state)
        elif (act := agent.answer(Act("offer", offers[-1]) if offers else None)).kind == "offer":
            _, action = state.get_game().get_offer_by_quantities(_for(seat, pool, [act.terms[each] for each in _ITEMS]))
        elif act.kind == "accept":
            action = state.agree_action()
        else:
            # OpenSpiel has no such move. Its returns are still 0, as for no deal.
            break
        state.apply_action(action)
        if action != state.agree_action():
            offers.append(dict(zip(_ITEMS, _for(mover, pool, state.offers()[-1].quantities), strict=True)))
    returns, agreed = state.returns(), state.agree_action() in state.history()[1:]
    return Game(str(instance), seat, returns[seat], returns[1 - seat], agreed, offers)


def match(ours: Callable[..., Negotiator], instances: int, simulations: int, seed: int) -> list[Game]:
    """Two games, one in each seat, on each of some of OpenSpiel's instances."""
    games = []
    for instance in random_for("is-mcts", seed).sample(pyspiel.load_game("bargaining").all_instances(), instances):
        for seat in (0, 1):
            own_seed = derive_seed(seed, str(instance), seat)
            rollouts = pyspiel.RandomRolloutEvaluator(1, own_seed)
            most_visited = pyspiel.ISMCTSFinalPolicyType.MAX_VISIT_COUNT
            bot = pyspiel.ISMCTSBot(own_seed, rollouts, _EXPLORATION, simulations, final_policy_type=most_visited)
            games.append(played(ours, instance, seat, bot))
    return games


def points(games: Sequence[Game]) -> Iterator[str]:
    """The lines of a table in Markdown. Only its last row is even, since the seats are not alike."""
    yield "| Our seat | Ours | IS-MCTS | Ours less IS-MCTS | Agreements | Games |"
    yield "|---|--:|--:|--:|--:|--:|"
    for name, seats in {"first": [0], "second": [1], "both": [0, 1]}.items():
        some = [each for each in games if each.seat in seats]
        instances = [each.instance for each in some]
        ours = with_interval(estimate([each.ours for each in some], instances), ".2f")
        theirs = with_interval(estimate([each.theirs for each in some], instances), ".2f")
        lead = with_interval(difference([each.ours - each.theirs for each in some], instances), "+.2f")
        agreed = sum(each.agreed for each in some) / len(some)
        yield f"| {name} | {ours} | {theirs} | {lead} | {agreed:.0%} | {len(some)} |"
