"""The ranking as tables to paste elsewhere. Each names its protocol, since tables of different ones do not mix."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from negotiation.evaluation.metrics import further_metrics
from negotiation.evaluation.report.labels import (
    PARTIAL,
    any_partial,
    figure,
    has_p_values,
    label,
    metrics_in,
    over_what,
    p_value,
    partial_in,
    protocol_line,
)
from negotiation.evaluation.report.summary import gap_between
from negotiation.evaluation.report.tables import latex, markdown
from negotiation.tasks.corpora.sheets import sheet_text


def ranked_table(metrics: Mapping[str, Any]) -> list[list[str]]:
    """A header, then a row an agent. A mark stands beside a figure that rests on a model which failed its check."""
    ranking, present = metrics["ranking"], metrics_in(metrics)
    # SR counts it a failure to leave a case that has no deal, and SE leaves such cases out of its count.
    by_surplus = ranking["metric"] == "se"
    beside = ["agreement", "pareto", "violations"] if by_surplus else ["sr", "at"]
    shown = [
        name
        for name in dict.fromkeys([ranking["metric"], *beside, "calls_per_turn", *further_metrics()])
        if name in present
    ]
    ranks = {row["agent"]: row["rank"] for row in ranking["agents"]}
    table = [["Rank", "Agent", "Episodes", *map(label, shown), "Within noise of ranks"]]
    for row in ranking["agents"]:
        name = row["agent"]
        own, doubts = metrics["agents"][name], metrics["caveats"].get(name, {})
        table.append(
            [
                str(row["rank"]),
                name + " (untuned)" * (name in metrics["untuned"]),
                str(own["sr" if by_surplus else ranking["metric"]]["n"]),
                *(figure(metric, own.get(metric)) + " (?)" * (metric in doubts) for metric in shown),
                _spans(sorted({ranks[other] for other in row["within_noise_of"]})),
            ]
        )
    return table


def _spans(ranks: list[int]) -> str:
    starts, ends = ([rank for rank in ranks if rank + step not in ranks] for step in (-1, 1))
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True)) or "none"


def differences_table(metrics: Mapping[str, Any]) -> list[list[str]]:
    """Each pair in the metric of the ranking, the better agent first."""
    metric, table = metrics["ranking"]["metric"], []
    for agent, baseline in combinations((row["agent"] for row in metrics["ranking"]["agents"]), 2):
        if gap := gap_between(metrics, agent, baseline):
            table.append(
                [agent, baseline, figure(metric, gap, signed=True), *map(p_value, (gap.get("p"), gap.get("p_holm")))]
            )
    return [["Agent", "Less", label(metric), "p", "Holm's p"], *table]


def matrix_table(metrics: Mapping[str, Any]) -> list[list[str]]:
    metric, order = metrics["ranking"]["metric"], [row["agent"] for row in metrics["ranking"]["agents"]]
    rows = [
        [
            name,
            *(figure(metric, metrics["matrix"][name][other]) for other in order),
            figure(metric, metrics["agents"][name][metric]),
        ]
        for name in order
    ]
    return [[f"{label(metric)} against", *order, "Rating"], *rows]


def caption(metrics: Mapping[str, Any]) -> str:
    doubted = " (?): rests on a judge or on critics that failed their check, or had none." * any(
        metrics["caveats"].values()
    )
    marks = doubted + f" {PARTIAL}" * any_partial(metrics)
    corrected = ", after Holm's correction" * has_p_values(metrics)
    method = f"Means with 95% intervals{over_what(metrics)}; noise is by paired differences{corrected}."
    return f"{protocol_line(metrics['protocol'])} {method}{marks}"


def exports(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The content of each file, by name."""
    tables, files, text = {"table": ranked_table(metrics)}, {"table.csv": _csv(metrics)}, caption(metrics)
    if has_p_values(metrics):
        tables["differences"], files["differences.csv"] = differences_table(metrics), _differences_csv(metrics)
    if "matrix" in metrics:
        tables["matrix"], files["matrix.csv"] = matrix_table(metrics), _matrix_csv(metrics)
    for name, table in tables.items():
        files |= {f"{name}.md": markdown(table, text), f"{name}.tex": latex(table, text)}
    return dict(sorted(files.items(), reverse=True))


def _differences_csv(metrics: Mapping[str, Any]) -> str:
    parts = ("mean", "low", "high", "n", "p", "p_holm")
    rows = (
        [each["agent"], each["baseline"], metric, *map(found.get, parts), protocol_line(metrics["protocol"])]
        for each in metrics["differences"]
        for metric, found in each["metrics"].items()
    )
    return sheet_text(["agent", "baseline", "metric", *parts, "protocol"], rows)


def _matrix_csv(metrics: Mapping[str, Any]) -> str:
    parts = ("mean", "low", "high", "n")
    rows = (
        [agent, opponent, metrics["ranking"]["metric"], *map((found or {}).get, parts)]
        for agent, own in metrics["matrix"].items()
        for opponent, found in own.items()
    )
    return sheet_text(["agent", "opponent", "metric", *parts], rows)


def _csv(metrics: Mapping[str, Any]) -> str:
    shown, parts = metrics_in(metrics), ("mean", "low", "high", "n")
    header = ["rank", "agent", "untuned", *(f"{metric}_{part}" for metric in shown for part in parts)]
    rows = [
        [
            row["rank"],
            row["agent"],
            row["agent"] in metrics["untuned"],
            *(metrics["agents"][row["agent"]].get(metric, {}).get(part) for metric in shown for part in parts),
            " ".join(row["within_noise_of"]),
            " ".join(metrics["caveats"].get(row["agent"], {})),
            protocol_line(metrics["protocol"]),
            partial_in(metrics["agents"][row["agent"]]),
        ]
        for row in metrics["ranking"]["agents"]
    ]
    return sheet_text([*header, "within_noise_of", "doubted", "protocol", "partial"], rows)
