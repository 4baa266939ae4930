"""Mining and DPO can repeat, each time from the latest policy. The last round's results stand at the folder's top."""

from dataclasses import replace
from typing import Any

from negotiation.agents.catalogue import Trained
from negotiation.core.errors import UserError
from negotiation.methods.base import Method
from negotiation.methods.dmna.dpo import Dpo
from negotiation.methods.dmna.mining import Mining
from negotiation.methods.warmup.method import WARMUP
from negotiation.stage.base import Stage
from negotiation.stage.roles import Roles, weights_of
from negotiation.stage.setup import Setup


class Dmna(Method):
    output = Trained("policy", ["warmup", "train"], role="policy", stand_in="reference")

    def stages(self, setup: Setup) -> list[Stage]:
        settings, stages, after = setup.settings, WARMUP.stages(setup), ["warmup"]
        if settings.data.pairs and settings.rounds > 1:
            raise UserError("With data.pairs nothing is mined, so rounds must be 1.")
        shared: dict[str, Any] = {"seed": settings.seed, "rounds": settings.rounds, "warmup": settings.warmup.source}
        start = setup.role("reference")
        for number in range(1, settings.rounds + 1):
            suffix, folder = ("", "") if number == settings.rounds else (f"-{number}", f"rounds/{number}/")
            mining = Mining(
                name=f"mine{suffix}",
                outputs=[f"{folder}searches", f"{folder}pairs"],
                after=after,
                roles=Roles({"reference": start}, settings.engine, "reference") | setup.roles(setup.arena.roles),
                seat=setup.seat,
                arena=setup.arena.reading(["policy", "strategy_request", "prior", "options"], ["max_turns"]),
                search=settings.search,
                data=setup.training_data,
                round=number,
                most=setup.cap(settings.search.states),
                **shared,
            )
            tuning = Dpo(
                name=f"train{suffix}",
                outputs=[f"{folder}policy"],
                after=[*after, mining.name],
                roles=Roles(),
                seat=None if settings.data.pairs else setup.seat,
                train=settings.train,
                dpo=settings.dpo,
                actor=weights_of(settings.models.of("actor")),
                start=start,
                file=settings.data.pairs,
                mined=mining.outputs[-1],
                **shared,
            )
            stages += [tuning] if settings.data.pairs else [mining, tuning]
            start, after = replace(start, output=tuning.outputs[0]), ["warmup", tuning.name]
        return stages
