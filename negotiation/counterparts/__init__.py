"""The other side of a dialogue: played by a model with a persona, or by fixed rules."""

from negotiation.counterparts.llm import LlmPopulation
from negotiation.counterparts.population import Population
from negotiation.counterparts.rules import RulePopulation

POPULATIONS: dict[str, type[Population]] = {"rules": RulePopulation, "llm": LlmPopulation}
"""By the name in `counterpart`. `auto` takes the first that fits the task."""
