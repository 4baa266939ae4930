"""A command's settings with every name resolved. Specs are made from it, and no running stage ever sees it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from negotiation.agents.catalogue import design_of, saying_lines, under_binding_acts
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.league import crowd_for
from negotiation.agents.counterparts.population import Population
from negotiation.agents.design import AgentDesign, Trained
from negotiation.agents.judges.outcome import with_turn_cap
from negotiation.agents.plugins import Plugin, load_plugin
from negotiation.config import Settings
from negotiation.config.models import ModelRoles, over
from negotiation.core.errors import UserError
from negotiation.stages.base import Seat
from negotiation.stages.cases import CaseSource, ScriptTuning
from negotiation.stages.data import Source
from negotiation.stages.endpoints import Role, Roles
from negotiation.tasks import Task
from negotiation.tasks.task import BOTH


@dataclass(frozen=True)
class Setup:
    """The task, the opponents and the agents of one command."""

    settings: Settings
    task: Task
    population: Population
    trained: Mapping[str, Trained]
    made: frozenset[str]
    """The folders of the methods' outputs that are there or that will be."""
    served: bool = False
    """Served agents make their deals by binding acts, however they were trained."""
    opponents: Population | None = None
    """The opponents of training, where they are not the evaluation's."""
    validators: Population | None = None
    """The opponents of validation and of the script's tuning, where they are not those of training."""
    mined_in_dialogues: bool = False
    """The folder's searches met their opponents in dialogues, so further ones do too."""

    @cached_property
    def training(self) -> "Setup":
        return replace(self, population=self.opponents, opponents=None) if self.opponents else self

    @cached_property
    def validating(self) -> "Setup":
        return replace(self.training, population=self.validators, validators=None) if self.validators else self.training

    @property
    def opponents_made(self) -> dict[str, Trained]:
        """What the opponents of training and validation need of this run, by folder."""
        return {
            each.folder: each for setup in (self.training, self.validating) for each in setup.population.needs.trained
        }

    def after_opponents(self, own: Trained) -> list[str]:
        """The stages that make those opponents, but for the `own` method, which meets its earlier self."""
        return [stage for each in self.opponents_made.values() if each.folder != own.folder for stage in each.stages]

    @cached_property
    def arena(self) -> Arena:
        return Arena.of(self.task, self.population, self.settings)

    @property
    def imagined(self) -> Population:
        """The opponents that a search of the game imagines: the crowd, unless others were named for training. The
        league is every run's default test, so as `counterpart` it names none."""
        opponents = self.training.population
        is_named = self.settings.train_against or opponents.counterpart != "league"
        return opponents if is_named and opponents.plays_games else crowd_for(self.task)

    @cached_property
    def designs(self) -> dict[str, AgentDesign]:
        return {name: self.design(name) for name in self.settings.agents}

    def design(self, name: str, worded: bool = True) -> AgentDesign:
        task, design = self.task, design_of(name, self.settings, self.trained, self.arena.roles)
        learned_acts = task.binding
        if (learned_acts or (self.served and task.has_a_deal)) and design.parts.plan != "always-ask":
            if learned_acts and design.can_search_the_game:
                # An agent that plays must not wait for the training of its opponents.
                opponents = crowd_for(task) if self.imagined.needs.trained else self.imagined
                design = replace(design, opponents=opponents, imagined=())
                is_read = self.served or self.population.reads_words
                worded &= is_read or bool(design.parts.model) or self.settings.wording != "auto"
            return under_binding_acts(design, self.settings, task, worded, learned_acts)
        if design.is_coded or design.parts.decider == "terms":
            cause = "acts=text rules that out" if task.has_a_deal else f"task={task.spec.name} has no deal"
            raise UserError(f"{name} plays by binding acts, and {cause}.")
        if design.parts.model and design.parts.writer in ("tuned", "joint"):
            raise UserError(
                f"designs.{name}: without binding acts writer={design.parts.writer} writes, so it takes no model."
            )
        return saying_lines(design, self.settings, task, worded)

    def cases_on(self, split: str) -> CaseSource:
        """A split of the data, against this setup's `population`."""
        roles = self.roles(() if self.population.plays_games else self.population.needs.roles)
        data = self.training_data if split == "train" else self.data(split)
        return CaseSource(self.task.by_acts(), self.population, roles, data, self.settings.seed)

    @cached_property
    def script_tuning(self) -> ScriptTuning:
        source = self.validating.cases_on("train")
        return ScriptTuning(replace(source, task=with_turn_cap(source.task, self.settings)))

    @property
    def code(self) -> list[object]:
        """The user's own code that the agents, opponents, search and reward run."""
        plugins = [each for design in self.designs.values() for each in design.plugins.values()]
        plugins += [each for setup in (self, self.training, self.validating) for each in setup.population.needs.plugins]
        return [each.code for each in (*plugins, self.selection, self.reward) if each]

    @cached_property
    def selection(self) -> Plugin | None:
        return load_plugin("search", "selection", self.settings.search.selection, self.settings.search.arguments)

    @cached_property
    def reward(self) -> Plugin | None:
        return load_plugin("reward", "function", self.settings.reward.function, self.settings.reward.arguments)

    @property
    def seat(self) -> Seat:
        return Seat(self.task.spec.name, BOTH if self.task.both_seats else self.task.agent)

    @cached_property
    def training_data(self) -> Source:
        return self.data("train")

    def data(self, split: str) -> Source:
        return Source(self.task, self.settings.data, split)

    def cap(self, wanted: int | None) -> int | None:
        """A stage's own size, capped by `limit`."""
        return min((size for size in (wanted, self.settings.limit) if size), default=None)

    def rests_on(self, design: AgentDesign) -> list[Trained]:
        """The trained outputs that a design needs. A writer that the user names is not the run's to make."""
        writer = None if self.is_named(design.writer) or design.writer.startswith("designs.") else design.trained_writer
        return [each for each in (writer, design.planner) if each]

    def is_untuned(self, design: AgentDesign) -> bool:
        """Whether a design's trained writer is missing, so that another trained writer speaks for it."""
        return any(
            each.fallback not in (None, "actor") and each.folder not in self.made for each in self.rests_on(design)
        )

    def is_named(self, role: str) -> bool:
        own = getattr(self.settings.models, role, None)
        return own is not None and "name" in own.model_fields_set

    def roles(self, names: Iterable[str], tagging: str | None = None) -> Roles:
        return Roles({name: self.role(name) for name in names}, self.settings.engine, tagging)

    def role(self, name: str) -> Role:
        """Finds the model of a role. A trained writer without a section of its own has the actor's settings."""
        if isinstance(of_an_opponent := dict(self.population.needs.played_by).get(name), Role):
            return of_an_opponent
        if name.startswith("designs.") and name.endswith(".model"):
            return Role(name, over(self.settings.models.of("actor"), self.settings.designs[name.split(".")[1]].model))
        if name.startswith("designs."):
            (server,) = (each.parts.server for each in self.designs.values() if each.writer == name)
            assert server
            return Role(name, server)
        models, has_section = self.settings.models, name in ModelRoles.model_fields
        section = name if has_section else "actor"
        role = Role(f"models.{section}", models.of(section), thinking=bool(models.of("actor").thinking))
        trained = next((each for each in self.trained.values() if each.role == name), None)
        if trained is None or self.is_named(name):
            return role
        if trained.folder not in self.made and trained.fallback:
            return replace(self.role(trained.fallback), section=role.section, nameless=has_section)
        return replace(role, output=trained.folder, nameless=has_section)
