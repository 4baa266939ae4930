"""What is said of the figures: who did best, whether training helped, what each agent is, and what to doubt."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from negotiation.agents.catalogue import built_in_designs, parts_of
from negotiation.agents.judges.checks import CheckResult
from negotiation.config import Settings
from negotiation.config.design import DesignSettings
from negotiation.core.episode import OUTCOMES, is_agents_failure
from negotiation.evaluation.comparison import Episodes, Results, beyond_noise, gap_between, grouped
from negotiation.evaluation.metrics import metric_named
from negotiation.evaluation.report.labels import label, mean_and_interval, tally
from negotiation.evaluation.stage.agent import AgentResult, Borrowed
from negotiation.evaluation.stage.further import judges_in
from negotiation.evaluation.stage.stored import EvaluationResult
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Result, untold_warning, validation_note
from negotiation.stages.endpoints import failure_of

_PLANS = {
    "none": "A prompted model",
    "prompt": "A model that picks a strategy",
    "analysis": "A model that analyses the dialogue first",
    "experts": "A model with an adviser",
    "coach": "A model that is coached between dialogues",
    "search": "A tree search at every turn",
    "script": "A rule whose three numbers were tuned on training cases",
    "generalist": "A planner that was trained once, on drawn games, and not on this task",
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
_FEW_EPISODES = 100
_NEVER_CHECKED = {
    "judge": "The judge was never checked, since the task has no known cases.",
    "critic": "The critics were never checked, since the task has no known cases.",
}


@dataclass(frozen=True)
class PlayedAgent:
    """An agent, and the run in which it played."""

    folder: RunFolder
    agent: str

    @property
    def result(self) -> AgentResult:
        return AgentResult.of(self.folder, f"eval/{self.agent}")

    @property
    def critics(self) -> int:
        return int(self.folder.stages[f"eval/{self.agent}"]["fingerprint"].get("reflexion.critics", 0))

    @property
    def parts(self) -> DesignSettings:
        designs = self.result.design.get("designs") or self.folder.manifest["settings"].get("designs", {})
        return (
            parts_of(self.agent, Settings(designs=designs))
            if self.agent in designs or ":" in self.agent
            else built_in_designs().get(self.agent, DesignSettings())
        )


def _about(parts: DesignSettings, critics: int, untuned: bool) -> str:
    if parts.server:
        return "An agent behind an address."
    own = parts.factory or (":" in parts.decider and parts.decider)
    fixed = parts.plan.startswith("fixed-") and f"A rule that gives up {parts.plan.removeprefix('fixed-')}% a turn"
    said = [f"{f'Your own code, {own}' if own else fixed or _PLANS.get(parts.plan, parts.plan)}."]
    if parts.writer == "warmed" and parts.plan == "prompt":
        said.append("It is the model before DPO.")
    said += ["The run has no policy, so it is untrained."] if untuned else filter(None, [_WRITERS.get(parts.writer)])
    return " ".join([*said, *[f"Critics ({critics}) vote on its drafts."] * bool(critics)])


def finding(metrics: Results) -> str:
    """Says in one sentence who did best, and whether that could be chance."""
    metric, ranked = metrics["ranking"]["metric"], [row["agent"] for row in metrics["ranking"]["agents"]]
    if not ranked:
        return "No episode has an outcome, so no agent can be ranked."
    best = f"{label(metric)} {mean_and_interval(metric, metrics['agents'][ranked[0]][metric])}"
    if len(ranked) < 2 or (gap := gap_between(metrics, ranked[0], ranked[1])) is None:
        return f"{ranked[0]} got {best}, and has no other agent to be compared with."
    sure = "is beyond noise" if beyond_noise(gap) else "could be chance"
    lead = mean_and_interval(metric, gap, signed=True)
    return f"{ranked[0]} did best, with {best}: {lead} on {ranked[1]}, which {sure}."


def _on_training(metrics: Results, designs: Mapping[str, DesignSettings], untuned: Collection[str]) -> Iterator[str]:
    """For each trained agent, how it did against itself before that training."""
    metric = metrics["ranking"]["metric"]
    for name, parts in designs.items():
        for part, starts in _UNTRAINED.items():
            if (start := starts.get(getattr(parts, part))) is None or name in untuned:
                continue
            before = parts.model_copy(update={part: start})
            control = next((each for each, own in designs.items() if own == before), None)
            if control and (gap := gap_between(metrics, name, control)):
                helped = "helped" if metric_named(metric).merit(gap["mean"]) > 0 else "did harm"
                verdict = f"Training {helped}" if beyond_noise(gap) else "Training made no clear difference"
                gain = mean_and_interval(metric, gap, signed=True)
                yield f"{verdict}: {name} is {gain} in {label(metric)} on {control}, its start."


def described(metrics: Results, played: Mapping[str, Sequence[PlayedAgent]]) -> dict[str, Any]:
    """The parts of metrics.json that are in words: the finding, the agents, their training, and the caveats."""
    untuned = [name for name, own in played.items() if any(each.result.untuned for each in own)]
    designs, caveats = {name: own[0].parts for name, own in played.items()}, {}
    for name, own in played.items():
        doubts = grouped(doubt for each in own for doubt in _caveats(each, metrics["agents"][name]))
        caveats[name] = {metric: list(dict.fromkeys(texts)) for metric, texts in doubts.items()}
    return {
        "finding": finding(metrics),
        "about": {name: _about(designs[name], own[0].critics, name in untuned) for name, own in played.items()},
        "training": list(_on_training(metrics, designs, untuned)),
        "untuned": untuned,
        "caveats": caveats,
    }


def _caveats(played: PlayedAgent, metrics: Collection[str]) -> list[tuple[str, str]]:
    """Each metric that rests on a judge or critics that failed their check or had none, with the reason to doubt it."""
    folder, agent, judges = played.folder, played.result, judges_in(played.folder)
    evaluation = EvaluationResult.of(folder, "eval")
    others = {stage: [name for name in metrics if name.endswith(f" by {judge}")] for stage, judge in judges.items()}
    first = [name for name in metrics if not any(name in names for names in others.values())]
    goals, rated = ([name for name in first if metric_named(name).group == group] for group in ("goal", "quality"))
    judged = rated if evaluation.protocol.estimator == "exact" else goals + rated
    doubts: list[tuple[str, CheckResult | None, list[str], str]] = [("judge", evaluation.judge_check, judged, "")]
    doubts += [("critic", agent.critic_check, ["ref", *goals, *rated], "")] * bool(played.critics)
    doubts += [
        ("judge", Result.of(folder, stage).judge_check, names, f"{judges[stage]}: ") for stage, names in others.items()
    ]
    for stage in (behind := list(agent.after)):
        if stage in folder.stages:
            result = Result.of(folder, stage)
            behind += [earlier for earlier in result.after if earlier not in behind]
            checked = "failed its" if result.judge_check else "had no"
            context = f"The {result.teaches} learned from a judge that {checked} check. "
            was_judged = result.teaches and "judge_check" in folder.stages[stage]
            doubts += [("judge", result.judge_check, goals + rated, context)] if was_judged else []
    failed = [
        (context + (failure_of(role, check) if check else _NEVER_CHECKED[role]), names)
        for role, check, names, context in doubts
        if not (check and check["passed"])
    ]
    return [(metric, text) for metric in metrics for text, names in failed if metric in names]


def notes_on(counts: Mapping[str, Any]) -> Iterator[str]:
    """What the counts of each agent's episodes show."""
    for name, count in counts.items():
        if failures := {stop: number for stop, number in count["stops"].items() if is_agents_failure(stop)}:
            yield (
                f"{name}: the agent itself failed in {count['agent_failures']} of {count['episodes']} episodes, "
                f"which count as failures ({tally(failures)})."
            )
        if count["missing"]:
            reasons = sorted(stop for stop in count["stops"] if stop not in OUTCOMES and not is_agents_failure(stop))
            yield f"{name}: {count['missing']} episodes have no outcome and are left out ({', '.join(reasons)})."
        if count["unreadable"]:
            yield f"{name}: {count['unreadable']} of {count['answers']} verdicts, ratings and votes were unreadable."
        if count["unknown_strategy"]:
            yield f"{name}: {count['unknown_strategy']} of {count['turns']} messages had no valid strategy."
        if count["replaced"]:
            yield f"{name}: {count['replaced']} of {count['turns']} acts were illegal or unreadable, and replaced."
        if dropped := {why: number for why, number in count["wordings"].items() if why not in ("kept", "empty")}:
            causes = tally(dropped).replace("_", " ")
            yield f"{name}: {sum(dropped.values())} of {count['turns']} wordings were dropped ({causes})."
        if count["blocked"]:
            yield f"{name}: the limit guard stopped {count['blocked']} drafts and withheld {count['withheld']} turns."
    used = [each for count in counts.values() for each in count["usage"].values()]
    if cached := sum(each.get("cached", 0) for each in used):
        calls = sum(each["calls"] for each in used)
        yield f"The reply cache answered {cached:,} of {calls:,} calls. They count as calls all the same."


