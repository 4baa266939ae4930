"""Results in the terminal."""

import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from negotiation.commands.tabling import CAVEAT
from negotiation.evaluation.comparison import beyond_noise
from negotiation.evaluation.report.labels import (
    PARTIAL,
    any_partial,
    doubts_in,
    figure,
    label,
    main_metrics,
    metrics_in,
    part_mark,
    protocol_line,
)
from negotiation.evaluation.report.leaderboard import matrix_table, ranked_table
from negotiation.evaluation.report.sweep import Trials, mean_of
from negotiation.runtime.progress import show

_MOST_AGENTS_SIDE_BY_SIDE = 5


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    # Markup is off, since names and intervals hold brackets. A log file has no right margin to fit.
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def print_results(metrics: Mapping[str, Any]) -> None:
    doubts = doubts_in(metrics["caveats"])
    print(f"\n{protocol_line(metrics['protocol'])}")
    side_by_side = len(metrics["agents"]) <= _MOST_AGENTS_SIDE_BY_SIDE
    if side_by_side:
        _print_side_by_side(metrics, doubts)
    else:
        header, *rows = ranked_table(metrics)
        print_table(header, rows)
    if "matrix" in metrics:
        header, *rows = matrix_table(metrics)
        print_table(header, rows)
    if corpus := metrics["corpus"]:
        names = dict.fromkeys(name for scores in corpus.values() for name in scores)
        rows = [
            [label(name), *(f"{round(each[name], 3):g}" if name in each else "-" for each in corpus.values())]
            for name in names
        ]
        print_table(["Agreement with the corpus", *corpus], rows)
    for number, doubt in enumerate(doubts, 1):
        print(f"({number if side_by_side else '?'}) {doubt}")
    if any_partial(metrics):
        print(PARTIAL)
    for note in metrics["notes"]:
        print(f"Note: {note}")
    print("\n".join([metrics["finding"], *metrics["training"]]))


def print_beside(table: Sequence[Sequence[str]], files: str) -> None:
    print_table(table[0], table[1:])
    print(f"{CAVEAT}\nAlso in {files}.tex, .md and .csv")


def print_dialogues(by_agent: Mapping[str, Sequence[str]], out: str) -> None:
    # `make` runs it from an environment that is not on the user's path.
    program = "negotiate" if shutil.which("negotiate") else sys.argv[0]
    for agent, lines in by_agent.items():
        show("\n".join(["", *lines]))
        command = shlex.join(
            [program, "chat", f"out={out}", f"agents={agent}", "wording=model", "serve.scenario=sample"]
        )
        print(f"\nTo take the other side yourself: {command}")


def _print_side_by_side(metrics: Mapping[str, Any], doubts: list[str]) -> None:
    agents, shown = metrics["agents"], metrics_in(metrics)

    def marks(metric: str, *names: str) -> str:
        found = {doubts.index(text) + 1 for name in names for text in metrics["caveats"][name].get(metric, [])}
        return "".join(f" ({number})" for number in sorted(found))

    header = ["Mean [95% interval]", *(name + " (untuned)" * (name in metrics["untuned"]) for name in agents)]
    rows = [["Episodes", *(str(metrics["counts"][name]["episodes"]) for name in agents)]]
    rows += [
        [label(metric), *(figure(metric, agents[name].get(metric)) + marks(metric, name) for name in agents)]
        for metric in shown
    ]
    print_table(header, rows)
    if metrics["differences"]:
        paired = main_metrics(metrics)
        rows = [
            [f"{each['agent']} - {each['baseline']}"]
            + [
                figure(metric, each["metrics"].get(metric), signed=True)
                + " *" * beyond_noise(each["metrics"].get(metric))
                + marks(metric, each["agent"], each["baseline"])
                for metric in paired
            ]
            for each in metrics["differences"]
        ]
        print_table(["Paired difference (*: beyond noise)", *map(label, paired)], rows)


def print_trials(trials: Trials, metric: str) -> None:
    header = ["Trial", *trials[0]["values"], f"{label(metric)}, validation", "Calls to train", label("calls_per_turn")]
    rows = [
        [
            str(number),
            *(f"{value:.4g}" if isinstance(value, float) else str(value) for value in trial["values"].values()),
            figure(metric, trial.get("figures", {}).get(metric)),
            f"{trial['training_calls']:,}" if "training_calls" in trial else "no pairs",
            _calls(trial),
        ]
        for number, trial in enumerate(trials, 1)
    ]
    print_table(header, rows)
    if any(part_mark(trial.get("figures", {}).get(name)) for trial in trials for name in (metric, "calls_per_turn")):
        print(PARTIAL)


def _calls(trial: Mapping[str, Any]) -> str:
    calls = mean_of(trial, "calls_per_turn")
    return "-" if calls is None else f"{calls:.1f}{part_mark(trial['figures']['calls_per_turn'])}"
