"""Results as CSV, Markdown and LaTeX: the leaderboard, a sweep's trials, and an exported agent's README.

Each of the leaderboard's tables names its protocol, since tables of different ones do not mix.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from pathlib import PurePosixPath
from typing import Any

import yaml

from negotiation.evaluation.comparison import Results, gap_between
from negotiation.evaluation.metrics import further_metrics
from negotiation.evaluation.report import labels
from negotiation.evaluation.report.labels import figure, label, metrics_in, partial_in, protocol_line
from negotiation.tasks import Task
from negotiation.tasks.corpora.sheets import sheet_text

_PARTS = ("mean", "low", "high", "n")
_ADDRESS = re.compile(r"\w+://\S+")
Trials = Sequence[Mapping[str, Any]]
Rows = Sequence[Sequence[str]]
"""A table of text. Its first row is the header."""

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# In characters: the longest word that is never broken, and what a line holds in LaTeX's \footnotesize.
_LONGEST_WORD, _LINE = 14, 66
_MOST_COLUMNS = 9


def ranked_table(metrics: Results) -> list[list[str]]:
    """The ranking, a row an agent. A mark stands beside a figure that rests on a model which failed its check."""
    ranking, present = metrics["ranking"], metrics_in(metrics)
    # SR counts it a failure to leave a case that has no deal, and SE leaves such cases out of its count.
    by_surplus = ranking["metric"] == "se"
    beside = ["agreement", "pareto", "violations"] if by_surplus else ["sr", "at"]
    wanted = dict.fromkeys([ranking["metric"], *beside, "calls_per_turn", *further_metrics()])
    shown = [name for name in wanted if name in present]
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


def differences_table(metrics: Results) -> list[list[str]]:
    """Each pair in the metric of the ranking, the better agent first."""
    metric, table = metrics["ranking"]["metric"], []
    for agent, baseline in combinations((row["agent"] for row in metrics["ranking"]["agents"]), 2):
        if gap := gap_between(metrics, agent, baseline):
            p_values = [labels.p_value(gap.get(name)) for name in ("p", "p_holm")]
            table.append([agent, baseline, figure(metric, gap, signed=True), *p_values])
    return [["Agent", "Less", label(metric), "p", "Holm's p"], *table]


def matrix_table(metrics: Results) -> list[list[str]]:
    metric, order = metrics["ranking"]["metric"], [row["agent"] for row in metrics["ranking"]["agents"]]
    found = {name: [*map(metrics["matrix"][name].get, order), metrics["agents"][name][metric]] for name in order}
    rows = [[name, *(figure(metric, each) for each in own)] for name, own in found.items()]
    return [[f"{label(metric)} against", *order, "Rating"], *rows]


def caption(metrics: Results) -> str:
    marks = f" {labels.DOUBTED}" * any(metrics["caveats"].values()) + f" {labels.PARTIAL}" * labels.any_partial(metrics)
    corrected = ", after Holm's correction" * labels.has_p_values(metrics)
    method = f"Means with 95% intervals{labels.over_what(metrics)}; noise is by paired differences{corrected}."
    return f"{protocol_line(metrics['protocol'])} {method}{marks}"


def exports(metrics: Results) -> dict[str, str]:
    """The content of each file in leaderboard/, by name."""
    tables, files, text = {"table": ranked_table(metrics)}, {"table.csv": _csv(metrics)}, caption(metrics)
    if labels.has_p_values(metrics):
        tables["differences"], files["differences.csv"] = differences_table(metrics), _differences_csv(metrics)
    if "matrix" in metrics:
        tables["matrix"], files["matrix.csv"] = matrix_table(metrics), _matrix_csv(metrics)
    for name, table in tables.items():
        files |= {f"{name}.md": markdown(table, text), f"{name}.tex": latex(table, text)}
    return dict(sorted(files.items(), reverse=True))


def _differences_csv(metrics: Results) -> str:
    parts = (*_PARTS, "p", "p_holm")
    rows = (
        [each["agent"], each["baseline"], metric, *map(found.get, parts), protocol_line(metrics["protocol"])]
        for each in metrics["differences"]
        for metric, found in each["metrics"].items()
    )
    return sheet_text(["agent", "baseline", "metric", *parts, "protocol"], rows)


def _matrix_csv(metrics: Results) -> str:
    rows = (
        [agent, opponent, metrics["ranking"]["metric"], *map((found or {}).get, _PARTS)]
        for agent, own in metrics["matrix"].items()
        for opponent, found in own.items()
    )
    return sheet_text(["agent", "opponent", "metric", *_PARTS], rows)


def _csv(metrics: Results) -> str:
    columns = list(product(metrics_in(metrics), _PARTS))
    header = ["rank", "agent", "untuned", *(f"{metric}_{part}" for metric, part in columns)]
    rows = [
        [
            row["rank"],
            row["agent"],
            row["agent"] in metrics["untuned"],
            *(metrics["agents"][row["agent"]].get(metric, {}).get(part) for metric, part in columns),
            " ".join(row["within_noise_of"]),
            " ".join(metrics["caveats"].get(row["agent"], {})),
            protocol_line(metrics["protocol"]),
            partial_in(metrics["agents"][row["agent"]]),
        ]
        for row in metrics["ranking"]["agents"]
    ]
    return sheet_text([*header, "within_noise_of", "doubted", "protocol", "partial"], rows)


def figure_of(trial: Mapping[str, Any], metric: str) -> Mapping[str, Any]:
    """A trial's estimate, which is empty if the trial failed."""
    found: Mapping[str, Any] = trial.get("figures", {}).get(metric, {})
    return found


