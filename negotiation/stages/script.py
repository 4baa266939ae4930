"""The tuning of `script`'s three numbers against the opponents of training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from negotiation.agents.script import DIALOGUES, SCRIPT_VERSION, tuned_in_dialogues, tuned_script
from negotiation.core.spec import Fingerprint, Spec
from negotiation.game.schedules import Script
from negotiation.llm.client.endpoint import Endpoint
from negotiation.stages.base import Calls
from negotiation.stages.cases import CaseSource, dialogues_of, se_of
from negotiation.stages.endpoints import finish


@dataclass(frozen=True)
class ScriptTuning(Spec):
    source: CaseSource

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the script": SCRIPT_VERSION}

    @property
    def has_cases(self) -> bool:
        return self.source.cases is not None

    def estimate(self) -> list[Calls]:
        return self.source.estimate("tune script", DIALOGUES)

    @cached_property
    def script(self) -> Script:
        """The result, where the opponents call no model."""
        return self.tuned({})

    def tuned(self, endpoints: Mapping[str, Endpoint]) -> Script:
        if not (cases := self.source.cases):
            return Script()
        if cases.opponents.plays_games:
            return tuned_script(cases)

        def rewards(scripts: Sequence[Script], places: range) -> list[list[float]]:
            return [list(map(se_of, own)) for own in finish(dialogues_of(scripts, cases, places, 0, endpoints))]

        return tuned_in_dialogues(cases.task.max_turns, rewards)
