"""Cases to learn or validate on: scenarios, each with a coded opponent and its random draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from negotiation.core.dialogue import Scenario
from negotiation.core.seeds import derive_seed
from negotiation.counterparts.league import League
from negotiation.game.game import Case
from negotiation.game.personas import assigned_persona
from negotiation.tasks import Task

# Of so many cases, one is taken to have a deal. Otherwise there is nothing to learn from.
_RAREST_DEAL = 20


@dataclass(frozen=True)
class Cases:
    """Training cases. Their random draws differ from those of every test episode."""

    task: Task
    league: League
    scenarios: Sequence[Scenario]
    seed: int

    def drawn(self, count: int, batch: object = 0) -> list[Case]:
        """Cases in which a deal exists, since `se` is over no others. Each `batch` is another draw."""
        return list(
            islice((case for case in self._all(_RAREST_DEAL * count, batch) if case.room.most is not None), count)
        )

    def _all(self, count: int, batch: object) -> Iterator[Case]:
        scenarios, seed = self.scenarios, derive_seed(self.seed, "cases", batch)
        for index in range(seed, seed + count):
            scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, index)
            task, persona = self.task.seated(scenario), assigned_persona(index, len(scenarios), seed, held_out=False)
            yield self.league.case(task, task.completed(scenario, each), persona, each)
