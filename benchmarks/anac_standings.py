"""The standings of a round robin, by ANAC's score: a player's mean own utility."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.anac import OURS, Game
from benchmarks.common import with_interval
from negotiation.evaluation.intervals import difference, estimate


def scores(games: Sequence[Game]) -> dict[str, dict[str, float]]:
    """Each player's mean utility on each domain, the best player first.

    A fault never helps ours: whoever made it, ours gets no deal, and the game is left out of any peer's mean.
    """
    utilities = defaultdict(lambda: defaultdict(list))
    for game in games:
        for name, profile in zip(game.players, game.profiles, strict=True):
            if name == OURS or not game.result.fault:
                utilities[name][game.domain].append(profile.utility(game.result.deal))
    means = {name: {domain: fmean(each) for domain, each in own.items()} for name, own in utilities.items()}
    return dict(sorted(means.items(), key=lambda each: -fmean(each[1].values())))


def standings(games: Sequence[Game]) -> Iterator[str]:
    """The lines of a table in Markdown, then our lead over the best of the others, and then the faults."""
    ranked = scores(games)
    yield "| Rank | Player | Utility | Agreements | Deals below its reservation value | Games | Its faults |"
    yield "|--:|---|--:|--:|--:|--:|--:|"
    for rank, (name, means) in enumerate(ranked.items(), 1):
        seated = [(game, game.players.index(name)) for game in games if name in game.players]
        deals = [(game.profiles[seat], game.result.deal) for game, seat in seated if game.result.deal]
        below = sum(profile.utility(deal) < profile.reservation for profile, deal in deals)
        faults = sum(game.result.at_fault == seat for game, seat in seated)
        utility = with_interval(estimate(list(means.values()), list(means)))
        yield f"| {rank} | {name} | {utility} | {len(deals) / len(seated):.0%} | {below} | {len(seated)} | {faults} |"
    best = next(name for name in ranked if name != OURS)
    gaps = {domain: ranked[OURS][domain] - mean for domain, mean in ranked[best].items()}
    yield f"\nOurs less {best}, paired by domain: {with_interval(difference(list(gaps.values()), list(gaps)), '+.3f')}"
    failed = Counter((game.players[game.result.at_fault], game.result.fault) for game in games if game.result.fault)
    for (name, fault), count in failed.most_common():
        yield f"Fault of {name}, in {count} games: {fault}"
