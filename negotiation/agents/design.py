"""An agent's design with its names resolved: its parts, and the models and prompts that they need."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from negotiation.agents.acts.deciders import DECIDING_PROMPTS
from negotiation.agents.acts.writer import WORDING_PROMPTS
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.population import Population
from negotiation.agents.custom import OwnSelection
from negotiation.agents.judges.critics import CRITICS_VERSION
from negotiation.agents.plugins import Plugin
from negotiation.agents.search.game_world import search_fingerprint
from negotiation.agents.search.mcts import PRIORS_PER_SIMULATION, STEPS_PER_SIMULATION
from negotiation.config import SearchSettings
from negotiation.config.design import DesignSettings
from negotiation.core.protocols import Model
from negotiation.core.spec import Fingerprint, Spec, keyed, unkeyed
from negotiation.game.planner import generalist_fingerprint
from negotiation.tasks import Task

WRITER_ROLES = {"base": "actor", "dialogpt": "dialogpt"}
_ADVISED = ("observer", "adviser", "advised")
_REFINING = ("observer", "yes_or_no", "critic", "suggestion", "moderator", "rewrite")
PLAN_PROMPTS = {
    "none": (),
    "prompt": (),
    "always-ask": (),
    "analysis": ("analysis", "analysed", "strategy_request"),
    "experts": (*_ADVISED, "experts"),
    "coach": (*_ADVISED, "coach"),
    "search": ("prior", "options", "strategy_request", "counterpart", "observer", "yes_or_no", "deal", "price"),
}
FIXED_SHARES = {f"fixed-{percent}": percent / 100 for percent in (1, 10, 30)}
CODED_PLANS = ("script", "generalist", "random", *FIXED_SHARES)
_ONLY_FOR_MINING = ("states", "roots", "expand_root", "wave", "rechecks", "margin", "max_rejected", "rollouts")


@dataclass(frozen=True)
class Trained:
    """What a method makes, in a `folder` of the run: a writer, which has a model's `role`, or a planner."""

    folder: str
    stages: Sequence[str]
    """Those that it rests on, its own last."""
    role: str | None = None
    fallback: str | None = None
    """The role that speaks for it in a run without it."""
    advised: bool = False
    """The planner also reads an adviser's inference."""
    prose: bool = False
    """It is tuned to write whole messages, and not to pick moves."""
    speaker: Callable[[Task, Model | None, Any], Any] | None = field(default=None, repr=False)
    """Where the planner writes the message too: makes its agent from the task, a model for commonsense and itself."""
    infers: bool = field(default=False, compare=False)
    """It asks a chat model for commonsense."""
    has_its_own_menu: bool = field(default=False, compare=False, repr=False)
    """The planner makes its own packages, so no change to the menu affects it."""
    load: Callable[[Path], Any] | None = field(default=None, compare=False, repr=False)
    """Loads the planner from its folder."""

    def __post_init__(self) -> None:
        assert self.role or self.load, f"{self.folder} needs a role if it is a writer, and `load` if it is a planner."


