"""Measured figures, each row above those that a paper published for it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.evaluation.report.labels import figure, label, protocol_line
from negotiation.evaluation.report.tables import latex, markdown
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
