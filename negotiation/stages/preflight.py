"""Whatever would stop a later stage should stop the run now, before hours are spent."""

from collections.abc import Sequence

from negotiation.errors import UserError
from negotiation.runtime.weights import require_weights
from negotiation.stages.context import Run
from negotiation.stages.dpo import dpo_fingerprint
from negotiation.stages.endpoints import probe_servers
from negotiation.stages.evaluation import evaluation_roles
from negotiation.stages.mining import mining_roles
from negotiation.stages.models import model_of, names_a_policy
from negotiation.stages.prodsp.methods import METHODS
from negotiation.stages.prodsp.ppo import rollout_roles
from negotiation.stages.steps import Step
from negotiation.stages.warmup import joint_start


def check_before_training(run: Run, steps: Sequence[Step]) -> None:
    settings = run.settings
    if "policy" in run.writers:
        if names_a_policy(run):
            raise UserError(
                "`run` evaluates the policy that it trains, and models.policy.name names another. Leave it out, or "
                "use `mine` and `train`, load the policy on your server, and then `eval`."
            )
        run.folder.require_match("train", dpo_fingerprint(run), ["policy"])
    for step in steps:
        step.identity(run)
    left = {step.stage for step in steps if not run.folder.has(step.output)}
    if not left:
        return
    roles = evaluation_roles(run, list(run.designs)) + mining_roles(run) * ("mine" in left)
    trained = [settings.models.of("actor").name] * bool(left & {"warmup", "train"})
    trained += [joint_start(run)] * ("joint" in left)
    for method in METHODS:
        roles += rollout_roles(run, method) * (method.stage in left)
        trained += [method.start.settings(settings).name] * (method.start.stage in left)
    roles = [role for role in roles if role != "joint"]
    probe_servers(run, roles)
    served = [model.name for role in roles if not (model := model_of(run, role)).base_url]
    for name in dict.fromkeys([*trained, *served]):
        require_weights(name)