@dataclass(frozen=True, kw_only=True)
class AgentDesign(Spec):
    """The design of an agent whose messages are prose alone.

    `critics` is 0 where nothing refines. `imagined` are the roles that its search needs for the other side.
    """

    name: str = unkeyed()
    parts: DesignSettings = unkeyed()
    trained_writer: Trained | None = unkeyed()
    planner: Trained | None = unkeyed()
    plugins: Mapping[str, Plugin] = unkeyed()
    """By part."""
    imagined: Sequence[str] = unkeyed()
    critics: int = keyed("reflexion.critics")
    guard_rewrites: int | None = keyed("eval.guard_rewrites", default=True)
    examples: bool | None = keyed("reflexion.examples", default=True)
    rounds: int | None = keyed("reflexion.rounds", default=True)
    drafts: int | None = keyed("reflexion.best_of", default=True)
    search: SearchSettings | None = keyed(but=_ONLY_FOR_MINING, default=True)
    chains: int | None = keyed("eval.chains", default=True)
    lines: str | None = keyed("the lines that it says", default=True)
    """Without a deal: a digest of the task's lines, where it says those and no model writes."""
    menu: int | None = keyed("the version of the menu", default=True)
    """Where it picks among the menu's packages, on several issues."""
    opponents: Population | None = field(default=None, metadata={"unkeyed": True})
    """Where it searches the game, those that it imagines."""
    prose: bool = field(default=True, metadata={"unkeyed": True})
    """Whether its writer makes whole messages."""
    worder: str | None = field(default=None, metadata={"unkeyed": True})
    """The role that puts acts into words."""
    has_a_reader: bool = field(default=False, metadata={"unkeyed": True})

    binding: ClassVar[bool] = False

    def also_rests_on(self) -> Fingerprint:
        # Its server and its model are among a stage's models, and its arguments are part of its `code`.
        parts = self.parts.model_dump(exclude={"server", "model", "search", "arguments", "critics", "decider"})
        # A single critic has always had every aspect.
        panel = {"the version of the critics": CRITICS_VERSION} if self.critics > 1 else {}
        return {f"designs.{self.name}.{name}": part for name, part in parts.items()} | panel

    @property
    def factory(self) -> Plugin | None:
        return self.plugins.get("factory")

    @property
    def selection(self) -> OwnSelection | None:
        return OwnSelection(self.plugins["selection"]) if "selection" in self.plugins else None

    @property
    def code(self) -> str | None:
        """The versions of the user's code that it runs."""
        return ", ".join(filter(None, (each.version for each in self.plugins.values()))) or None

    @property
    def refines(self) -> bool:
        return bool(self.critics) or "refine" in self.plugins

    @property
    def speaks(self) -> bool:
        return bool(self.planner and self.planner.speaker)

    @property
    def replaces_its_writer(self) -> bool:
        """Whether the user's code writes whole messages, and no plan asks the writer's model either."""
        return "writer" in self.plugins and self.parts.plan not in ("analysis", "search")

    @property
    def _calls_its_writer(self) -> bool:
        if (
            self.speaks
            or self.replaces_its_writer
            or (self.lines and (self.planner or self.parts.plan == "always-ask"))
        ):
            return False
        return self.prose or not (self.is_coded or self.planner)

    @property
    def is_coded(self) -> bool:
        """Whether code, and no model, decides for it."""
        return self.parts.plan in CODED_PLANS or "decider" in self.plugins or bool(self.opponents)

    @property
    def can_search_the_game(self) -> bool:
        """Whether it searches, and names no trained policy to be the prior in the planner's place."""
        return bool(self.search) and self.parts.writer not in ("tuned", "joint")

    @cached_property
    def ready_opponents(self) -> Population | None:
        return self.opponents and self.opponents.ready()

    @property
    def is_a_policy(self) -> bool:
        """Whether it decides under the prompt that DPO teaches, as does that policy's control."""
        return self.parts.writer == "tuned" or (self.parts.writer == "warmed" and not self.search)

    @property
    def has_own_words(self) -> bool:
        """Whether there is more to its messages than the task's own sentences."""
        return not self.lines

    @property
    def writer(self) -> str:
        """The role of the model that speaks."""
        return f"designs.{self.name}.model" if self.parts.model else self._usual_writer

    @property
    def _usual_writer(self) -> str:
        if self.trained_writer and self.trained_writer.role:
            return self.trained_writer.role
        return f"designs.{self.name}.server" if self.parts.server else WRITER_ROLES.get(self.parts.writer, "actor")

    @property
    def tags(self) -> bool:
        """Whether it writes under the policy prompt. A model that was tuned under that prompt always does."""
        return self.parts.plan not in ("none", "experts", "coach") or bool(self.trained_writer)

    @property
    def steered_role(self) -> str | None:
        """The role that gets other prompts if its model is steered."""
        return self.writer if self.tags else None

    @property
    def roles(self) -> tuple[str, ...]:
        needs = {
            self.writer: self._calls_its_writer,
            "commonsense": self.planner and self.planner.infers,
            "critic": self.critics > 0,
            "moderator": self.critics > 1 and self.parts.refine == "reflexion",
            "adviser": "adviser" in self.prompts,
            "reader": self.has_a_reader,
        }
        roles = [role for role, needed in needs.items() if needed]
        return tuple(dict.fromkeys([*roles, *filter(None, [self.worder]), *self.imagined]))

    @property
    def prompts(self) -> tuple[str, ...]:
        return "over_limit", *self._writing_prompts

    @property
    def _writing_prompts(self) -> tuple[str, ...]:
        planning = PLAN_PROMPTS.get(self.parts.plan, ("plan", "strategy_request"))
        if self.planner and self.planner.advised:
            planning = (*_ADVISED, "mind", "strategy_request")
        planning += ("commonsense",) * bool(self.planner and self.planner.infers)
        return "policy" if self.tags else "standard", *planning, *_REFINING * bool(self.critics)

    def calls_a_turn(self, arena: Arena, is_steered: bool) -> dict[str, float]:
        """An estimate of the calls to each role. Every second draft is taken to be rewritten."""
        plan, rewrites = self.parts.plan, sum(0.5**round for round in range(1, (self.rounds or 0) + 1))
        drafts = self.drafts or 1 + rewrites
        simulations = self.search.simulations if self.search and not self.is_coded else 0
        steps, priors = simulations * STEPS_PER_SIMULATION, simulations * PRIORS_PER_SIMULATION
        calls = defaultdict[str, float](float)
        # A model that is steered is asked for its tag first.
        asks_for_a_tag = self.tags and plan in ("none", "prompt", "experts", "coach") and is_steered
        in_prose = self._drafts_in_prose(drafts) * (1 + asks_for_a_tag) + steps + priors
        deciding = 1 + (plan == "analysis") + bool(self.tags and self.worder) + priors
        calls[self.writer] = self._calls_its_writer * (in_prose if self.prose else deciding)
        if self.worder:
            calls[self.worder] += drafts + steps * arena.population.reads_words
        return calls | {
            "critic": self.critics * (drafts + rewrites),
            "moderator": rewrites * (self.critics > 1),
            "adviser": {"experts": 3, "coach": 1 / arena.task.max_turns}.get(plan, "adviser" in self.roles),
            "commonsense": 2 * ("commonsense" in self.roles),
            "reader": self.has_a_reader * (drafts * bool(self.worder) + self.prose),
            **dict.fromkeys(self.imagined, steps),
        }

    def _drafts_in_prose(self, drafts: float) -> float:
        return drafts


