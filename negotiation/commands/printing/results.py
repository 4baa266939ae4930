"""The results of runs, sweeps and audits in the terminal."""

import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from negotiation.commands.tabling import CAVEAT
from negotiation.evaluation.comparison import Results, beyond_noise
from negotiation.evaluation.report import labels
from negotiation.evaluation.report.exports import Trials, figure_of, matrix_table, ranked_table
from negotiation.evaluation.report.labels import (
    PARTIAL,
    figure,
    label,
    part_mark,
)
from negotiation.runtime.progress import show

_MOST_AGENTS_SIDE_BY_SIDE = 5
_AUDIT_LABELS = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "false_success": "False {success}, of true failures",
    "missed_success": "Missed {success}, of true ones",
    "price": "Right price, of true deals",
    "price_given_deal": "Right price, of true deals that it saw",
    "price_among_options": "True price among its options",
    "same_outcome": "Same outcome",
    "same_price": "Same price, where both see a deal",
    "probability_gap": "Mean gap in probability",
}


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    # Markup is off, since names and intervals hold brackets. A log file has no right margin to fit.
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def print_results(metrics: Results) -> None:
    print(f"\n{labels.protocol_line(metrics['protocol'])}")
    side_by_side = len(metrics["agents"]) <= _MOST_AGENTS_SIDE_BY_SIDE
    tables = list(_side_by_side(metrics)) if side_by_side else [ranked_table(metrics)]
    for header, *rows in [*tables, matrix_table(metrics)] if "matrix" in metrics else tables:
        print_table(header, rows)
    if corpus := metrics["corpus"]:
        names = dict.fromkeys(name for scores in corpus.values() for name in scores)
        rows = [
            [label(name), *(f"{round(each[name], 3):g}" if name in each else "-" for each in corpus.values())]
            for name in names
        ]
        print_table(["Agreement with the corpus", *corpus], rows)
    doubted = [metric for own in metrics["caveats"].values() for metric in own]
    for number, doubt in labels.caveats_on(metrics, doubted, metrics["caveats"]):
        print(f"({number if side_by_side else '?'}) {doubt}")
    if labels.any_partial(metrics):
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


def _side_by_side(metrics: Results) -> Iterator[list[list[str]]]:
    """A table with a column for each agent, and one of their paired differences."""
    agents, paired = metrics["agents"], labels.main_metrics(metrics)

    def marks(metric: str, *names: str) -> str:
        return "".join(f" ({number})" for number, _ in labels.caveats_on(metrics, [metric], names))

    def gap(metric: str, pair: Mapping[str, Any]) -> str:
        return _signed(metric, pair["metrics"].get(metric)) + marks(metric, pair["agent"], pair["baseline"])

    header = ["Mean [95% interval]", *(name + " (untuned)" * (name in metrics["untuned"]) for name in agents)]
    rows = [
        [label(metric), *(figure(metric, agents[name].get(metric)) + marks(metric, name) for name in agents)]
        for metric in labels.metrics_in(metrics)
    ]
    yield [header, ["Episodes", *(str(metrics["counts"][name]["episodes"]) for name in agents)], *rows]
    if pairs := metrics["differences"]:
        rows = [[f"{each['agent']} - {each['baseline']}", *(gap(metric, each) for metric in paired)] for each in pairs]
        yield [["Paired difference (*: beyond noise)", *map(label, paired)], *rows]


def _signed(metric: str, difference: Mapping[str, Any] | None) -> str:
    return figure(metric, difference, signed=True) + " *" * beyond_noise(difference)


def print_trials(trials: Trials, metric: str) -> None:
    header = ["Trial", *trials[0]["values"], f"{label(metric)}, validation", "Calls to train", label("calls_per_turn")]
    rows = [
        [
            str(number),
            *(f"{value:.4g}" if isinstance(value, float) else str(value) for value in trial["values"].values()),
            figure(metric, figure_of(trial, metric)),
            f"{trial['training_calls']:,}" if "training_calls" in trial else "no pairs",
            _calls(figure_of(trial, "calls_per_turn")),
        ]
        for number, trial in enumerate(trials, 1)
    ]
    print_table(header, rows)
    if any(part_mark(figure_of(trial, name)) for trial in trials for name in (metric, "calls_per_turn")):
        print(PARTIAL)


def _calls(calls: Mapping[str, Any]) -> str:
    return "-" if calls.get("mean") is None else f"{calls['mean']:.1f}{part_mark(calls)}"


def print_audit(result: dict[str, Any]) -> None:
    if "checks" in result:
        _print_checks(result["checks"])
    if "outcomes" in result:
        _print_outcomes(result["outcomes"])
    if "ratings" in result:
        _print_ratings(result["ratings"])
    if "choices" in result:
        _print_choices(result["choices"])
    for part, setting in (("ratings_sheet", "audit.ratings"), ("ab_sheet", "audit.choices")):
        if part in result:
            _print_sheet(result[part], setting)
    if "written_to" in result:
        print(f"Results: {result['written_to']}")


