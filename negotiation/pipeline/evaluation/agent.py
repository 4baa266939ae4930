"""What one agent's episodes rest on, beside the protocol: its design, its models, and the training behind it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote

from pydantic import Field

from negotiation.agents.catalogue import AgentDesign
from negotiation.agents.imports import digest_of_code
from negotiation.core.spec import unkeyed
from negotiation.counterparts.arena import Arena
from negotiation.engines.weights import identity_of
from negotiation.evaluation.checks import CheckResult
from negotiation.pipeline.remembered import design_to_remember
from negotiation.runtime.store.folder import RunFolder
from negotiation.search.mcts import PRIORS_PER_SIMULATION, STEPS_PER_SIMULATION
from negotiation.stage.base import Recorded, Result
from negotiation.stage.roles import weights_of
from negotiation.stage.setup import Setup
from negotiation.tasks import Task


def table_of(agent: str, table: str = "episodes") -> str:
    """An agent's name may be an address."""
    return f"{table}/{quote(agent, safe='')}"


class AgentResult(Result):
    """`design` holds the settings that it played with, and `prices` those of a million tokens, by role. `errors` are
    the first few that a user's agent raised, each with an episode that shows it."""

    untuned: bool = False
    design: dict[str, Any] = Field(default_factory=dict)
    prices: dict[str, tuple[float, float]] = Field(default_factory=dict)
    critic_check: CheckResult | None = None
    errors: dict[str, int] = Field(default_factory=dict)
    corpus: dict[str, Any] = Field(default_factory=dict)
    corpus_scored: list[Any] = Field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Entrant(Recorded):
    design: AgentDesign
    task: Task
    known: Mapping[str, Any] = unkeyed()
    """What its result holds before it plays."""

    @classmethod
    def of(cls, setup: Setup, design: AgentDesign) -> Self:
        roles = setup.roles(design.roles, design.writer if design.tags else None)
        prices = {name: (role.named.input_price, role.named.output_price) for name, role in roles.by_name.items()}
        return cls(
            name=f"eval/{design.name}",
            outputs=[table_of(design.name), table_of(design.name, "corpus")],
            after=["eval", *(stage for trained in setup.rests_on(design) for stage in trained.stages)],
            roles=roles,
            design=design,
            task=setup.task.reading(design.prompts, ["critics"]),
            known={
                "untuned": setup.is_untuned(design),
                "design": design_to_remember(setup.settings, design.name),
                "prices": {name: both for name, both in prices.items() if None not in both},
            },
        )

    @cached_property
    def code(self) -> str | None:
        return digest_of_code(self.design.factory) if self.design.factory else None

    def inputs(self, folder: RunFolder) -> str:
        planner = identity_of(str(folder.place(self.design.planner.folder))) if self.design.planner else None
        return ", ".join(filter(None, [weights_of(self.roles[self.design.writer].located(folder)), self.code, planner]))

    def calls_a_turn(self, arena: Arena) -> dict[str, float]:
        """Its own. Every second draft is taken to be rewritten."""
        design, plan, writer = self.design, self.design.parts.plan, self.roles[self.design.writer]
        rewrites = sum(0.5**round for round in range(1, (design.rounds or 0) + 1))
        drafts = design.drafts or 1 + rewrites
        # A model that is steered is asked for its tag first.
        asks_for_a_tag = design.tags and plan in ("none", "prompt", "experts", "coach") and writer.model.steered
        simulations = design.search.simulations if design.search else 0
        searching = simulations * (STEPS_PER_SIMULATION + PRIORS_PER_SIMULATION)
        return {
            writer.section.removeprefix("models."): drafts * (1 + asks_for_a_tag) + searching,
            "critic": design.critics * (drafts + rewrites),
            "moderator": rewrites * (design.critics > 1),
            "adviser": {"experts": 3, "coach": 1 / arena.task.max_turns}.get(plan, "adviser" in design.roles),
        } | dict.fromkeys(design.imagined, simulations * STEPS_PER_SIMULATION)
