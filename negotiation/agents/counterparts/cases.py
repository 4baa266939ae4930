"""Cases to learn or validate on: scenarios, each with an opponent and its random draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from negotiation.agents.acts.seat import range_in
from negotiation.agents.counterparts.population import Population
from negotiation.core.dialogue import Scenario
from negotiation.core.seeds import derive_seed
from negotiation.game.game import Case
from negotiation.game.personas import Persona, assigned_persona
from negotiation.tasks import Task

# Of so many cases, one is taken to have a deal. Otherwise there is nothing to learn from.
_RAREST_DEAL = 20

Start = tuple[Task, Scenario, Persona, int]
"""A case before its opponent is drawn: the task as it is seated, both sides' facts, a persona and a seed."""


@dataclass(frozen=True)
class Cases:
    """Training cases. Their random draws differ from those of every test episode."""

    task: Task
    opponents: Population
    scenarios: Sequence[Scenario]
    seed: int

    def drawn(self, count: int, batch: object = 0) -> list[Case]:
        """Cases in which a deal exists, since `se` is over no others. Each `batch` is another draw."""
        opponents = self.opponents.ready()
        cases = (opponents.case(*each) for each in self._all(count, batch))
        return list(islice((case for case in cases if case.bargaining_range.most is not None), count))

    def starts(self, count: int, batch: object = 0) -> list[Start]:
        """The same cases, for opponents that play only in dialogues."""
        return list(islice((each for each in self._all(count, batch) if range_in(*each[:2]).most is not None), count))

    def _all(self, count: int, batch: object) -> Iterator[Start]:
        scenarios, seed = self.scenarios, derive_seed(self.seed, "cases", batch)
        for index in range(seed, seed + _RAREST_DEAL * count):
            scenario, each = scenarios[index % len(scenarios)], derive_seed(seed, index)
            task, persona = self.task.seated(scenario), assigned_persona(index, len(scenarios), seed, held_out=False)
            yield task, task.completed(scenario, each), persona, each