def trials_csv(trials: Trials, metric: str) -> str:
    others = list(dict.fromkeys(name for trial in trials for name in trial.get("figures", {}) if name != metric))
    swept, fate = list(trials[0]["values"]), ("training_calls", "folder", "error")
    header = ["trial", *swept, metric, f"{metric}_low", f"{metric}_high", "episodes", *others, *fate, "partial"]
    rows = [
        [
            number,
            *(json.dumps(each) if isinstance(each, list | dict) else each for each in map(trial["values"].get, swept)),
            *map(figure_of(trial, metric).get, _PARTS),
            *(figure_of(trial, name).get("mean") for name in others),
            *map(trial.get, fate),
            partial_in(trial.get("figures", {})),
        ]
        for number, trial in enumerate(trials, 1)
    ]
    # Programs read this file more than spreadsheets do, and some keep a byte-order mark in the first column's name.
    return sheet_text(header, rows).removeprefix("\ufeff")


def trials_plot(trials: Trials, metric: str) -> str:
    """Draws a sweep's quality against its costs, as an SVG file. The points carry the numbers of the table."""
    from matplotlib.figure import Figure

    plot = Figure(figsize=(9, 3.8), layout="constrained")
    costs = {
        "Model calls to train": [trial["training_calls"] for trial in trials],
        "Model calls a turn, in use": [figure_of(trial, "calls_per_turn").get("mean") or 0 for trial in trials],
    }
    panels = plot.subplots(1, 2, sharey=True)
    for axes, (name, spent) in zip(panels, costs.items(), strict=True):
        for number, (trial, cost) in enumerate(zip(trials, spent, strict=True), 1):
            value, colour = trial["figures"][metric], "#d55e00" if number == 1 else "#0072b2"
            if value["low"] is not None:
                axes.plot([cost, cost], [value["low"], value["high"]], color=colour, alpha=0.25)
            axes.plot(cost, value["mean"], "o", color=colour, zorder=3 + (number == 1))
            text = f"{number}{labels.part_mark(value)}"
            axes.annotate(text, (cost, value["mean"]), xytext=(5, 3), textcoords="offset points", fontsize=8)
        axes.set_xlabel(name)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"{label(metric)} on validation, with 95% interval")
    svg = io.StringIO()
    plot.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def model_card(name: str, task: Task, parts: Mapping[str, Any], needs: Sequence[str], metrics: Results | None) -> str:
    role = " or the ".join(task.spec.sides) if task.spec.agent_fact else task.agent
    sections = [
        f"# {name}",
        f"A dialogue agent for the task `{task.spec.name}`, in which it is the {role}. Its design:",
        f"```yaml\n{yaml.safe_dump(dict(parts), sort_keys=False, allow_unicode=True)}```",
        "## Use",
        "```sh\nnegotiate serve out=THIS_FOLDER data.test=YOUR_CASES.csv\n```",
        f"It needs the `negotiation` package, and {'; '.join(needs) or 'nothing else that is not in this folder'}.",
        "## Figures",
        *(_card_figures(name, metrics) if metrics else ["It has not been evaluated."]),
        "## Limits",
        "It has been measured only against the counterpart named above, and not with people. It may do far worse "
        "against another. It says that it is an AI, and is no substitute for crisis care.",
    ]
    return _ADDRESS.sub("(a server)", "\n\n".join(sections)) + "\n"


