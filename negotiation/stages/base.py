"""A stage is a frozen spec that can run. It is given no settings, so it can read nothing but its own fields."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import BaseModel

from negotiation.agents.judges.checks import CheckResult
from negotiation.core.spec import Spec, unkeyed
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.roles import Roles

if TYPE_CHECKING:
    from negotiation.stages.workspace import Workspace

Calls = tuple[str, Mapping[str, float]]
"""A part of the work, and its model calls by role."""


@dataclass(frozen=True)
class Seat(Spec):
    task: str
    side: str


@dataclass(frozen=True, kw_only=True)
class Recorded(Spec):
    """Work with a record of its own in run.json. It is out of date once one that it comes `after` is."""

    name: str = unkeyed()
    outputs: Sequence[str] = unkeyed()
    after: Sequence[str] = unkeyed()
    roles: Roles

    def inputs(self, folder: RunFolder) -> str | None:
        """What the stages before it gave it."""
        return None


@dataclass(frozen=True, kw_only=True)
class Stage(Recorded, ABC):
    mines: ClassVar[bool] = False
    """`negotiate train` takes its results as they are."""

    @property
    def called(self) -> Roles:
        return self.roles

    @property
    def extent(self) -> tuple[object, ...]:
        """How much work it is. Working that out reads the data, and so finds the mistakes in them."""
        return ()

    @property
    def weights_to_tune(self) -> str | None:
        return None

    def estimate(self) -> list[Calls]:
        """From a fresh start. Every dialogue is taken to reach the turn cap, and several votes to be one call."""
        return []

    @abstractmethod
    def run(self, workspace: "Workspace") -> None:
        """Do what an earlier run left undone."""


class Result(BaseModel):
    """What a stage learned while it ran. `teaches` names what learns from its judge. `untold` are the sections of the
    models that moved to a server which did not say what it serves."""

    after: list[str]
    summary: dict[str, Any] = {}
    set_aside: dict[str, str] = {}
    estimators: dict[str, str] = {}
    judge_check: CheckResult | None = None
    teaches: str | None = None
    untold: list[str] = []

    @classmethod
    def of(cls, folder: RunFolder, stage: str) -> Self:
        return cls.model_validate(folder.stages[stage])
