"""The parts of an audit that rest on people: sheets go out, and come back filled in. No model is called."""

from collections.abc import Sequence
from typing import Any

from negotiation.config import Settings
from negotiation.corpora.sheets import Filled, read_choices, read_ratings
from negotiation.errors import UserError
from negotiation.evaluation.audit_people import correlate_ratings, tally_choices
from negotiation.runtime.folder import RunFolder
from negotiation.stages.audit.export import export_ab_sheet, export_ratings_sheet, exported_pairs
from negotiation.stages.audit.played import Played


def ask_people(source: RunFolder, folder: RunFolder, settings: Settings) -> dict[str, Any]:
    """`source` holds the episodes and is only read. With no sheet named, the ratings sheet is exported."""
    asked, played = settings.audit, Played.read(source, settings)
    result: dict[str, Any] = {}
    if asked.ratings:
        result["ratings"] = _ratings(played, asked.ratings)
    if asked.choices:
        result["choices"] = _choices(played, folder, asked.choices)
    elif asked.compare:
        result["ab_sheet"] = export_ab_sheet(played, folder, asked.compare, settings.seed, settings.limit)
    return result or {"ratings_sheet": export_ratings_sheet(played, folder, settings.seed, settings.limit)}


def _ratings(played: Played, files: Sequence[str]) -> dict[str, Any]:
    if played.judge is None:
        raise UserError(
            f"{played.name} was evaluated with eval.quality=false, so the judge gave no ratings to compare."
        )
    codes = {played.code(episode): key for key, episode in played.episodes.items()}
    rows = [row for path in files for row in read_ratings(path, played.aspects, codes)]
    return {
        "files": list(files),
        "judge": played.judge,
        "rows": len(rows),
        "dialogues": len({row.subject for row in rows}),
        "without_column": _without_column(played, rows),
        "aspects": {aspect: correlate_ratings(rows, played.episodes, aspect) for aspect in played.aspects},
    }


def _choices(played: Played, folder: RunFolder, files: Sequence[str]) -> dict[str, Any]:
    if not (pairs := exported_pairs(folder)):
        raise UserError(f"{folder.name}/keys has no key to an A/B sheet. Export one with audit.compare, or set `out`.")
    rows = [row for path in files for row in read_choices(path, played.aspects, pairs)]
    comparisons = []
    for agent, baseline in sorted({(row.subject.agent, row.subject.baseline) for row in rows}):
        own = [row for row in rows if (row.subject.agent, row.subject.baseline) == (agent, baseline)]
        aspects = {aspect: tally_choices(own, aspect) for aspect in played.aspects}
        comparisons.append({"agent": agent, "baseline": baseline, "rows": len(own), "aspects": aspects})
    return {"files": list(files), "without_column": _without_column(played, rows), "comparisons": comparisons}


def _without_column(played: Played, rows: Sequence[Filled[Any, Any]]) -> list[str]:
    return [aspect for aspect in played.aspects if any(aspect not in row.answers for row in rows)]
