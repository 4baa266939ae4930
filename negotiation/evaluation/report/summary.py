"""What a reader is told first: who did best, whether training helped, and what each agent is."""

from collections.abc import Iterator, Mapping
from typing import Any

from negotiation.config.design import DesignSettings
from negotiation.evaluation.comparison import beyond_noise
from negotiation.evaluation.metrics import metric_named
from negotiation.evaluation.report.labels import label, mean_and_interval

_PLANS = {
    "none": "A prompted model",
    "prompt": "A model that picks a strategy",
    "analysis": "A model that analyses the dialogue first",
    "experts": "A model with an adviser",
    "coach": "A model that is coached between dialogues",
    "search": "A tree search at every turn",
    "script": "A rule whose three numbers were tuned on training cases",
    "random": "Random moves from the menu",
    "prodsp": "A planner that was trained by PPO",
    "prodsp-no-ppo": "The planner before PPO",
    "ppdpp": "An encoder that was trained by REINFORCE",
    "always-ask": "It asks for the gift at every turn",
    "blenderbot-joint": "An encoder-decoder that was tuned to write a strategy and a reply",
    "multiesc": "A tuned encoder-decoder that looks ahead to the seeker's feedback",
    "misc": "A tuned encoder-decoder with commonsense and a mixture of strategies",
    "glhg": "A tuned encoder-decoder with a graph of cause, intention and history",
    "fehed": "A tuned encoder-decoder with transducers over the strategies",
    "dialograph": "A tuned encoder-decoder with a graph of the strategies",
    "trip": "An encoder with an adviser, trained by REINFORCE",
}
_WRITERS = {
    "tuned": "It was trained by DPO.",
    "joint": "It was tuned on dialogues.",
    "dialogpt": "It reads no instructions.",
}
# Each trained part, with what stands in its place before that training.
_UNTRAINED = {"writer": {"tuned": "warmed"}, "plan": {"prodsp": "prodsp-no-ppo"}}


def about(parts: DesignSettings, critics: int, untuned: bool) -> str:
    if parts.server:
        return "An agent behind an address."
    own = parts.factory or (":" in parts.decider and parts.decider)
    fixed = parts.plan.startswith("fixed-") and f"A rule that gives up {parts.plan.removeprefix('fixed-')}% a turn"
    said = [f"{f'Your own code, {own}' if own else fixed or _PLANS.get(parts.plan, parts.plan)}."]
    if parts.writer == "warmed" and parts.plan == "prompt":
        said.append("It is the model before DPO.")
    said += ["The run has no policy, so it is untrained."] if untuned else filter(None, [_WRITERS.get(parts.writer)])
    return " ".join([*said, *[f"Critics ({critics}) vote on its drafts."] * bool(critics)])


def gap_between(metrics: Mapping[str, Any], agent: str, baseline: str) -> dict[str, Any] | None:
    """The agent's less the baseline's, in the metric of the ranking."""
    for each in metrics["differences"]:
        found = each["metrics"].get(metrics["ranking"]["metric"])
        if found and found["mean"] is not None and {each["agent"], each["baseline"]} == {agent, baseline}:
            return dict(found) if each["agent"] == agent else negated(found)
    return None


def negated(found: Mapping[str, Any]) -> dict[str, Any]:
    turned = {"mean": found["mean"], "low": found["high"], "high": found["low"]}
    return {**found, **{name: each and -each for name, each in turned.items()}}


def finding(metrics: Mapping[str, Any]) -> str:
    """One sentence."""
    metric, ranked = metrics["ranking"]["metric"], [row["agent"] for row in metrics["ranking"]["agents"]]
    if not ranked:
        return "No episode has an outcome, so no agent can be ranked."
    best = f"{label(metric)} {mean_and_interval(metric, metrics['agents'][ranked[0]][metric])}"
    if len(ranked) < 2 or (gap := gap_between(metrics, ranked[0], ranked[1])) is None:
        return f"{ranked[0]} got {best}, and has no other agent to be compared with."
    sure = "is beyond noise" if beyond_noise(gap) else "could be chance"
    lead = mean_and_interval(metric, gap, signed=True)
    return f"{ranked[0]} did best, with {best}: {lead} on {ranked[1]}, which {sure}."


def on_training(metrics: Mapping[str, Any], designs: Mapping[str, DesignSettings]) -> Iterator[str]:
    """For each trained agent, how it did against itself before that training."""
    metric = metrics["ranking"]["metric"]
    for name, parts in designs.items():
        for part, starts in _UNTRAINED.items():
            if (start := starts.get(getattr(parts, part))) is None or name in metrics["untuned"]:
                continue
            control = next(
                (each for each, own in designs.items() if own == parts.model_copy(update={part: start})), None
            )
            if control and (gap := gap_between(metrics, name, control)):
                helped = "helped" if metric_named(metric).merit(gap["mean"]) > 0 else "did harm"
                verdict = f"Training {helped}" if beyond_noise(gap) else "Training made no clear difference"
                gain = mean_and_interval(metric, gap, signed=True)
                yield f"{verdict}: {name} is {gain} in {label(metric)} on {control}, its start."
