"""The coded opponents and the scenarios that an agent is trained, tuned or validated on."""

from dataclasses import dataclass
from functools import cached_property

from negotiation.core.spec import Fingerprint, Spec, unkeyed
from negotiation.counterparts.cases import Cases
from negotiation.counterparts.league import League
from negotiation.stage.data import NoScenarios, Source, stable_order
from negotiation.tasks import Task


@dataclass(frozen=True)
class Practice(Spec):
    task: Task = unkeyed()
    league: League = unkeyed()
    data: Source = unkeyed()
    seed: int = unkeyed()

    @cached_property
    def cases(self) -> Cases | None:
        """None where the split is empty, as when every listing is held out from it."""
        try:
            return Cases(self.task, self.league, stable_order(self.data.split.scenarios, self.seed), self.seed)
        except NoScenarios:
            return None

    def also_rests_on(self) -> Fingerprint:
        data = self.data.fingerprint if self.cases else {f"data.{self.data.name}": "no scenarios"}
        opponents = {f"the opponents on data.{self.data.name}": self.league.counterpart}
        return data | opponents | self.league.also_rests_on() | {"the turns in practice": self.task.max_turns}