def _print_checks(checks: Mapping[str, Any]) -> None:
    if not checks:
        print("The task has no known cases.")
        return
    rows = [
        [
            "Judge" if role == "judge" else "Critics",
            check["model"],
            check["estimator"],
            f"{check['right']} of {check['cases']}",
            "passed" if check["passed"] else "FAILED",
        ]
        for role, check in checks.items()
    ]
    print_table(["Known cases", "Model", "Estimator", "Right", "Result"], rows)


def _print_outcomes(outcomes: Mapping[str, Any]) -> None:
    print(
        f"\n{outcomes['judge']} on {outcomes['dialogues']} of the {outcomes['available']} dialogues in "
        f"{outcomes['corpus']} ({outcomes['listings']} listings, {outcomes['successes']} successes). "
        f"Truth: {outcomes['truth']}. "
        f"Protocol {outcomes['protocol']}; threshold {outcomes['threshold']}; seed {outcomes['seed']}."
    )
    _print_scores(outcomes)
    if other := outcomes.get("other_estimator"):
        print("\nThe same dialogues, by the other estimator:")
        _print_scores(other)
        rows = [[_AUDIT_LABELS[name], figure(name, each), str(each["n"])] for name, each in other["agreement"].items()]
        print_table(["The two estimators", "Mean [95% interval]", "n"], rows)
    by_price = "; for prices, the last number said near the list price" * ("price" in outcomes["figures"])
    print(f"Floor: always the commoner outcome{by_price}. *: the interval excludes 0.")
    if outcomes["without_messages"]:
        print(f"Note: {outcomes['without_messages']} of these dialogues have no message, and count all the same.")
    if outcomes["without_outcome"]:
        print(f"Note: {outcomes['without_outcome']} dialogues of the file have no true outcome, and are left out.")


def _print_scores(scores: Mapping[str, Any]) -> None:
    success = "deals" if "price" in scores["figures"] else "successes"
    rows = [
        [
            _AUDIT_LABELS[name].format(success=success),
            figure(name, each["judge"]),
            figure(name, each.get("floor")),
            _signed("difference", each.get("difference")),
            str(each["judge"]["n"]),
        ]
        for name, each in scores["figures"].items()
    ]
    unreadable = scores["unreadable"]
    rows.append([label("unreadable"), figure("unreadable", unreadable), "-", "-", str(unreadable["n"])])
    print_table(["Mean [95% interval]", "Judge", "Floor", "Judge - floor", "n"], rows)
    print(f"Verdicts by estimator: {labels.tally(scores['estimators']) or 'none'}.")
    if missing := {stop: count for stop, count in scores["stops"].items() if stop != "judged"}:
        causes = labels.tally(missing)
        print(f"Note: dialogues with no verdict are left out of the judge's figures and the floor: {causes}.")


def _print_ratings(ratings: Mapping[str, Any]) -> None:
    print(f"\nPeople's ratings against {ratings['judge']}: {ratings['rows']} rows on {ratings['dialogues']} dialogues.")
    rows = [
        [
            label(aspect),
            figure(aspect, each["spearman"]),
            str(each["spearman"]["n"]),
            figure(aspect, each["people"]),
            figure(aspect, each["judge"]),
            str(each["blank"]),
        ]
        for aspect, each in ratings["aspects"].items()
    ]
    print_table(["Aspect", "Spearman [95% interval]", "n", "People's mean", "Judge's mean", "Blank"], rows)
    for aspect, each in ratings["aspects"].items():
        if each["spearman"]["n"] and each["spearman"]["mean"] is None:
            print(f"Note: {aspect} has no correlation, since the people's or the judge's ratings never vary.")
        if each["unrated_by_judge"]:
            print(f"Note: {each['unrated_by_judge']} dialogues are left out of {aspect}: the judge has no rating.")
    _print_absent(ratings)


def _print_choices(choices: Mapping[str, Any]) -> None:
    for comparison in choices["comparisons"]:
        print(f"\n{comparison['agent']} against {comparison['baseline']}: {comparison['rows']} rows.")
        rows = [
            [
                label(aspect),
                *(figure(share, each[share]) for share in ("win", "tie", "loss")),
                _signed("difference", each["margin"]),
                str(each["win"]["n"]),
                str(each["blank"]),
            ]
            for aspect, each in comparison["aspects"].items()
        ]
        print_table(["Share [95% interval]", "Win", "Tie", "Loss", "Win - loss", "n", "Blank"], rows)
    print("*: the interval excludes 0.")
    _print_absent(choices)


def _print_absent(scored: Mapping[str, Any]) -> None:
    if absent := scored["without_column"]:
        print(f"Note: a file has no column for {', '.join(absent)}, which counts as blank.")


def _print_sheet(sheet: Mapping[str, Any], setting: str) -> None:
    print(f"Sheet: {sheet['sheet']} ({sheet['rows']} rows{'' if sheet['new'] else '; already there, and left alone'})")
    print(f"Give it to the raters with {sheet['guide']}, and keep {sheet['key']} from them.")
    print(f"When it is filled in, run this again with {setting}=FILE.")
