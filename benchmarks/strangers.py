"""python -m benchmarks.strangers [agent=generalist] [out=RUN] [seed=0] [cache=FILE] [log=FILE] [NAME=VALUE ...]

Our agent against programs that other people wrote: a round robin with winners of ANAC in NegMAS, and a match with
OpenSpiel's IS-MCTS. It needs the `bench` extra. They are a test set: choose and tune nothing by these results.
"""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from omegaconf import OmegaConf
from pydantic import Field, NonNegativeInt, PositiveInt

from benchmarks import anac, is_mcts
from benchmarks.anac_domains import drawn_domain
from benchmarks.anac_standings import standings
from negotiation import Negotiator
from negotiation.config import Section


class Options(Section):
    """`agent`, `out` and `seed` are a `Negotiator`'s, and the seed also draws the cases. `cache` keeps the peers' games
    among themselves, and `log` gets a line for each of ours. `domains=0` or `instances=0` leaves that part out.
    A run's planner plays only the task that it was trained on, so it needs `task=haggle` there and `domains=0` here."""

    agent: str = "generalist"
    out: str | None = None
    seed: int = 0
    cache: Path | None = None
    log: Path | None = None
    domains: NonNegativeInt = 24
    rounds: tuple[PositiveInt, ...] = (10, 100)
    instances: int = Field(150, ge=0, le=1000)
    simulations: PositiveInt = 10_000


def _log(file: Path | None, part: str, games: Sequence[anac.Game | is_mcts.Game]) -> None:
    if file:
        with file.open("a") as log:
            log.writelines(json.dumps({"part": part, **each._asdict()}) + "\n" for each in games)


def main(options: Options) -> None:
    ours = partial(Negotiator, agent=options.agent, out=options.out, seed=options.seed)
    domains = [drawn_domain(options.seed, number) for number in range(options.domains)]
    for rounds in options.rounds if domains else ():
        games = [game for domain in domains for game in anac.round_robin(ours, domain, rounds, options.cache)]
        _log(options.log, f"{rounds} rounds", [each for each in games if anac.OURS in each.players])
        title = f"NegMAS, {rounds} rounds, {len(domains)} domains. Ours is {options.agent}.\n"
        print(title, *standings(games), "", sep="\n", flush=True)
    if options.instances:
        match = is_mcts.match(ours, options.instances, options.simulations, options.seed)
        _log(options.log, "IS-MCTS", match)
        title = f"OpenSpiel, {options.simulations} simulations a move. Ours is {options.agent}.\n"
        print(title, *is_mcts.points(match), sep="\n")


if __name__ == "__main__":
    main(Options.model_validate(OmegaConf.to_container(OmegaConf.from_cli(sys.argv[1:]))))
