"""The other side of a dialogue: a model with a persona, coded rules, or a mixture of populations."""

from negotiation.agents.counterparts.fitted import Fitted
from negotiation.agents.counterparts.league import KINDS, Crowd, League, People, Rules
from negotiation.agents.counterparts.llm import LlmPopulation
from negotiation.agents.counterparts.population import Population

POPULATIONS: dict[str, type[Population]] = {
    "league": League,
    **dict.fromkeys(KINDS, League),
    "rules": Rules,
    "people": People,
    "crowd": Crowd,
    "llm": LlmPopulation,
    "fitted": Fitted,
}
"""By the name in `counterpart`. `auto` takes the first that fits the task."""


def population_named(name: str) -> type[Population] | None:
    if Crowd.name.fullmatch(name):
        return Crowd
    # `people` has its own version and fits fewer tasks, so with other kinds it is a part of a mixture.
    return POPULATIONS.get(name) or (League if set(name.split("+")) <= KINDS.keys() - {"people"} else None)
