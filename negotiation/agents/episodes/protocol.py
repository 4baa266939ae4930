"""The rules under which an episode is scored. Figures from different protocols cannot be compared."""

from dataclasses import dataclass, replace
from typing import Self

from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.outcome import OutcomeJudge
from negotiation.config import Settings, VoteSettings
from negotiation.core.protocols import Model
from negotiation.core.spec import Spec, keyed
from negotiation.tasks import Task

_PPDPP_TURNS = 8
_PPDPP_VOTES = 10


def with_turn_cap(task: Task, settings: Settings) -> Task:
    cap = settings.eval.max_turns or (_PPDPP_TURNS if settings.protocol == "ppdpp" else task.max_turns)
    return replace(task, max_turns=cap)


@dataclass(frozen=True)
class Judging(Spec):
    protocol: str
    threshold: float = keyed("eval.threshold")
    votes: VoteSettings = keyed(but=("prior_samples", "prior_temperature"))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.protocol, settings.eval.threshold, settings.votes)

    @classmethod
    def in_training(cls, votes: VoteSettings) -> Self:
        return cls("default", OutcomeJudge.threshold, votes)

    @property
    def votes_only(self) -> bool:
        return self.protocol == "ppdpp"

    def judge(self, task: Task, model: Model) -> OutcomeJudge:
        votes = self.votes.model_copy(update={"samples": _PPDPP_VOTES}) if self.votes_only else self.votes
        return OutcomeJudge(Chooser(task, model, votes, self.votes_only), self.threshold, veto=self.votes_only)
