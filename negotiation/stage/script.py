"""What the numbers of `script` are tuned on."""

from dataclasses import dataclass
from functools import cached_property

from negotiation.agents.script import SCRIPT_VERSION, tuned_script
from negotiation.core.spec import Fingerprint, Spec
from negotiation.game.schedules import Script
from negotiation.stage.practice import Practice


@dataclass(frozen=True)
class ScriptTuning(Spec):
    practice: Practice

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the script": SCRIPT_VERSION}

    @property
    def has_cases(self) -> bool:
        return self.practice.cases is not None

    @cached_property
    def script(self) -> Script:
        return tuned_script(self.practice.cases) if self.practice.cases else Script()
