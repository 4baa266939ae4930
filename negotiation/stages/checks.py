"""Putting the known cases to the judge and the critics before a stage relies on them."""

from collections.abc import Mapping
from dataclasses import replace

from negotiation.agents.episodes.protocol import Judging
from negotiation.agents.judges.checks import CheckResult, check_critics, check_judge
from negotiation.agents.judges.choice import Chooser
from negotiation.agents.judges.critics import Panel
from negotiation.core.errors import ItemStopped, UserError
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.progress import say
from negotiation.stages.endpoints import finish
from negotiation.stages.workspace import Workspace
from negotiation.tasks import Task


def checked(
    task: Task, judging: Judging, endpoints: Mapping[str, Endpoint], role: str, critics: int = 0, examples: bool = True
) -> CheckResult | None:
    """How the "judge", or a panel of that many of the "critic", does on the task's cases. Warns if it fails."""
    task = replace(task, agent=task.spec.sides[0], prompts_read=None)

    async def ask() -> CheckResult | None:
        async with connect({role: endpoints[role]}) as models:
            if role == "judge":
                return await check_judge(judging.judge(task, models[role]))
            return await check_critics(Panel(Chooser(task, models[role], judging.votes), None, critics, 0, examples))

    try:
        result = finish(ask())
    except ItemStopped as stopped:
        raise UserError(f"models.{role} cannot answer the task's short test cases: {stopped.reason}.") from stopped
    if result and not result["passed"]:
        say(f"Warning: {failure_of(role, result, critics)} Set models.{role} to a stronger model.")
    return result


def check_judge_once(
    workspace: Workspace, stage: str, task: Task, judging: Judging, endpoints: Mapping[str, Endpoint]
) -> None:
    if "judge" in endpoints and "judge_check" not in workspace.folder.stages[stage]:
        workspace.folder.record(stage, judge_check=checked(task, judging, endpoints, "judge"))


def failure_of(role: str, result: CheckResult, critics: int = 0) -> str:
    who = "The judge" if role == "judge" else "A single critic" if critics == 1 else "The critics"
    return f"{who} got only {result['right']} of {result['cases']} known cases right."
