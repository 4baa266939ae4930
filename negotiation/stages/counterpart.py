"""The models and settings that the other side of a dialogue, and the verdict on it, rest on."""

from typing import Any

from negotiation.counterparts.personas import STYLES, TRAITS
from negotiation.counterparts.rules import RULES_VERSION
from negotiation.seeds import digest
from negotiation.stages.context import Run
from negotiation.stages.models import model_fingerprint


def counterpart_roles(run: Run) -> list[str]:
    return ["counterpart", "judge"] if run.settings.counterpart == "llm" else []


def counterpart_fingerprint(run: Run) -> dict[str, Any]:
    if run.settings.counterpart == "rules":
        return {"counterpart": "rules", "the version of the rules": RULES_VERSION}
    fingerprint = run.setting_values("counterpart", "personas") | {"the personas": digest(TRAITS, STYLES)}
    fingerprint |= model_fingerprint(run, counterpart_roles(run))
    return fingerprint | run.task.wording(
        ["counterpart", "paraphrase", "observer", "options", "yes_or_no", "deal", "price", "split", "share"],
        ["resistance"],
    )
