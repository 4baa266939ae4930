"""Cases to learn or validate on: scenarios, each with a coded opponent and its luck."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from negotiation.core.dialogue import Scenario
from negotiation.core.seeds import derive_seed
from negotiation.counterparts.league import League
from negotiation.counterparts.personas import assigned_persona
from negotiation.deals.bout import Bout
from negotiation.tasks import Task

# Of so many cases, one is taken to have a deal. Otherwise there is nothing to learn from.
_RAREST_DEAL = 20


@dataclass(frozen=True)
class Cases:
    """Their luck is none that an evaluation meets."""

    task: Task
    league: League
    scenarios: Sequence[Scenario]
    seed: int

    def bouts(self, count: int, batch: object = 0) -> list[Bout]:
        """Only those in which a deal exists, since `se` is over no others. Each `batch` is another draw."""
        return list(
            islice((bout for bout in self._drawn(_RAREST_DEAL * count, batch) if bout.room.most is not None), count)
        )

    def _drawn(self, count: int, batch: object) -> Iterator[Bout]:
        scenarios, seed = self.scenarios, derive_seed(self.seed, "cases", batch)
        for index in range(seed, seed + count):
            scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, index)
            task, persona = self.task.seated(scenario), assigned_persona(index, len(scenarios), seed, held_out=False)
            yield self.league.bout(task, task.completed(scenario, each), persona, each)
