"""The rules under which an episode is scored. Figures from different protocols cannot be compared."""

from negotiation.config import Settings
from negotiation.judges.choice import Chooser
from negotiation.judges.outcome import OutcomeJudge
from negotiation.protocols import Model
from negotiation.tasks import Task, load_task

_PPDPP_TURNS = 8
_PPDPP_VOTES = 10


def evaluation_task(settings: Settings) -> Task:
    cap = settings.eval.max_turns or (_PPDPP_TURNS if settings.protocol == "ppdpp" else None)
    return load_task(settings.task, settings.side, cap)


def evaluation_judge(task: Task, settings: Settings, model: Model) -> OutcomeJudge:
    if settings.protocol == "ppdpp":
        votes = settings.votes.model_copy(update={"samples": _PPDPP_VOTES})
        return OutcomeJudge(Chooser(task, model, votes, votes_only=True), settings.eval.threshold, veto=True)
    return OutcomeJudge(Chooser(task, model, settings.votes), settings.eval.threshold)
