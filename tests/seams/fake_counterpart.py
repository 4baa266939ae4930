"""A population of sellers who take any offer."""

from dataclasses import dataclass

from negotiation import Move, amounts_in
from negotiation.agents.counterparts.population import Population
from negotiation.core.dialogue import Act


@dataclass(frozen=True)
class Pushover:
    async def act(self, dialogue, seed):
        offers = amounts_in(dialogue.messages[-1].text, near=dialogue.scenario.facts["list_price"])
        return Move("Take it.", act=Act("accept", {"price": offers[-1]})) if offers else Move("Name a price.")


class Pushovers(Population):
    sends_acts = True

    def member(self, task, scenario, persona, seed, models):
        return Pushover()
