"""DMNA: rounds of mining and DPO, each from the latest policy. The last round's results are at the folder's top."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from negotiation.agents.design import Trained
from negotiation.agents.search.game_world import search_fingerprint
from negotiation.config import Settings
from negotiation.core.errors import UserError
from negotiation.methods.base import Method
from negotiation.methods.dmna.dpo import Dpo, are_prose, pairs_in
from negotiation.methods.dmna.mining import Mining
from negotiation.methods.warmup.method import WARMUP
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.base import Stage
from negotiation.stages.endpoints import Role, Roles, weights_of
from negotiation.stages.setup import Setup


class Dmna(Method):
    output = Trained("policy", ["warmup", "train"], role="policy", fallback="reference")

    def output_in(self, settings: Settings, folder: RunFolder) -> Trained:
        if settings.acts == "binding" and settings.data.pairs:
            return replace(self.output, prose=are_prose(pairs_in(settings.data.pairs, "pairs")))
        return replace(self.output, prose=bool(folder.stages.get("train", {}).get("summary", {}).get("prose")))

    def stages(self, setup: Setup) -> list[Stage]:
        settings, stages, after = setup.settings, WARMUP.stages(setup), ["warmup"]
        if settings.data.pairs and settings.rounds > 1:
            raise UserError("With data.pairs nothing is mined, so rounds must be 1.")
        shared: dict[str, Any] = {"seed": settings.seed, "rounds": settings.rounds, "warmup": settings.warmup.source}
        start, opponents = setup.role("reference"), setup.after_opponents(self.output)
        design, writing, roles = None, {}, setup.arena.roles
        prompts: Sequence[str] = ["policy", "strategy_request", "prior", "options"]
        if setup.task.binding:
            design = setup.design("dmna-no-dpo", worded=setup.population.reads_words)
            writing = {"writer": setup.role(design.worder)} if design.worder else {}
            design = replace(design, critics=0, rounds=None, worder=design.worder and "writer")
            prompts, roles = design.prompts, [*roles, *["reader"] * design.has_a_reader]
        in_games = setup.population.plays_games and not setup.mined_in_dialogues
        imagined = setup.imagined if in_games else None
        valid = setup.validating.cases_on("valid")
        of_moves = design and not (settings.data.pairs and setup.trained["tuned"].prose)
        for number in range(1, settings.rounds + 1):
            suffix, folder = ("", "") if number == settings.rounds else (f"-{number}", f"rounds/{number}/")
            searching = _meeting({name: setup.role(name) for name in roles}, start)
            validating = replace(valid.roles, by_name=_meeting(valid.roles.by_name, start))
            mining = Mining(
                name=f"mine{suffix}",
                outputs=[f"{folder}searches", f"{folder}pairs"],
                after=[*after, *opponents],
                roles=Roles({"reference": start} | writing | searching, settings.engine, "reference"),
                seat=setup.seat,
                arena=setup.arena.reading(prompts, ["max_turns"]),
                design=design,
                imagined=imagined,
                searched_by=search_fingerprint(imagined) if design else {},
                search=settings.search,
                selection=setup.selection,
                lines=None if setup.task.has_a_deal else setup.design("dmna-no-dpo").lines,
                data=setup.training_data,
                round=number,
                most=setup.cap(settings.search.states),
                **shared,
            )
            tuning = Dpo(
                name=f"train{suffix}",
                outputs=[f"{folder}policy"],
                after=[*after, *opponents, mining.name],
                roles=Roles(),
                seat=None if settings.data.pairs else setup.seat,
                train=settings.train,
                dpo=settings.dpo,
                actor=weights_of(settings.models.of("actor")),
                start=start,
                file=settings.data.pairs,
                mined=mining.outputs[-1],
                first_round=number == 1,
                validation=replace(valid, roles=validating) if of_moves else None,
                **shared,
            )
            stages += [tuning] if settings.data.pairs else [mining, tuning]
            start, after = replace(start, output=tuning.outputs[0]), ["warmup", tuning.name]
        return stages


def _meeting(roles: Mapping[str, Role], start: Role) -> dict[str, Role]:
    """The opponents' roles in a round. Against its own agent, a round meets the policy that it starts from."""
    return {name: start if role.output == Dmna.output.folder else role for name, role in roles.items()}
