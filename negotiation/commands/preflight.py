"""Finding the mistakes of later stages before the first one starts."""

from collections.abc import Sequence

from negotiation.llm.engines.weights import require_weights
from negotiation.stages.base import Stage
from negotiation.stages.endpoints import probe_servers
from negotiation.stages.roles import Roles
from negotiation.stages.workspace import Workspace


def read_data(stages: Sequence[Stage]) -> None:
    for stage in stages:
        _ = stage.fingerprint, stage.extent


def require_models(workspace: Workspace, stages: Sequence[Stage]) -> None:
    """A last stage finds its own soon enough."""
    left = [stage for stage in stages[:-1] if not workspace.folder.has(stage.outputs[-1])]
    if not left:
        return
    roles, names = Roles(), []
    for stage in (*left, stages[-1]):
        roles |= stage.called
        names += [stage.weights_to_tune] if not workspace.folder.has(stage.outputs[-1]) else []
    probe_servers(workspace, roles)
    names += [role.model.name for role in roles.by_name.values() if not (role.output or role.model.base_url)]
    for name in dict.fromkeys(filter(None, names)):
        require_weights(name)
