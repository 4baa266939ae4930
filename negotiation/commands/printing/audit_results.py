"""An audit's results in the terminal."""

from collections.abc import Mapping
from typing import Any

from negotiation.commands.printing.results import print_table
from negotiation.evaluation.comparison import beyond_noise
from negotiation.evaluation.report.labels import figure, label

_LABELS = {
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
        rows = [[_LABELS[name], figure(name, each), str(each["n"])] for name, each in other["agreement"].items()]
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
            _LABELS[name].format(success=success),
            figure(name, each["judge"]),
            figure(name, each.get("floor")),
            _signed(each.get("difference")),
            str(each["judge"]["n"]),
        ]
        for name, each in scores["figures"].items()
    ]
    unreadable = scores["unreadable"]
    rows.append([label("unreadable"), figure("unreadable", unreadable), "-", "-", str(unreadable["n"])])
    print_table(["Mean [95% interval]", "Judge", "Floor", "Judge - floor", "n"], rows)
    print(f"Verdicts by estimator: {_counts(scores['estimators']) or 'none'}.")
    if missing := {stop: count for stop, count in scores["stops"].items() if stop != "judged"}:
        print(f"Note: dialogues with no verdict are left out of the judge's figures and the floor: {_counts(missing)}.")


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
                _signed(each["margin"]),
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


def _signed(difference: Mapping[str, Any] | None) -> str:
    return figure("difference", difference, signed=True) + " *" * beyond_noise(difference)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())
