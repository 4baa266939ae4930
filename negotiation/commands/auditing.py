"""Which parts of an audit the settings ask for, and doing them."""

from dataclasses import dataclass
from typing import Any

from negotiation.commands.resolve import resolve_for_judges
from negotiation.commands.settings import require_same_judge
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.evaluation.audit.models import Check, OutcomeAudit, checks_of
from negotiation.evaluation.audit.people import ask_people
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.stages.base import begin
from negotiation.stages.endpoints import serving
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Workspace

_RESULTS = "audit.json"


@dataclass(frozen=True)
class _AuditPlan:
    """The parts to do. They work in OUT/audit, so that a run in OUT keeps its settings and its lock."""

    setup: Setup
    outcomes: OutcomeAudit | None
    checks: list[Check] | None
    played: RunFolder | None


def audit(settings: Settings) -> dict[str, Any]:
    """Runs an audit, and returns the parts that it did. OUT/audit/audit.json holds the latest result of every part."""
    plan = _parts(settings)
    with Workspace(plan.setup.settings).working() as workspace:
        result: dict[str, Any] = {"format_version": FORMAT_VERSION}
        # Sheets first: a mistake in one should be reported before a model is loaded.
        if plan.played:
            result |= ask_people(plan.played, workspace.folder, settings)
        result |= _ask_models(plan, workspace)
        earlier = workspace.folder.read_json(_RESULTS) if workspace.folder.has(_RESULTS) else {}
        workspace.folder.write_json(_RESULTS, earlier | result)
        return result | {"written_to": f"{workspace.folder.name}/{_RESULTS}"}


def audit_calls(settings: Settings) -> list[tuple[str, dict[str, int]]]:
    """Calls by role, for each part that makes any, from a fresh start. A request for several votes is one call."""
    plan = _parts(settings)
    parts = [("audit, known cases", {each.role: each.calls for each in plan.checks})] if plan.checks is not None else []
    if plan.outcomes:
        count = len(plan.outcomes.sample)
        parts.append((f"audit, {count} dialogues", {"judge": count * len(plan.outcomes.tables)}))
    return parts


def _parts(settings: Settings) -> _AuditPlan:
    asked, played = settings.audit, RunFolder(settings.out)
    setup = resolve_for_judges(settings.model_copy(update={"out": f"{settings.out.rstrip('/')}/audit"}))
    sheets = bool(asked.ratings or asked.compare or asked.choices)
    outcomes = OutcomeAudit.of(setup) if settings.data.test else None
    if outcomes and not outcomes.known:
        lack = f"data.test={outcomes.source} has no true outcomes to score the judge against."
        # A run's own recipe often names such a file, and that is no reason to refuse its sheets or its check.
        if not (sheets or asked.check):
            raise UserError(
                f"{lack} CraigslistBargain's own JSON has them, and so do PersuasionForGood's labelled dialogues. "
                "For the other parts of the audit, set data.test=null."
            )
        say(f"Note: {lack}")
        outcomes = None
    if asked.both_estimators and not outcomes:
        raise UserError("audit.both_estimators needs data.test, a corpus with true outcomes.")
    sheets = sheets or (not outcomes and not asked.check and played.has("episodes"))
    check = bool(outcomes or not sheets) if asked.check is None else asked.check
    if not (outcomes or sheets or (check and checks_of(setup))):
        reason = f"the task {setup.task.spec.name} has no known cases" if check else "audit.check is false"
        raise UserError(f"Nothing to audit: {reason}, data.test is not set, and {settings.out} has no episodes.")
    if not (outcomes or check):
        require_same_judge(settings, played)
    return _AuditPlan(setup, outcomes, checks_of(setup) if check else None, played if sheets else None)


def _ask_models(plan: _AuditPlan, workspace: Workspace) -> dict[str, Any]:
    folder, outcomes, checks = workspace.folder, plan.outcomes, plan.checks or []
    for each in (*filter(None, [outcomes]), *checks):
        begin(workspace, each)
    if outcomes:
        workspace.record_settings()
    # Only a resumed corpus audit reuses the check. On its own, the check is about the models as they are now.
    to_check = [each for each in checks if not outcomes or "result" not in folder.stages[each.name]]
    judging = outcomes if outcomes and outcomes.left_to_judge(folder) else None
    if roles := [each.role for each in to_check] + ["judge"] * bool(judging):
        with serving(workspace, plan.setup.roles(roles)) as endpoints:
            if judging:
                judging.settle(workspace, endpoints)
            for check in to_check:
                check.ask(workspace, endpoints)
            if judging:
                judging.judge(workspace, endpoints)
    marks = {"checks": {each.role: folder.stages[each.name]["result"] for each in checks}}
    return ({} if plan.checks is None else marks) | ({"outcomes": outcomes.result(folder)} if outcomes else {})
