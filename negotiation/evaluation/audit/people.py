"""The parts of an audit that rest on people: sheets go out, and come back filled in. No model is called."""

from collections.abc import Sequence
from typing import Any

from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.evaluation.audit.export import export_ab_sheet, export_ratings_sheet, exported_pairs
from negotiation.evaluation.audit.people_figures import correlate_ratings, tally_choices
from negotiation.evaluation.audit.shown import Shown
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks.corpora.sheets import Filled, read_choices, read_ratings


def ask_people(source: RunFolder, folder: RunFolder, settings: Settings) -> dict[str, Any]:
    """`source` holds the episodes and is only read. With no sheet named, the ratings sheet is exported."""
    asked, shown = settings.audit, Shown.read(source, settings)
    result: dict[str, Any] = {}
    if asked.ratings:
        result["ratings"] = _ratings(shown, asked.ratings)
    if asked.choices:
        result["choices"] = _choices(shown, folder, asked.choices)
    elif asked.compare:
        result["ab_sheet"] = export_ab_sheet(shown, folder, asked.compare, settings.seed, settings.limit)
    return result or {"ratings_sheet": export_ratings_sheet(shown, folder, settings.seed, settings.limit)}


def _ratings(shown: Shown, files: Sequence[str]) -> dict[str, Any]:
    if shown.judge is None:
        raise UserError(f"{shown.name} was evaluated with eval.quality=false, so the judge gave no ratings to compare.")
    codes = {shown.code(episode): key for key, episode in shown.episodes.items()}
    rows = [row for path in files for row in read_ratings(path, shown.aspects, codes)]
    return {
        "files": list(files),
        "judge": shown.judge,
        "rows": len(rows),
        "dialogues": len({row.subject for row in rows}),
        "without_column": _without_column(shown, rows),
        "aspects": {aspect: correlate_ratings(rows, shown.episodes, aspect) for aspect in shown.aspects},
    }


def _choices(shown: Shown, folder: RunFolder, files: Sequence[str]) -> dict[str, Any]:
    if not (pairs := exported_pairs(folder)):
        raise UserError(f"{folder.name}/keys has no key to an A/B sheet. Export one with audit.compare, or set `out`.")
    rows = [row for path in files for row in read_choices(path, shown.aspects, pairs)]
    comparisons = []
    for agent, baseline in sorted({(row.subject.agent, row.subject.baseline) for row in rows}):
        own = [row for row in rows if (row.subject.agent, row.subject.baseline) == (agent, baseline)]
        aspects = {aspect: tally_choices(own, aspect) for aspect in shown.aspects}
        comparisons.append({"agent": agent, "baseline": baseline, "rows": len(own), "aspects": aspects})
    return {"files": list(files), "without_column": _without_column(shown, rows), "comparisons": comparisons}


def _without_column(shown: Shown, rows: Sequence[Filled[Any, Any]]) -> list[str]:
    return [aspect for aspect in shown.aspects if any(aspect not in row.answers for row in rows)]
