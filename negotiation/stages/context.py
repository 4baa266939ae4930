"""What the stages of one command share: settings, task, data, the locked folder, and Ray once it is needed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from negotiation.agents.catalogue import design_of
from negotiation.config import Settings
from negotiation.errors import UserError
from negotiation.runtime.cluster import ray_session
from negotiation.runtime.folder import RunFolder
from negotiation.stages.data import Split, load_split
from negotiation.tasks import Task, load_task


def _settled(settings: Settings, task: Task) -> Settings:
    """With `auto` replaced by what the task allows, so that one recipe can serve every task."""
    if settings.counterpart == "auto":
        settings = settings.model_copy(update={"counterpart": "rules" if task.price else "llm"})
    if settings.warmup.source == "auto":
        warmup = settings.warmup.model_copy(update={"source": "scripted" if task.spec.script else "none"})
        settings = settings.model_copy(update={"warmup": warmup})
    return settings


class Run:
    def __init__(self, settings: Settings) -> None:
        self.task = load_task(settings.task, settings.side)
        self.settings = settings = _settled(settings, self.task)
        self.folder = RunFolder(settings.out)
        self.designs = {name: design_of(name, settings) for name in settings.agents}
        self._resources = ExitStack()
        name = self.task.spec.name
        if settings.counterpart == "rules" and not self.task.price:
            raise UserError(f"counterpart=rules only bargains over a price. For task={name}, set counterpart=llm.")
        if settings.warmup.source == "scripted" and not self.task.spec.script:
            raise UserError(f"The task {name} has no script to warm up on. Set warmup.source to corpus or none.")

    @cached_property
    def training_data(self) -> Split:
        return load_split(self.task, self.settings.data, "train")

    @cached_property
    def evaluation_data(self) -> Split:
        return load_split(self.task, self.settings.data, self.settings.eval.split)

    @property
    def planners(self) -> set[str]:
        """The folders of the planners that the agents need."""
        return {design.planner for design in self.designs.values() if design.planner}

    @property
    def needs_policy(self) -> bool:
        """DMNA is the main job, left out only where the agents ask for a planner and for no policy."""
        return not self.planners or any(design.writer == "policy" for design in self.designs.values())

    def start_ray(self) -> None:
        """Ray stays up until the command ends. A command with nothing left to do never starts it."""
        self._resources.enter_context(ray_session())

    def setting_values(self, *keys: str) -> dict[str, Any]:
        """Settings by dotted name, for a fingerprint. A section stands for all of its settings."""
        values: dict[str, Any] = {}
        for key in keys:
            value: Any = self.settings.model_dump(mode="json")
            for part in key.split("."):
                value = value[part]
            values |= (
                {f"{key}.{name}": each for name, each in value.items()} if isinstance(value, dict) else {key: value}
            )
        return values

    def size(self, wanted: int | None, default: int) -> int:
        """A stage's own size, capped by `limit`."""
        return min((size for size in (wanted, self.settings.limit) if size), default=default)

    @contextmanager
    def working(self) -> Iterator["Run"]:
        with self.folder.locked(), self._resources:
            yield self
