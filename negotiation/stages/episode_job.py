"""What an evaluation actor does with one case: play it, rate it, and make a row of it."""

import asyncio
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from negotiation.agents.catalogue import design_of
from negotiation.client.meter import Meter
from negotiation.config import Settings
from negotiation.counterparts.personas import Persona
from negotiation.counterparts.population import Population
from negotiation.dialogue import Message, Scenario
from negotiation.episode import Episode, Turn, play
from negotiation.errors import ItemStopped
from negotiation.evaluation.protocol import evaluation_judge
from negotiation.judges.choice import Chooser
from negotiation.judges.quality import rate
from negotiation.offers import is_plausible
from negotiation.protocols import Models
from negotiation.runtime.cluster import node_id
from negotiation.seeds import derive_seed
from negotiation.stages.prodsp.planners import planner_in
from negotiation.tasks import Task


@dataclass(frozen=True)
class Case:
    agent: str
    index: int
    scenario: Scenario
    persona: Persona


@dataclass(frozen=True)
class EpisodeJob:
    task: Task
    settings: Settings
    run_folder: Path = Path()

    async def __call__(self, case: Case, models: Models) -> dict[str, Any]:
        task, scenario = self.task, case.scenario
        # The agent's name is not in the seed: all agents meet the same counterpart, with the same luck.
        seed = derive_seed(self.settings.seed, "episode", case.index)
        agent_meter, world_meter = Meter(models), Meter(models)
        episode = await self._play(case, agent_meter.models, world_meter.models, seed)
        ratings = await asyncio.gather(*(self._rate(turn, world_meter.models, seed) for turn in episode.turns))
        verdict = episode.turns[-1].verdict if episode.success else None
        price, sl = verdict.price if verdict else None, None
        if task.price and episode.success is not None:
            sl = 0.0 if price is None else task.price.sale_to_list(scenario, task.agent, price)
        return {
            "agent": case.agent,
            "index": case.index,
            "scenario_id": scenario.id,
            "listing": scenario.listing,
            "facts": scenario.facts,
            "persona_type": case.persona.type,
            "persona": case.persona.description,
            "stop": episode.stop,
            "success": episode.success,
            "turns": len(episode.turns),
            "max_turns": task.max_turns,
            "price": price,
            "sl": sl,
            "opening": [asdict(message) for message in episode.opening.messages],
            "transcript": [self._turn(turn, quality) for turn, quality in zip(episode.turns, ratings, strict=True)],
            "agent_usage": agent_meter.usage,
            "usage": world_meter.usage,
            "node": node_id(),
        }

    async def _play(self, case: Case, agent_models: Models, models: Models, seed: int) -> Episode:
        task, settings = self.task, self.settings
        design = design_of(case.agent, settings)
        planner = planner_in(self.run_folder / design.planner) if design.planner else None
        agent = design.build(task, settings, agent_models, planner)
        judge = evaluation_judge(task, settings, models["judge"]) if settings.counterpart == "llm" else None
        try:
            counterpart = await Population(task, settings, models).meet(case.scenario, case.persona, seed)
        except ItemStopped as stopped:
            return Episode(task.opening(case.scenario), (), stopped.reason)
        return await play(task, case.scenario, agent, counterpart, judge, seed)

    async def _rate(self, turn: Turn, models: Models, seed: int) -> dict[str, float | None]:
        task = self.task
        if not self.settings.eval.quality:
            return {}
        said = task.view(turn.before.then(Message(task.agent, turn.move.text)), None)
        try:
            judge = Chooser(task, models["judge"], self.settings.votes)
            return await rate(judge, said, derive_seed(seed, task.turns(said)), task.spec.quality)
        except ItemStopped:
            return dict.fromkeys(task.spec.quality)

    def _turn(self, turn: Turn, quality: dict[str, float | None]) -> dict[str, Any]:
        row = asdict(turn.move) | {"reply": turn.reply, "verdict": turn.verdict and asdict(turn.verdict)}
        row |= {"quality": quality, "seconds": turn.seconds}
        if price := self.task.price:
            anchor = price.anchor_of(turn.before.scenario)
            for column, offer in zip(("offer", "reply_offer"), price.offers(turn.after)[-2:], strict=True):
                row[column] = offer if offer is not None and is_plausible(offer, anchor) else None
        return row