class ActsDesign(AgentDesign):
    """The design of an agent under binding acts. Its `writer` only decides, in `prose` or from the menu, and its
    `worder` has the words."""

    binding = True

    @property
    def replaces_its_writer(self) -> bool:
        return False

    def also_rests_on(self) -> Fingerprint:
        own: Fingerprint = {"wording": "model" if self.worder else "template", "decides in prose": self.prose}
        own |= generalist_fingerprint() if self.parts.plan == "generalist" else {}
        own |= search_fingerprint(self.opponents) if self.search and not self.prose else {}
        if self.search and self.opponents:
            # Release 2 worded this agent by a model. Under a new key its episodes are outdated, and not refused.
            own |= {"the wording of a search": own.pop("wording")}
            own |= {"search.rollouts": self.search.rollouts, "search.rechecks": self.search.rechecks}
        return super().also_rests_on() | {f"designs.{self.name}.decider": self.parts.decider} | own

    @property
    def has_own_words(self) -> bool:
        is_own = self.worder or self.parts.server or self.plugins.keys() & {"factory", "writer"}
        return bool(is_own) or self.speaks or self.writer == "dialogpt"

    @property
    def writer(self) -> str:
        """The role that decides. A trained model goes on doing so, and the design's own has only the words."""
        return self._usual_writer if self.trained_writer else super().writer

    @property
    def steered_role(self) -> str | None:
        return self.writer

    @property
    def prompts(self) -> tuple[str, ...]:
        if not self.is_coded:
            return *DECIDING_PROMPTS, "moves", "advice", "name_terms", *WORDING_PROMPTS, *self._writing_prompts
        has_words = self.worder or "writer" in self.plugins
        return (*WORDING_PROMPTS, *_REFINING * bool(self.critics)) if has_words else ()

    def _drafts_in_prose(self, drafts: float) -> float:
        """One, since critics refine only the words."""
        return 1
