"""The methods that train a planner: ProDSP by PPO, and PPDPP and TRIP by REINFORCE."""

from dataclasses import dataclass, field, replace
from functools import partial

from negotiation.agents.acts.seat import all_labels
from negotiation.agents.design import Trained
from negotiation.config import RewardSettings, Settings
from negotiation.config.training import PlannerSettings, PpoSettings
from negotiation.evaluation.reward import PPDPP_TURN_REWARD
from negotiation.methods.base import Method
from negotiation.methods.prodsp.networks import load_planner
from negotiation.methods.prodsp.networks.tiny import NAME as TINY
from negotiation.methods.prodsp.ppo_stage import PPOStage, ReinforceStage
from negotiation.methods.prodsp.supervised import PlannerTuning
from negotiation.methods.warmup.method import WARMUP
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.setup import Setup

_PPDPP_DISCOUNT = 0.999
_NEVER_CLIPS = 1e9


class _OfAPlanner(Method):
    """A method whose output is a planner."""

    def output_in(self, settings: Settings, folder: RunFolder) -> Trained:
        return replace(self.output, has_its_own_menu="planner" in self.output.stages and settings.planner.name == TINY)


@dataclass(frozen=True)
class Supervised(_OfAPlanner):
    """Supervised tuning of ProDSP's planner."""

    output: Trained

    def own_settings(self, settings: Settings) -> PlannerSettings:
        return settings.planner

    def stages(self, setup: Setup) -> list[Stage]:
        return [self.tuning(setup)]

    def tuning(self, setup: Setup) -> PlannerTuning:
        moves = all_labels(setup.task, setup.population.reads_words) if setup.task.binding else None
        return PlannerTuning(
            **self.tuning_fields(setup),
            after=[],
            task=setup.task.reading(),
            data=setup.training_data,
            own=self.own_settings(setup.settings),
            valid=setup.data("valid") if setup.settings.data.valid and not moves else None,
            labels=moves,
        )


class Encoder(Supervised):
    """Supervised tuning of the encoder that PPDPP and TRIP plan with."""

    def own_settings(self, settings: Settings) -> PlannerSettings:
        own = settings.encoder.model_dump(exclude={"reinforce_rate"})
        return settings.planner.model_copy(update=own | {"lookahead": 1})


@dataclass(frozen=True)
class Prodsp(_OfAPlanner):
    """PPO on the planner that `start` makes. `agent` is the built-in one that plays its rollouts."""

    agent: str
    start: Supervised
    output: Trained
    seeks_hard_personas: bool = field(default=False, kw_only=True)

    def stages(self, setup: Setup) -> list[Stage]:
        return [*WARMUP.stages(setup), *self.start.stages(setup), self.rl_stage(setup)]

    def rl_stage(self, setup: Setup) -> PPOStage:
        # No words are written for an opponent that reads none, so there are none to rate.
        is_worded = setup.population.reads_words and setup.design(self.agent).has_own_words
        reward = setup.settings.reward.model_copy(update={} if is_worded else {"feedback": False})
        return self._stage(PPOStage, "PPO", setup, setup.settings.ppo, reward)

    def _stage(
        self, kind: type[PPOStage], label: str, setup: Setup, ppo: PpoSettings, reward: RewardSettings
    ) -> PPOStage:
        settings, design = setup.settings, setup.design(self.agent, worded=setup.population.reads_words)
        start, roles = self.start.tuning(setup), [*design.roles, *setup.arena.roles, *["feedback"] * reward.feedback]
        prompts = [*design.prompts, "observer", "options", "quality"]
        return kind(
            name=self.output.stages[-1],
            outputs=[self.output.folder],
            after=[*self.output.stages[:-1], *setup.after_opponents(self.output)],
            roles=setup.roles(roles, design.writer if design.prose else None),
            seed=settings.seed,
            train=settings.train,
            ppo=ppo,
            reward=reward,
            label=label,
            arena=setup.arena.reading(prompts, ["max_turns", "quality", "feedback"]),
            warmup=settings.warmup.source,
            design=design,
            function=setup.reward if reward.function else None,
            data=setup.training_data,
            fraction=settings.planner.fraction if settings.planner.fraction < 1 and not start.labels else None,
            start=self.start.output.folder,
            is_tiny=not start.needs_ray,
            games=setup.cases_on("train") if setup.population.plays_games else None,
            validation=setup.validating.cases_on("valid") if start.labels else None,
            seeks_hard_personas=self.seeks_hard_personas,
        )


@dataclass(frozen=True)
class Reinforce(Prodsp):
    """REINFORCE, which is PPO with one pass and no clip, KL charge or value head. It is paid for the outcome alone,
    whatever ProDSP's reward is set to."""

    failure: float

    def rl_stage(self, setup: Setup) -> PPOStage:
        reward = RewardSettings(feedback=False, failure=self.failure)
        ppo = PpoSettings(
            **setup.settings.ppo.model_dump(include={*ReinforceStage.settable, "validation_cases"}),
            epochs=1,
            learning_rate=setup.settings.encoder.reinforce_rate,
            clip=_NEVER_CLIPS,
            discount=_PPDPP_DISCOUNT,
            gae_lambda=1,
            kl_weight=0,
            value_weight=0,
        )
        return self._stage(ReinforceStage, f"REINFORCE, {self.agent}", setup, ppo, reward)


_planner = partial(Trained, load=load_planner)
T5 = Supervised(_planner("planner-supervised", ["planner"]))
_ENCODER = Encoder(_planner("encoder-supervised", ["encoder"]))
PRODSP = Prodsp("prodsp", T5, _planner("planner", ["warmup", "planner", "ppo"]))
PPDPP = Reinforce("ppdpp", _ENCODER, _planner("ppdpp", ["warmup", "encoder", "ppdpp"]), PPDPP_TURN_REWARD)
TRIP = Reinforce(
    "trip", _ENCODER, _planner("trip", ["warmup", "encoder", "trip"], advised=True), -1.0, seeks_hard_personas=True
)
