"""The task's known cases, put to the judge and the critics, and kept so that a resumed audit does not ask again."""

from collections.abc import Mapping
from typing import Any

from negotiation.client.endpoint import Endpoint
from negotiation.stages.audit.outcomes import judge_fingerprint
from negotiation.stages.checks import checked
from negotiation.stages.context import Run
from negotiation.stages.models import estimators_in_use, model_fingerprint


def check_calls(run: Run) -> dict[str, int]:
    """The calls that the check takes, for each role that has cases."""
    checks = run.task.spec.checks
    if not checks:
        return {}
    calls = {"judge": len(checks.judge), "critic": len(checks.critic) * run.settings.reflexion.critics}
    return {role: count for role, count in calls.items() if count}


def _stage(run: Run, role: str, endpoints: Mapping[str, Endpoint] | None = None) -> dict[str, Any]:
    """It has no files, so a change of fingerprint drops its result instead of being refused."""
    if role == "judge":
        fingerprint = judge_fingerprint(run) | run.task.wording([], ["checks"])
    else:
        fingerprint = model_fingerprint(run, [role]) | run.setting_values("votes", "reflexion.critics")
        fingerprint |= run.task.wording(["observer", "yes_or_no", "critic"], ["critics", "checks"])
    if endpoints:
        fingerprint |= estimators_in_use(endpoints, [role])
    run.folder.begin(f"check/{role}", fingerprint, [])
    return run.folder.stages[f"check/{role}"]


def unchecked_roles(run: Run) -> list[str]:
    return [role for role in check_calls(run) if "result" not in _stage(run, role)]


def check_role(run: Run, role: str, endpoints: Mapping[str, Endpoint]) -> None:
    settings, endpoint = run.settings, endpoints[role]
    used = _stage(run, role, endpoints)["fingerprint"]
    by_protocol = role == "judge" and settings.protocol == "ppdpp"
    asked = {
        "model": used[f"models.{role}.name"],
        "estimator": "votes" if by_protocol else endpoint.abilities.estimator,
    }
    marks = checked(run, endpoints, role, settings.reflexion.critics)
    assert marks
    run.folder.record(f"check/{role}", result=asked | dict(marks))


def check_results(run: Run) -> dict[str, Any]:
    return {role: run.folder.stages[f"check/{role}"]["result"] for role in check_calls(run)}
