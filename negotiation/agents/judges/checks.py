"""Cases with known answers. A model can answer in perfect form and still be at chance."""

import asyncio
import math
from collections.abc import Sequence
from itertools import cycle

from typing_extensions import TypedDict

from negotiation.agents.judges.critics import Panel, rejected
from negotiation.agents.judges.outcome import OutcomeJudge
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.core.seeds import derive_seed
from negotiation.tasks import Task

# A judge must do as well as a regression on the words does on people's bargains.
_JUDGES_SHARE = 0.865
# Ten of twelve. Guessing gets there in 2% of runs.
_CRITICS_SHARE = 5 / 6


class CheckResult(TypedDict):
    """How many of the known cases a model got right, and whether that is enough."""

    right: int
    cases: int
    passed: bool


async def check_judge(judge: OutcomeJudge) -> CheckResult | None:
    """How the judge does on the task's known cases. None for a task that has none."""
    task = judge.chooser.task
    cases = task.spec.checks.judge if task.spec.checks else ()
    verdicts = await asyncio.gather(
        *(judge.verdict(_staged(task, case.said), derive_seed(case.said)) for case in cases)
    )
    return _result(
        [
            verdict is not None
            and (verdict.status == "success", verdict.price, verdict.share) == (case.success, case.price, case.share)
            for case, verdict in zip(cases, verdicts, strict=True)
        ],
        _JUDGES_SHARE,
    )


async def check_critics(panel: Panel) -> CheckResult | None:
    """How the critics do on the task's known drafts. These are written for the task's first side."""
    task = panel.critic.task
    cases = task.spec.checks.critic if task.spec.checks else ()
    votes = await asyncio.gather(*(panel.vote(_staged(task, case.said), derive_seed(case.said)) for case in cases))
    return _result(
        [
            any(critique.approves is not None for critique in critiques) and rejected(critiques) != case.good
            for case, critiques in zip(cases, votes, strict=True)
        ],
        _CRITICS_SHARE,
    )


def _staged(task: Task, said: Sequence[str]) -> Dialogue:
    assert task.spec.checks
    scenario = task.checked(Scenario("check", "check", task.spec.checks.facts))
    speakers = cycle(sorted(task.spec.roles, key=lambda role: role != task.spec.sides[0]))
    return task.view(task.opening(scenario).then(*map(Message, speakers, said)), None)


def _result(marks: Sequence[bool], share: float) -> CheckResult | None:
    if not marks:
        return None
    return CheckResult(right=sum(marks), cases=len(marks), passed=sum(marks) >= math.ceil(share * len(marks) - 1e-9))
