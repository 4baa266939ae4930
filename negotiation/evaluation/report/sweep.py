"""A sweep's trials, best first: as a table, and as quality against cost."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from negotiation.evaluation.report.labels import label, part_mark, partial_in
from negotiation.tasks.corpora.sheets import sheet_text

Trials = Sequence[Mapping[str, Any]]


def mean_of(trial: Mapping[str, Any], metric: str) -> Any:
    return trial.get("figures", {}).get(metric, {}).get("mean")


def trials_csv(trials: Trials, metric: str) -> str:
    others = list(dict.fromkeys(name for trial in trials for name in trial.get("figures", {}) if name != metric))
    swept = list(trials[0]["values"])
    header = [
        "trial",
        *swept,
        metric,
        f"{metric}_low",
        f"{metric}_high",
        "episodes",
        *others,
        "training_calls",
        "folder",
        "error",
        "partial",
    ]
    rows = [
        [
            number,
            *(
                json.dumps(value) if isinstance(value := trial["values"][name], list | dict) else value
                for name in swept
            ),
            *(trial.get("figures", {}).get(metric, {}).get(part) for part in ("mean", "low", "high", "n")),
            *(mean_of(trial, name) for name in others),
            *(trial.get(name) for name in ("training_calls", "folder", "error")),
            partial_in(trial.get("figures", {})),
        ]
        for number, trial in enumerate(trials, 1)
    ]
    # Programs read this file more than spreadsheets do, and some keep a byte-order mark in the first column's name.
    return sheet_text(header, rows).removeprefix("\ufeff")


def trials_plot(trials: Trials, metric: str) -> str:
    """An SVG file. The points carry the numbers of the table."""
    from matplotlib.figure import Figure

    plot = Figure(figsize=(9, 3.8), layout="constrained")
    costs = {
        "Model calls to train": [trial["training_calls"] for trial in trials],
        "Model calls a turn, in use": [mean_of(trial, "calls_per_turn") or 0 for trial in trials],
    }
    panels = plot.subplots(1, 2, sharey=True)
    for axes, (name, spent) in zip(panels, costs.items(), strict=True):
        for number, (trial, cost) in enumerate(zip(trials, spent, strict=True), 1):
            value, colour = trial["figures"][metric], "#d55e00" if number == 1 else "#0072b2"
            if value["low"] is not None:
                axes.plot([cost, cost], [value["low"], value["high"]], color=colour, alpha=0.25)
            axes.plot(cost, value["mean"], "o", color=colour, zorder=3 + (number == 1))
            text = f"{number}{part_mark(value)}"
            axes.annotate(text, (cost, value["mean"]), xytext=(5, 3), textcoords="offset points", fontsize=8)
        axes.set_xlabel(name)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"{label(metric)} on validation, with 95% interval")
    svg = io.StringIO()
    plot.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
