"""The ranking as tables to paste elsewhere. Each names its protocol, since tables of different ones do not mix."""

import re
from collections.abc import Mapping
from typing import Any

from negotiation.corpora.sheets import sheet_text
from negotiation.report.labels import PARTIAL, any_partial, figure, label, metrics_in, partial_in, protocol_line

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def ranked_table(metrics: Mapping[str, Any]) -> list[list[str]]:
    """A header, then a row an agent. A mark stands beside a figure that rests on a model which failed its check."""
    ranking, present = metrics["ranking"], metrics_in(metrics)
    # SR counts it a failure to leave a case that has no deal, and SE leaves such cases out of its count.
    by_surplus = ranking["metric"] == "se"
    beside = ["agreement", "pareto", "violations"] if by_surplus else ["sr", "at"]
    shown = [name for name in dict.fromkeys([ranking["metric"], *beside, "calls_per_turn"]) if name in present]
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


def caption(metrics: Mapping[str, Any]) -> str:
    doubted = " (?): rests on a judge or on critics that failed their check." * any(metrics["caveats"].values())
    marks = doubted + f" {PARTIAL}" * any_partial(metrics)
    return f"{protocol_line(metrics['protocol'])} Means with 95% intervals; noise is by paired differences.{marks}"


def exports(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The content of each file, by name."""
    table, text = ranked_table(metrics), caption(metrics)
    return {"table.csv": _csv(metrics), "table.md": _markdown(table, text), "table.tex": _latex(table, text)}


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


def _markdown(table: list[list[str]], text: str) -> str:
    def plain(words: str) -> str:
        return re.sub(r"[\\`*_|<>&!]|\](?=\()", r"\\\g<0>", " ".join(words.split()))

    header, *rows = (f"| {' | '.join(map(plain, row))} |" for row in table)
    return "\n".join([header, "|---" * len(table[0]) + "|", *rows, "", plain(text), ""])


def _latex(table: list[list[str]], text: str) -> str:
    def plain(words: str) -> str:
        return re.sub(r"[\\~^<>|&%$#_{}]", lambda sign: _LATEX.get(sign[0], f"\\{sign[0]}"), " ".join(words.split()))

    header, *rows = (" & ".join(map(plain, row)) + r" \\" for row in table)
    columns = "rl" + "r" * (len(table[0]) - 3) + "l"
    body = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join([r"\begin{table}", r"\centering", *body, rf"\caption{{{plain(text)}}}", r"\end{table}", ""])
