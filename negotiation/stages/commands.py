"""The stages as the command line and Python programs call them. Each resumes what an earlier call left undone."""

from pathlib import Path
from typing import Any

from negotiation.config import Settings
from negotiation.errors import UserError
from negotiation.report.page import render_report
from negotiation.runtime.folder import RunFolder
from negotiation.runtime.weights import require_weights
from negotiation.stages.context import Run
from negotiation.stages.dpo import dpo_fingerprint, pairs_for, train_policy
from negotiation.stages.evaluation import evaluation_roles, play_episodes, protocol_fingerprint
from negotiation.stages.mining import mine_pairs, mining_roles, plan_roots
from negotiation.stages.models import model_of, names_a_policy, probe_servers
from negotiation.stages.prodsp.ppo import improve_planner, rollout_roles, rollout_starts
from negotiation.stages.prodsp.supervised import planner_examples, tune_planner
from negotiation.stages.results import metrics_of, read_episodes
from negotiation.stages.warmup import warm_up


def run(settings: Settings) -> dict[str, Any]:
    """Train what the agents need, evaluate them and report. Returns what metrics.json holds."""
    with Run(settings).working() as job:
        _check_before_training(job)
        _train(job, mining=not settings.data.pairs)
        play_episodes(job)
        return _publish(job.folder)


def mine(settings: Settings) -> Path:
    """Mine preference pairs, after any warm-up. Returns their folder."""
    with Run(settings).working() as job:
        plan_roots(job)
        warm_up(job)
        mine_pairs(job)
        return job.folder.path / "pairs"


def train(settings: Settings) -> Path:
    """DPO on the pairs or, for ProDSP's agents, the planner's tuning and PPO. Returns the folder of the result."""
    with Run(settings).working() as job:
        _train(job, mining=False)
        return job.folder.path / ("policy" if job.needs_policy else min(job.planners))


def _train(job: Run, mining: bool) -> None:
    # The data are read first, so that a mistake in them is reported before any training.
    pairs = pairs_for(job) if job.needs_policy and not mining else None
    if job.planners:
        planner_examples(job)
    if "planner" in job.planners:
        rollout_starts(job)
    warm_up(job)
    if job.needs_policy:
        if mining:
            mine_pairs(job)
        train_policy(job, pairs or pairs_for(job))
    if job.planners:
        tune_planner(job)
    if "planner" in job.planners:
        improve_planner(job)


def evaluate(settings: Settings) -> dict[str, Any]:
    """Play the agents and report. Returns what metrics.json holds."""
    with Run(settings).working() as job:
        job.folder.require_match("eval", protocol_fingerprint(job), ["episodes"])
        if job.settings.warmup.source != "none" and not job.folder.has("warmup") and _needs_reference(job):
            warm_up(job)
        play_episodes(job)
        return _publish(job.folder)


def write_report(settings: Settings) -> dict[str, Any]:
    """Write metrics.json and report.html again from what the folder holds. Returns what metrics.json holds."""
    folder = RunFolder(settings.out)
    if not folder.has("run.json"):
        raise UserError(f"{folder.name} is not a run folder. Set `out`.")
    with folder.locked():
        return _publish(folder)


def _needs_reference(job: Run) -> bool:
    writers = {design.writer for design in job.designs.values()}
    return "reference" in writers or ("policy" in writers and not names_a_policy(job))


def _check_before_training(job: Run) -> None:
    """Whatever would stop a later stage should stop the run now, before hours are spent."""
    folder, settings = job.folder, job.settings
    folder.require_match("eval", protocol_fingerprint(job), ["episodes"])
    roles, trained = [], []
    if job.needs_policy:
        if names_a_policy(job):
            raise UserError(
                "`run` evaluates the policy that it trains, and models.policy.name names another. Leave it out, or "
                "use `mine` and `train`, load the policy on your server, and then `eval`."
            )
        folder.require_match("train", dpo_fingerprint(job), ["policy"])
        if not settings.data.pairs:
            plan_roots(job)
        if not folder.has("policy"):
            roles += [] if settings.data.pairs else mining_roles(job)
            trained.append(settings.models.of("actor").name)
    if not all(map(folder.has, job.planners)):
        roles += rollout_roles(job)
        trained.append(settings.planner.name)
    if trained:
        roles += evaluation_roles(job, list(job.designs))
        probe_servers(job, roles)
        served = [model.name for role in roles if not (model := model_of(job, role)).base_url]
        for name in dict.fromkeys([*trained, *served]):
            require_weights(name)


def _publish(folder: RunFolder) -> dict[str, Any]:
    episodes = read_episodes(folder)
    metrics = metrics_of(folder, episodes)
    folder.write_json("metrics.json", metrics)
    folder.write_text("report.html", render_report(folder, metrics, episodes))
    return metrics