def _card_figures(name: str, metrics: Results) -> Iterator[str]:
    """The agent's figures, beside those of the script where the run has it."""
    shown = [each for each in dict.fromkeys([name, "script"]) if each in metrics["agents"]]
    protocol = dict(metrics["protocol"])
    for key in ("scenarios", "judge", "counterpart"):
        if key == "scenarios" or str(protocol[key]).startswith(("/", ".", "~")):
            protocol[key] = PurePosixPath(protocol[key]).name
    names = [each for each in metrics_in(metrics, "goal", "quality") if each in metrics["agents"][name]]
    rows = [["Mean [95% interval]", *shown], ["---"] * (1 + len(shown))]
    rows.append(["Episodes", *(str(metrics["counts"][each]["episodes"]) for each in shown)])
    rows += [[label(each), *(figure(each, metrics["agents"][agent].get(each)) for agent in shown)] for each in names]
    yield protocol_line(protocol)
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    meanings = " ".join(f"{label(each)}: {labels.meaning(each)}" for each in names)
    doubts = dict.fromkeys(text for texts in metrics["caveats"][name].values() for text in texts)
    yield from filter(None, [meanings, *doubts])


def markdown(table: Rows, caption: str) -> str:
    def plain(words: str) -> str:
        return re.sub(r"[\\`*_|<>&!]|\](?=\()", r"\\\g<0>", " ".join(words.split()))

    header, *rows = (f"| {' | '.join(map(plain, row))} |" for row in table)
    return "\n".join([header, "|---" * len(table[0]) + "|", *rows, "", plain(caption), ""])


def latex(table: Rows, caption: str) -> str:
    """A table with booktabs' rules, or plain ones in a document without that package. Cells wrap, to fit any page."""
    rules = [rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")]
    width = len(table[0])
    starts = [1] if width <= _MOST_COLUMNS else range(1, width, 6)
    step = width if width <= _MOST_COLUMNS else 6
    parts = [line for start in starts for line in _tabular([[row[0], *row[start : start + step]] for row in table])]
    return "\n".join(
        [r"\begin{table}", *rules, r"\centering", *parts, rf"\caption{{{_escaped(caption)}}}", r"\end{table}", ""]
    )


def _tabular(table: Rows) -> list[str]:
    longest = [
        min(_LONGEST_WORD, max(len(word) for cell in column for word in f"{cell} -".split())) + 2
        for column in zip(*table, strict=True)
    ]
    shares = [each / max(sum(longest), _LINE / 1.5) for each in longest]
    columns = "".join(rf"p{{\dimexpr{share - 0.001:.3f}\linewidth-2\tabcolsep\relax}}" for share in shares)
    header, *rows = (" & ".join(rf"\raggedright {_cell(cell)}" for cell in row) + r" \tabularnewline" for row in table)
    size = r"\footnotesize" if sum(longest) <= _LINE else r"\scriptsize"
    begin = [rf"{{{size}\setlength{{\tabcolsep}}{{2pt}}", rf"\begin{{tabular}}{{{columns}}}"]
    return [*begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\par}"]


def _cell(text: str) -> str:
    """A cell in LaTeX. An interval goes under its mean, and a long name may be broken anywhere."""
    words = [word if len(word) <= _LONGEST_WORD else "\0".join(re.findall(".{1,4}", word)) for word in text.split()]
    written = re.sub(r"(?<![\w-])-(?=\d)", "$-$", _escaped(" ".join(words)))
    return written.replace(" [", r"\newline{}[").replace("\0", r"\allowbreak{}")


def _escaped(words: str) -> str:
    return re.sub(r"[\\~^<>|&%$#_{}]", lambda sign: _LATEX.get(sign[0], f"\\{sign[0]}"), " ".join(words.split()))
