"""How a search's rollouts go on after the move that it values."""

import asyncio
from collections.abc import Mapping
from random import Random
from statistics import fmean
from typing import Any

from negotiation.agents.stand_in import StandIn
from negotiation.binding.deciders import Choosing
from negotiation.client.chat import connect
from negotiation.client.endpoint import Endpoint
from negotiation.core.dialogue import Act, Dialogue
from negotiation.counterparts.cases import Cases
from negotiation.deals.bout import Bout
from negotiation.deals.menu import View
from negotiation.deals.schedules import Script, exploring

ASKED_DIALOGUES = 100
_TRIAL_CASES = 500
# Rollouts that go on with the script teach the same moves in every round, so a policy just behind it would stay there.
_LEAST_OF_THE_SCRIPTS = 0.85


async def stand_in_for(endpoint: Endpoint, cases: Cases, script: Script) -> dict[str, Any]:
    """The policy's move is asked for at each turn of some dialogues, and a tree is fitted to the answers. It is used
    unless it does much worse on training cases than the tuned script."""
    views: list[View] = []
    moves: list[str] = []
    async with connect({"policy": endpoint}) as models:
        policy = Choosing(cases.task, models["policy"], 0.0, figures_only=True)

        async def asked(number: int, bout: Bout) -> list[tuple[View, str]]:
            acts, seen = list[Act](), []
            explorer = exploring(lambda view: acts[-1], Random(number))
            while bout.table.status == "open":
                decision = await policy.decide(Dialogue(cases.scenarios[0]), view := bout.view, number)
                seen.append((view, decision.choice or "offer-0"))
                acts.append(decision.act or view.fallback)
                bout = bout.after(explorer(view))
            return seen

        for seen in await asyncio.gather(*(asked(*each) for each in enumerate(cases.bouts(ASKED_DIALOGUES, "asked")))):
            views, moves = [*views, *(view for view, _ in seen)], [*moves, *(move for _, move in seen)]
    if not views:
        return {"used": False}
    stand_in, bouts = StandIn.fitted(views, moves), cases.bouts(_TRIAL_CASES, "trial")
    own, scripts = (fmean(bout.played_out(rule).reward for bout in bouts) for rule in (stand_in, script))
    return {"used": own > _LEAST_OF_THE_SCRIPTS * scripts, "se": own, "script_se": scripts, "nodes": stand_in.nodes}


def onward_rule(stand_in: Mapping[str, Any] | None, script: Script) -> StandIn | Script:
    return StandIn(stand_in["nodes"]) if stand_in and stand_in["used"] else script
