"""A paper's table or figure: the runs behind its rows, and their figures beside the published ones."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.commands.auditing import audit
from negotiation.commands.results import redaction_for, runs_in
from negotiation.config import Settings
from negotiation.config.evaluation import RowSettings, TableSettings
from negotiation.config.recipes import with_values
from negotiation.core.errors import UserError
from negotiation.evaluation.comparison import Results
from negotiation.evaluation.corpus_metrics import CORPUS_METRICS
from negotiation.evaluation.metrics import built_in_metrics, own_metrics, rating_of
from negotiation.evaluation.report import figures
from negotiation.evaluation.report.exports import latex, markdown
from negotiation.evaluation.report.labels import DOUBTED, figure, label, protocol_line
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.progress import say
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import load_task
from negotiation.tasks.corpora.sheets import sheet_text

CAVEAT = (
    "Means with 95% intervals. Published figures rest on other models, prompts, judges, turn caps and splits, so they "
    f"are context, and rank nothing here. {DOUBTED}"
)
_CORNERS = {
    "corpus": "Agreement with the corpus, of 100",
    "ratings": "Spearman, people and judge",
    "choices": "Share of wins against",
}
_RATED_DIALOGUES = 50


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
    """Makes the runs of a table and writes it. Returns what the first run's metrics.json holds, with the `table`."""
    table, lines, results = asked.table, dict[str, list[list[str]]](), []
    for part in (parts := parts_of(asked)):
        say(f"For {', '.join(part.rows)}, in {part.settings.out}")
        results.append(metrics := run(part.settings))
        lines |= {name: _lines(table, part, name, metrics) for name in part.rows}
    cells = [[_CORNERS.get(table.of, "Agent"), *map(label, table.columns)]]
    cells += [line for name in table.rows for line in lines.get(name, ())]
    runs = [each for part in parts for each in runs_in(part.settings.out)]
    shown = redaction_for(runs, asked.report.private).data({"protocol": results[0]["protocol"], "cells": cells})
    protocol, rows = shown["protocol"], shown["cells"]
    source = (
        f"The {protocol['split']} split of {protocol['task']}." if table.of == "corpus" else protocol_line(protocol)
    )
    caption = f"{source} {CAVEAT}"
    files = {"csv": sheet_text(rows[0], rows[1:]), "md": markdown(rows, caption), "tex": latex(rows, caption)}
    for suffix, text in files.items():
        RunFolder(asked.out).write_text(f"tables/{table.name}.{suffix}", text)
    return results[0] | {"table": cells}


def _lines(table: TableSettings, part: Part, name: str, metrics: Results) -> list[list[str]]:
    """The lines that one of `table.rows` gives: one for each group of its episodes, or its own and the paper's."""
    row, agent = part.rows[name], str(part.rows[name].agent)
    heading, doubted = row.label or name, metrics["caveats"][agent]

    def cells(found: Mapping[str, Any], doubted: Container[str] = ()) -> list[str]:
        return [figure(each, found.get(each)) + " (?)" * (each in doubted and each in found) for each in table.columns]

    if table.of in ("turns", "personas"):
        played = read_episodes(RunFolder(part.settings.out))[agent]
        facets: Results = {"turn": figures.by_turn(played)} if table.of == "turns" else figures.by_persona(played)
        groups = [(facet, group) for facet, own in facets.items() for group in sorted(own)]
        return [[f"{heading}, {facet} {group}", *cells(facets[facet][group], doubted)] for facet, group in groups]
    if table.of == "corpus":
        means, intervals = metrics["corpus"].get(agent, {}), metrics["corpus_intervals"].get(agent, {})
        own = [_of_100(means[each], intervals.get(each, ())) if each in means else "-" for each in table.columns]
    elif table.of == "episodes":
        own = cells(metrics["agents"][agent], doubted)
    elif table.of == "ratings" or agent != part.settings.agents[0]:
        own = cells(_by_people(table, part.settings, agent))
    else:
        return []
    published = ["-" if each is None else f"{each:g}" for each in row.published]
    return [[heading, *own], *[["published", *published]] * bool(published)]


def _of_100(mean: float, ends: Sequence[float]) -> str:
    return f"{100 * mean:z.1f}" + (f" [{100 * ends[0]:z.1f}, {100 * ends[1]:z.1f}]" if ends else "")


def _by_people(table: TableSettings, settings: Settings, agent: str) -> Mapping[str, Any]:
    """The figures from people's sheets, which it writes if there are none. In `choices`, the first agent meets each."""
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
