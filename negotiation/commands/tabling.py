"""A paper's table or figure: the runs behind its rows, and their figures beside the published ones."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.commands.auditing import audit
from negotiation.commands.comparing import runs_in
from negotiation.commands.results import redaction_for
from negotiation.config import Settings
from negotiation.config.evaluation import RowSettings, TableSettings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.evaluation.corpus_metrics import CORPUS_METRICS
from negotiation.evaluation.metrics import built_in_metrics, rating_of
from negotiation.evaluation.own_code import own_metrics
from negotiation.evaluation.report import figures as breakdowns
from negotiation.evaluation.report.labels import figure, label, protocol_line
from negotiation.evaluation.report.tables import latex, markdown
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import load_task
from negotiation.tasks.corpora.sheets import sheet_text

CAVEAT = (
    "Means with 95% intervals. Published figures rest on other models, prompts, judges, turn caps and splits, so they "
    "are context, and rank nothing here. (?): rests on a judge or on critics that failed their check, or had none."
)
_CORNERS = {
    "corpus": "Agreement with the corpus, of 100",
    "ratings": "Spearman, people and judge",
    "choices": "Share of wins against",
}


@dataclass(frozen=True)
class TableLine:
    name: str
    figures: Mapping[str, Any]
    doubted: Container[str] = ()
    published: Sequence[float | None] = ()


def table_of(lines: Sequence[TableLine], columns: Sequence[str], kind: str) -> list[list[str]]:
    def cell(line: TableLine, metric: str) -> str:
        if kind != "corpus" or not (found := line.figures.get(metric)):
            return figure(metric, line.figures.get(metric)) + " (?)" * (
                metric in line.doubted and metric in line.figures
            )
        mean, low, high = (
            None if found[part] is None else f"{100 * found[part]:z.1f}" for part in ("mean", "low", "high")
        )
        return f"{mean} [{low}, {high}]" if low else str(mean)

    table = [[_CORNERS.get(kind, "Agent"), *map(label, columns)]]
    for line in lines:
        table.append([line.name, *(cell(line, metric) for metric in columns)])
        table += [["published", *("-" if each is None else f"{each:g}" for each in line.published)]] * bool(
            line.published
        )
    return table


def files_of(table: Sequence[Sequence[str]], protocol: Mapping[str, Any], kind: str) -> dict[str, str]:
    """By suffix."""
    source = f"The {protocol['split']} split of {protocol['task']}." if kind == "corpus" else protocol_line(protocol)
    caption = f"{source} {CAVEAT}"
    return {"csv": sheet_text(table[0], table[1:]), "md": markdown(table, caption), "tex": latex(table, caption)}


_RATED_DIALOGUES = 50
Metrics = Mapping[str, Any]


@dataclass(frozen=True)
class Part:
    """One run, and the rows that it gives."""

    settings: Settings
    rows: Mapping[str, RowSettings]


def parts_of(asked: Settings) -> list[Part]:
    table = asked.table
    if table.rows and asked.seeds and table.of != "episodes":
        raise UserError(f"A table of {table.of} takes one seed.")
    if table.rows:
        _require_columns(asked)
    rows = {name: row.model_copy(update={"agent": row.agent or name}) for name, row in table.rows.items() if row}
    alone, parts = Settings.model_validate(asked.model_dump(exclude_unset=True, exclude={"table"})), list[Part]()
    for name, row in rows.items():
        if not any(name in each.rows for each in parts):
            alike = {other: each for other, each in rows.items() if each.settings == row.settings}
            own = {"agents": list(dict.fromkeys(each.agent for each in alike.values()))}
            folder = {"out": f"{asked.out.rstrip('/')}/rows/{name}"} if row.settings else {}
            parts.append(Part(with_values(with_values(alone, row.settings), own | folder), alike))
    return parts


def _require_columns(asked: Settings) -> None:
    rated = [rating_of(aspect).name for aspect in load_task(asked.task).spec.quality]
    of_episodes = [*built_in_metrics(), *rated, *(each.name for each in own_metrics(asked.eval))]
    known = {"corpus": CORPUS_METRICS, "episodes": of_episodes, "personas": of_episodes, "turns": ["ref", *rated]}
    if unknown := [each for each in asked.table.columns if each not in known.get(asked.table.of, rated)]:
        raise UserError(
            f"table.columns: there is no {unknown[0]!r}. There are {', '.join(known.get(asked.table.of, rated))}."
        )


def tabulated(asked: Settings, run: Callable[[Settings], dict[str, Any]]) -> dict[str, Any]:
    """What the first run's metrics.json holds, with the cells of the `table`."""
    table, lines, results = asked.table, dict[str, list[TableLine]](), []
    for part in (parts := parts_of(asked)):
        say(f"For {', '.join(part.rows)}, in {part.settings.out}")
        results.append(metrics := run(part.settings))
        lines |= {name: list(_lines(table, part, name, metrics)) for name in part.rows}
    cells = table_of([line for name in table.rows for line in lines.get(name, ())], table.columns, table.of)
    runs = [each for part in parts for each in runs_in(part.settings.out)]
    shown = redaction_for(runs, asked.report.private).data({"protocol": results[0]["protocol"], "cells": cells})
    files, folder = files_of(shown["cells"], shown["protocol"], table.of), RunFolder(asked.out)
    for suffix, text in files.items():
        folder.write_text(f"tables/{table.name}.{suffix}", text)
    return results[0] | {"table": cells}


def _lines(table: TableSettings, part: Part, name: str, metrics: Metrics) -> Iterator[TableLine]:
    row, agent = part.rows[name], str(part.rows[name].agent)
    label, doubted = row.label or name, metrics["caveats"][agent].keys()
    if table.of in ("turns", "personas"):
        played = read_episodes(RunFolder(part.settings.out))[agent]
        facets: Metrics = {"turn": breakdowns.by_turn(played)} if table.of == "turns" else breakdowns.by_persona(played)
        for facet, groups in facets.items():
            yield from (TableLine(f"{label}, {facet} {group}", groups[group], doubted) for group in sorted(groups))
    elif table.of == "corpus":
        intervals = metrics["corpus_intervals"].get(agent, {})
        figures = {
            key: dict(zip(("mean", "low", "high"), (value, *intervals.get(key, (None, None))), strict=True))
            for key, value in metrics["corpus"].get(agent, {}).items()
        }
        yield TableLine(label, figures, (), row.published)
    elif table.of == "episodes":
        yield TableLine(label, metrics["agents"][agent], doubted, row.published)
    elif table.of == "ratings" or agent != part.settings.agents[0]:
        yield TableLine(label, _by_people(table, part.settings, agent), (), row.published)


def _by_people(table: TableSettings, settings: Settings, agent: str) -> Metrics:
    """Until there are filled-in sheets, it writes the empty ones. In `choices`, the first agent meets each other."""
    pair = [settings.agents[0], agent]
    asked = {table.of: table.sheets} if table.sheets else {"compare": pair} if table.of == "choices" else {}
    own = {"audit": asked, "data.test": None, "limit": settings.limit or _RATED_DIALOGUES}
    result = audit(with_values(settings, own))
    if not table.sheets:
        sheet = result.get("ab_sheet") or result["ratings_sheet"]
        say(f"Have people fill in {sheet['sheet']}, and run this again with table.sheets=[FILE,...].")
        return {}
    if table.of == "ratings":
        return {aspect: each["spearman"] for aspect, each in result["ratings"]["aspects"].items()}
    found = (each for each in result["choices"]["comparisons"] if [each["agent"], each["baseline"]] == pair)
    return {aspect: tally["win"] for each in found for aspect, tally in each["aspects"].items()}
