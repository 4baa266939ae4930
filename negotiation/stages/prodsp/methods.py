"""ProDSP, PPDPP and TRIP share one way of training: a supervised planner, improved on played dialogues."""

from dataclasses import dataclass

from negotiation.config import Settings
from negotiation.config.planner import PlannerSettings, PpoSettings

_PPDPP_DISCOUNT = 0.999
_NEVER_CLIPS = 1e9


@dataclass(frozen=True)
class Supervised:
    stage: str
    output: str

    def settings(self, settings: Settings) -> PlannerSettings:
        if self == T5:
            return settings.planner
        return settings.planner.model_copy(
            update=settings.encoder.model_dump(exclude={"reinforce_rate"}) | {"lookahead": 1}
        )


@dataclass(frozen=True)
class Method:
    agent: str
    stage: str
    output: str
    start: Supervised

    def settings(self, settings: Settings) -> PpoSettings:
        if self == PRODSP:
            return settings.ppo
        # REINFORCE is what is left of PPO with one pass, and no clip, KL charge or value head.
        return PpoSettings(
            **settings.ppo.model_dump(include={"updates", "episodes", "batch_size", "shuffled"}),
            epochs=1,
            learning_rate=settings.encoder.reinforce_rate,
            clip=_NEVER_CLIPS,
            discount=_PPDPP_DISCOUNT,
            gae_lambda=1,
            kl_weight=0,
            value_weight=0,
        )


T5, ENCODER = Supervised("planner", "planner-supervised"), Supervised("encoder", "encoder-supervised")
PRODSP = Method("prodsp", "ppo", "planner", T5)
PPDPP, TRIP = Method("ppdpp", "ppdpp", "ppdpp", ENCODER), Method("trip", "trip", "trip", ENCODER)
METHODS = (PRODSP, PPDPP, TRIP)


def stages_behind(output: str) -> list[str]:
    """The stages that made a planner's folder, the supervised one first."""
    return next(([each.start.stage, each.stage] for each in METHODS if each.output == output), [T5.stage])
