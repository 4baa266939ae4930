"""How figures are named and written, wherever they are shown."""

from collections.abc import Iterable, Mapping
from typing import Any

from negotiation.evaluation.comparison import Results
from negotiation.evaluation.corpus_metrics import CORPUS_METRICS
from negotiation.evaluation.intervals import NO_GAP
from negotiation.evaluation.metrics import all_metrics, metric_named

PARTIAL = "(n of N): the figure rests on only n of its N episodes."
DOUBTED = "(?): rests on a judge or on critics that failed their check, or had none."

_MOST_DECIMALS = 6
# Of the figures of training and of a corpus, which are no episode's metrics.
_LABELS = {"kl": "KL", **CORPUS_METRICS}


def label(metric: str) -> str:
    return _LABELS.get(metric, metric_named(metric).label)


def metrics_in(metrics: Results, *groups: str) -> list[str]:
    """The metrics that any agent has a value for, in those groups: by default goals, then quality, then costs."""
    found = [name for figures in metrics["agents"].values() for name, each in figures.items() if each["n"]]
    known = [metric_named(name) for name in dict.fromkeys([*all_metrics(), *found]) if name in found]
    # That of the ranking is first, where a narrow screen shows it.
    known.sort(key=lambda each: each.name != metrics["ranking"]["metric"])
    return [each.name for group in groups or ("goal", "quality", "cost") for each in known if each.group == group]


def main_metrics(metrics: Results) -> list[str]:
    return [name for name in metrics_in(metrics, "goal") if name in ("sr", "at", metrics["ranking"]["metric"])]


def meaning(name: str) -> str:
    metric = metric_named(name)
    said = metric.meaning or "the judge's rating of the agent's messages, from 1 to 5." * (metric.group == "quality")
    return f"{said[:1].upper()}{said[1:]} {metric.better.capitalize()} is better.".lstrip()


def has_p_values(metrics: Results) -> bool:
    return any("p" in found for each in metrics["differences"] for found in each["metrics"].values())


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def over_what(metrics: Results) -> str:
    counts = sorted({len(own) for own in metrics.get("seeds", {}).values()})
    return f" over cases and {' or '.join(map(str, counts))} seeds" if counts and counts != [1] else ""


def figure(metric: str, estimate: Mapping[str, Any] | None, signed: bool = False) -> str:
    """A mean with its interval and, if episodes are missing, its count: "0.42 [0.31, 0.55] (18 of 20)"."""
    return mean_and_interval(metric, estimate, signed) + part_mark(estimate)


def mean_and_interval(metric: str, estimate: Mapping[str, Any] | None, signed: bool = False) -> str:
    if not estimate or estimate["mean"] is None:
        return "-"
    decimals = metric_named(metric).decimals
    # Whether an interval holds 0 is read from its ends, so none of them may be rounded to it.
    ends = [abs(each) for each in (estimate["low"], estimate["high"]) if signed and each and abs(each) > NO_GAP]
    while decimals < _MOST_DECIMALS and not all(round(each, decimals) for each in ends):
        decimals += 1
    form = f"{'+' if signed else ''}z.{decimals}f"
    if estimate["low"] is None:
        return format(estimate["mean"], form) + " [no spread]" * ("alike" in estimate)
    return f"{estimate['mean']:{form}} [{estimate['low']:{form}}, {estimate['high']:{form}}]"


def part_mark(estimate: Mapping[str, Any] | None) -> str:
    return f" ({estimate['n']} of {estimate['of']})" if estimate and "of" in estimate else ""


def partial_in(figures: Mapping[str, Mapping[str, Any]]) -> str:
    """Names the figures that rest on part of their episodes, for a column of a CSV file."""
    return "; ".join(metric + part_mark(each) for metric, each in figures.items() if "of" in each)


def any_partial(metrics: Results) -> bool:
    return any(map(partial_in, metrics["agents"].values()))


def protocol_line(protocol: Mapping[str, Any]) -> str:
    if protocol["estimator"] == "exact":
        named, role = protocol["counterpart"], protocol["counterpart_role"]
        against = (
            f"the rule-based {role}, whose outcome is exact"
            if named == "rules"
            else named + f" as {role}" * (role != protocol["agent_role"])
        )
        against += ", by binding acts" * (protocol.get("acts") == "binding")
        against += f"; quality judged by {protocol['judge']}" if protocol["judge"] else ""
    else:
        against = (
            f"{protocol['counterpart']} as {protocol['counterpart_role']}, judged by {protocol['judge']} "
            f"({protocol['estimator']}, threshold {protocol['threshold']})"
        )
    return (
        f"Task {protocol['task']}, as {protocol['agent_role']} against {against}. "
        f"At most {protocol['max_turns']} turns; {protocol['split']} split of {protocol['scenarios']}; "
        f"protocol {protocol['name']}; test seed {protocol['seed']}."
    )


def roles_in(protocol: Mapping[str, Any], role: str | None) -> tuple[str, str]:
    """The agent's role and the counterpart's. Where the scenario decides the `role`, the protocol names both."""
    if role is None:
        return protocol["agent_role"], protocol["counterpart_role"]
    return role, next(each for each in protocol["agent_role"].split(" or ") if each != role)


def caveats_on(metrics: Results, shown: Iterable[str], agents: Iterable[str]) -> list[tuple[int, str]]:
    """The reasons to doubt these agents' figures, each with the number that it has wherever it is shown."""
    caveats = metrics["caveats"]
    every = dict.fromkeys(text for own in caveats.values() for texts in own.values() for text in texts)
    found = {text for name in agents for metric in shown for text in caveats.get(name, {}).get(metric, ())}
    return [(number, text) for number, text in enumerate(every, 1) if text in found]


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())
