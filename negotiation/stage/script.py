"""What the numbers of `script` are tuned on."""

from dataclasses import dataclass
from functools import cached_property

from negotiation.agents.script import SCRIPT_VERSION, tuned_script
from negotiation.core.spec import Fingerprint, Spec, unkeyed
from negotiation.counterparts.league import League
from negotiation.deals.schedules import Script
from negotiation.stage.data import NoScenarios, Source, stable_order
from negotiation.tasks import Task


@dataclass(frozen=True)
class ScriptTuning(Spec):
    task: Task = unkeyed()
    league: League = unkeyed()
    data: Source = unkeyed()
    seed: int = unkeyed()

    @cached_property
    def has_cases(self) -> bool:
        """It has none where every listing is held out."""
        try:
            return bool(self.data.split)
        except NoScenarios:
            return False

    def also_rests_on(self) -> Fingerprint:
        cases = self.data.fingerprint if self.has_cases else {"data.train": "no scenarios"}
        return cases | {"the script's opponents": self.league.counterpart, "the version of the script": SCRIPT_VERSION}

    @cached_property
    def script(self) -> Script:
        if not self.has_cases:
            return Script()
        return tuned_script(self.task, self.league, stable_order(self.data.split.scenarios, self.seed), self.seed)
