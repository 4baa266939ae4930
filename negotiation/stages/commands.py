"""The stages as the command line and Python programs call them. Each resumes what an earlier call left undone."""

from pathlib import Path
from typing import Any

from negotiation.config import Settings
from negotiation.errors import UserError
from negotiation.report.page import render_report
from negotiation.runtime.folder import RunFolder
from negotiation.stages.context import Run
from negotiation.stages.dpo import dpo_fingerprint, pairs_for, train_policy
from negotiation.stages.evaluation import evaluation_roles, play_episodes, protocol_fingerprint
from negotiation.stages.mining import mine_pairs, mining_roles, plan_roots
from negotiation.stages.models import names_a_policy, probe_servers
from negotiation.stages.results import metrics_of, read_episodes
from negotiation.stages.warmup import warm_up


def run(settings: Settings) -> dict[str, Any]:
    """Warm up, mine, train, evaluate and report. Returns what metrics.json holds."""
    with Run(settings).working() as job:
        _check_before_mining(job)
        own_pairs = pairs_for(job) if settings.data.pairs else None
        warm_up(job)
        if own_pairs is None:
            mine_pairs(job)
        train_policy(job, own_pairs or pairs_for(job))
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
    """Tune the actor on the pairs with DPO, after any warm-up. Returns the policy's folder."""
    with Run(settings).working() as job:
        pairs = pairs_for(job)
        warm_up(job)
        train_policy(job, pairs)
        return job.folder.path / "policy"


def evaluate(settings: Settings) -> dict[str, Any]:
    """Play the agents and report. Returns what metrics.json holds."""
    with Run(settings).working() as job:
        job.folder.require_match("eval", protocol_fingerprint(job), ["episodes"])
        if settings.warmup.source != "none" and not job.folder.has("warmup") and _needs_reference(job):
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


def _check_before_mining(job: Run) -> None:
    """Whatever would stop a later stage should stop the run now, before hours are spent."""
    from negotiation.training.jobs import find_start

    if names_a_policy(job):
        raise UserError(
            "`run` evaluates the policy that it trains, and models.policy.name names another. Leave it out, or use "
            "`mine` and `train`, load the policy on your server, and then `eval`."
        )
    folder = job.folder
    folder.require_match("train", dpo_fingerprint(job), ["policy"])
    folder.require_match("eval", protocol_fingerprint(job), ["episodes"])
    if not job.settings.data.pairs:
        plan_roots(job)
    if not folder.has("policy"):
        probe_servers(job, [*mining_roles(job), *evaluation_roles(job, list(job.designs))])
        find_start(job.settings.models.of("actor").name)


def _publish(folder: RunFolder) -> dict[str, Any]:
    episodes = read_episodes(folder)
    metrics = metrics_of(folder, episodes)
    folder.write_json("metrics.json", metrics)
    folder.write_text("report.html", render_report(folder, metrics, episodes))
    return metrics
