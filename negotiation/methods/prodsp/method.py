"""The methods that train a planner: ProDSP by PPO, and PPDPP and TRIP by REINFORCE."""

from dataclasses import dataclass
from functools import partial
from typing import Any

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
from negotiation.stages.base import Stage
from negotiation.stages.endpoints import Roles
from negotiation.stages.setup import Setup

_PPDPP_DISCOUNT = 0.999
_NEVER_CLIPS = 1e9


@dataclass(frozen=True)
class Supervised(Method):
    output: Trained

    def own_settings(self, settings: Settings) -> PlannerSettings:
        return settings.planner

    def stages(self, setup: Setup) -> list[Stage]:
        settings = setup.settings
        tuning = PlannerTuning(
            name=self.output.stages[-1],
            outputs=[self.output.folder],
            after=[],
            roles=Roles(),
            seed=settings.seed,
            train=settings.train,
            seat=setup.seat,
            task=setup.task.reading(),
            data=setup.training_data,
            own=self.own_settings(settings),
            valid=setup.data("valid") if settings.data.valid and not setup.task.binding else None,
            labels=all_labels(setup.task, setup.population.reads_words) if setup.task.binding else None,
        )
        return [tuning]


class Encoder(Supervised):
    def own_settings(self, settings: Settings) -> PlannerSettings:
        own = settings.encoder.model_dump(exclude={"reinforce_rate"})
        return settings.planner.model_copy(update=own | {"lookahead": 1})


@dataclass(frozen=True)
class Prodsp(Method):
    """`agent` is the built-in one that plays its rollouts."""

    agent: str
    start: Supervised
    output: Trained

    def stages(self, setup: Setup) -> list[Stage]:
        return [*WARMUP.stages(setup), *self.start.stages(setup), self.rl_stage(setup)]

    def rl_stage(self, setup: Setup) -> PPOStage:
        # No words are written for an opponent that reads none, so there are none to rate.
        is_worded = setup.population.reads_words and setup.design(self.agent).has_own_words
        reward = setup.settings.reward.model_copy(update={} if is_worded else {"feedback": False})
        return PPOStage(ppo=setup.settings.ppo, reward=reward, label="PPO", **self._shared(setup, reward))

    def _shared(self, setup: Setup, reward: RewardSettings) -> dict[str, Any]:
        settings, design = setup.settings, setup.design(self.agent, worded=setup.population.reads_words)
        return {
            "name": self.output.stages[-1],
            "outputs": [self.output.folder],
            "after": [*self.output.stages[:-1], *setup.after_opponents(self.output)],
            "roles": setup.roles(
                [*design.roles, *setup.arena.roles, *["feedback"] * reward.feedback],
                design.writer if design.prose else None,
            ),
            "seed": settings.seed,
            "train": settings.train,
            "arena": setup.arena.reading(
                [*design.prompts, "observer", "options", "quality"], ["max_turns", "quality", "feedback"]
            ),
            "warmup": settings.warmup.source,
            "design": design,
            "function": setup.reward if reward.function else None,
            "data": setup.training_data,
            "fraction": settings.planner.fraction if settings.planner.fraction < 1 and not setup.task.binding else None,
            "start": self.start.output.folder,
            "is_tiny": self.start.own_settings(settings).name == TINY,
            "games": setup.cases_on("train") if setup.population.plays_games else None,
            "validation": setup.validating.cases_on("valid") if setup.task.binding else None,
        }


@dataclass(frozen=True)
class Reinforce(Prodsp):
    """What is left of PPO with one pass, and no clip, KL charge or value head. It is paid for the outcome alone,
    whatever ProDSP's reward is set to."""

    failure: float
    seeks_hard_personas: bool = False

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
        label, shared = f"REINFORCE, {self.agent}", self._shared(setup, reward)
        return ReinforceStage(
            ppo=ppo, reward=reward, label=label, seeks_hard_personas=self.seeks_hard_personas, **shared
        )


_planner = partial(Trained, load=load_planner)
T5 = Supervised(_planner("planner-supervised", ["planner"]))
_ENCODER = Encoder(_planner("encoder-supervised", ["encoder"]))
PRODSP = Prodsp("prodsp", T5, _planner("planner", ["warmup", "planner", "ppo"]))
PPDPP = Reinforce("ppdpp", _ENCODER, _planner("ppdpp", ["warmup", "encoder", "ppdpp"]), PPDPP_TURN_REWARD)
TRIP = Reinforce("trip", _ENCODER, _planner("trip", ["warmup", "encoder", "trip"], advised=True), -1.0, True)