def notes_on_weights(folder: RunFolder) -> list[str]:
    return list(borrowed.notes(folder)) if (borrowed := Borrowed.of(folder)) else []


def notes_on_run(folder: RunFolder, episodes: Episodes, metrics: Results) -> list[str]:
    notes, planned = notes_on_weights(folder), EvaluationResult.of(folder, "eval").episodes
    if planned < _FEW_EPISODES and any("no clear difference" in each for each in metrics["training"]):
        notes.append(f"With {planned} episodes an agent, a small gain from training cannot show. That takes some 200.")
    agents = {name: PlayedAgent(folder, name).result for name in episodes}
    for name, agent in agents.items():
        if agent.untuned:
            notes.append(f"{name} is untuned: the run has no policy, so the actor spoke for it.")
        if len(episodes[name]) < planned:
            notes.append(f"{name} has played only {len(episodes[name])} of {planned} episodes.")
        if left_out := agent.corpus.get("missing"):
            notes.append(
                f"{name}: its agreement with the corpus leaves out the {left_out} turns at which it failed. "
                "Repeat the run's `negotiate eval` to count them, which calls no model."
            )
        if not agent.script_is_tuned:
            notes.append(f"{name} is untuned: every scenario is held out, so none is left to tune it on.")
    notes += notes_on(metrics["counts"])
    for name, agent in agents.items():
        notes += [f"{name} raised, in episode {index}: {error}" for error, index in agent.errors.items()]
    results = {stage: Result.of(folder, stage) for stage in folder.stages}
    for stage, result in results.items():
        if (validation := result.summary.get("validation")) and not validation["step"]:
            notes.append(validation_note(folder.stages[stage]["outputs"][0], validation))
        notes += [f"Set aside in {stage}: {item}. {reason}" for item, reason in result.set_aside.items()]
    notes += dict.fromkeys(untold_warning(section) for result in results.values() for section in result.untold)
    tested = {episode.listing for rows in episodes.values() for episode in rows}
    if seen := tested & {row["listing"] for row in folder.shards("searches").rows(["listing"])}:
        notes.append(f"{len(seen)} of the {len(tested)} listings played were also mined, so they are not held out.")
    return notes
