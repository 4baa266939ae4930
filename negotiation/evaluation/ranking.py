"""Agents in order, with the gaps that could be chance."""

from collections.abc import Mapping
from typing import Any

from negotiation.evaluation.intervals import FEWEST_TO_AGREE, NO_GAP
from negotiation.evaluation.metrics import all_metrics, metric_named


def headline(agents: Mapping[str, Mapping[str, Any]]) -> str:
    """The metric that says most about the task."""
    headlines = (name for name, metric in all_metrics().items() if metric.headline)
    return next((name for name in headlines if any(name in figures for figures in agents.values())), "sr")


def beyond_noise(difference: Mapping[str, Any] | None) -> bool:
    """Its interval excludes 0 or, where it has no spread and so no interval, the sign test says so. Where it has
    a corrected p-value, that decides."""
    if not difference:
        return False
    if "p_holm" in difference:
        return bool(difference["p_holm"] < 0.05)
    if "alike" in difference:
        return bool(difference["alike"] >= FEWEST_TO_AGREE and abs(difference["mean"]) > NO_GAP)
    return difference["low"] is not None and (difference["low"] > NO_GAP or difference["high"] < -NO_GAP)


def ranking(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Equal means share a rank. An agent with no outcome at all has none."""
    metric = headline(figures["agents"])
    merit = metric_named(metric).merit
    means = {
        name: merit(own[metric]["mean"]) for name, own in figures["agents"].items() if own.get(metric, {}).get("n")
    }
    order = sorted(means, key=lambda name: -means[name])
    apart = [
        {each["agent"], each["baseline"]}
        for each in figures["differences"]
        if beyond_noise(each["metrics"].get(metric))
    ]
    rows = [
        {
            "agent": name,
            "rank": 1 + sum(mean > means[name] + NO_GAP for mean in means.values()),
            "within_noise_of": [other for other in order if other != name and {name, other} not in apart],
        }
        for name in order
    ]
    return {"metric": metric, "agents": rows}
