"""How a search's rollouts go on after the move that it values."""

import asyncio
from collections.abc import Mapping
from random import Random
from typing import Any

from negotiation.agents.acts.deciders import Choosing
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.surrogate import Surrogate
from negotiation.core.dialogue import Dialogue
from negotiation.game.game import Game, rewards_of
from negotiation.game.schedules import Script, exploring
from negotiation.game.seats import MOVES, Figures
from negotiation.game.table import Acts
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint

ASKED_DIALOGUES = 100
_TRIAL_CASES = 500
# Rollouts that go on with the script teach the same moves in every round, so a policy just behind it would stay there.
_LEAST_OF_THE_SCRIPTS = 0.85


async def surrogate_for(endpoint: Endpoint, cases: Cases, script: Script) -> dict[str, Any]:
    """The policy's move is asked for at each turn of some dialogues, and a tree is fitted to the answers. It is used
    unless it does much worse on training cases than the tuned script."""
    async with connect({"policy": endpoint}) as models:
        policy = Choosing(cases.task, models["policy"], 0.0, figures_only=True)

        async def asked(number: int, game: Game) -> list[tuple[Figures, str]]:
            acts, seen = list[Acts](), []
            explorer = exploring(lambda seats: acts[-1], Random(number))
            while game.is_under_way:
                decision = await policy.decide(Dialogue(cases.scenarios[0]), view := game.view, number)
                seen.append((view.figures, move := decision.choice or "offer-0"))
                acts.append(view.seats.move(MOVES.index(move)))
                game = game.step(explorer(view.seats))
            return seen

        games = map(Game.reset, cases.drawn(ASKED_DIALOGUES, "asked"))
        answers = [each for seen in await asyncio.gather(*(asked(*each) for each in enumerate(games))) for each in seen]
    if not answers:
        return {"used": False}
    surrogate = Surrogate.fitted([figures for figures, _ in answers], [move for _, move in answers])
    trial = cases.drawn(_TRIAL_CASES, "trial")
    own, scripts = (float(rewards_of(trial, rule).mean()) for rule in (surrogate, script))
    return {"used": own > _LEAST_OF_THE_SCRIPTS * scripts, "se": own, "script_se": scripts, "nodes": surrogate.nodes}


def onward_rule(surrogate: Mapping[str, Any] | None, script: Script) -> Surrogate | Script:
    return Surrogate(surrogate["nodes"]) if surrogate and surrogate["used"] else script
