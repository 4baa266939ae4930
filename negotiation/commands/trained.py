"""A folder's agents as they were evaluated, to be served, exported or evaluated elsewhere."""

from negotiation.commands.resolve import require_usable, resolve
from negotiation.commands.settings import over_run, settled
from negotiation.config import Settings
from negotiation.config.recipes import leaves, with_values
from negotiation.core.errors import UserError
from negotiation.evaluation.stage.agent import AgentResult
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.setup import Setup


def as_evaluated(asked: Settings, name: str, folder: RunFolder) -> Setup:
    """An agent's setup as it was evaluated, but with any later addresses of the same models."""
    design = AgentResult.of(folder, f"eval/{name}").design if f"eval/{name}" in folder.stages else {}
    alone, but_models = with_values(asked, {"agents": [name]}), {key: design[key] for key in design.keys() - {"models"}}
    evaluated, moved = (resolve(over_run(alone, each), served=True) for each in (design, but_models))
    roles = evaluated.designs[name].roles
    if moved.roles(roles).fingerprint == evaluated.roles(roles).fingerprint:
        return moved
    keys = {key for setting, key in leaves(asked.model_dump(exclude_unset=True)) if setting.endswith("api_key_env")}
    for then, now in ((evaluated.role(role), moved.role(role)) for role in roles):
        if then.named.api_key_env in keys - {None} and then.named.base_url != now.named.base_url:
            raise UserError(
                f"{name} had {then.section} at another address than the run's latest. Give base_url with the key."
            )
    return evaluated


def served_settings(asked: Settings) -> Settings:
    settings = over_run(asked)
    return settings.model_copy(update={"agents": settled(settings, RunFolder(asked.out))[0].agents})


def require_trained(setup: Setup, name: str, folder: RunFolder) -> None:
    require_usable(setup, folder)
    if setup.is_untuned(setup.designs[name]):
        raise UserError(f"{folder.name} has no policy for {name}. Train it first.")
