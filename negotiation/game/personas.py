"""Twenty types of person, a Big Five trait by a decision style, with fifteen descriptions of each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from negotiation.core.seeds import random_for

TRAITS = {
    "openness": (
        "You are curious, and a fresh idea gets your attention.",
        "You like trying what you have not tried before, and routine bores you.",
        "You are imaginative, and happy to hear an unusual proposal.",
        "New points of view appeal to you, and you ask questions for the fun of it.",
        "You have wide interests and change your mind without embarrassment.",
    ),
    "conscientiousness": (
        "You are organised, and you keep to your plans and your budget.",
        "You take commitments seriously and expect the same of others.",
        "You are careful and thorough, and sloppiness puts you off.",
        "You prepare for everything and dislike acting on impulse.",
        "Doing things properly matters more to you than doing them fast.",
    ),
    "extraversion": (
        "You are talkative and warm up to strangers at once.",
        "You enjoy a lively exchange and say what you think.",
        "You are upbeat and like to lead a conversation.",
        "Company gives you energy, and you joke easily.",
        "You are bold and sociable, and you answer enthusiasm with enthusiasm.",
    ),
    "agreeableness": (
        "You are kind, and you want both sides to leave content.",
        "You trust people readily and dislike a quarrel.",
        "You are considerate and quick to sympathise.",
        "Saying no is hard for you when someone is friendly.",
        "You look for common ground and forgive a clumsy remark.",
    ),
    "neuroticism": (
        "You worry easily, above all about making a mistake.",
        "Pressure makes you tense, and you take remarks to heart.",
        "Your mood shifts quickly, and you often expect the worst.",
        "You are uneasy with strangers and need reassurance.",
        "You second-guess yourself and get irritable when unsure.",
    ),
}

STYLES = {
    "directive": (
        "You decide quickly and want people to get to the point.",
        "When choosing, you go by simple rules and clear results.",
        "You would rather settle a matter now than weigh every option.",
    ),
    "analytical": (
        "You decide slowly, after comparing facts and figures.",
        "Before choosing, you want evidence for each claim.",
        "You go through the details and the alternatives before you commit.",
    ),
    "conceptual": (
        "You decide by the big picture and the long run.",
        "When choosing, you look for a creative option that others have missed.",
        "What a choice stands for counts for more with you than its details.",
    ),
    "behavioural": (
        "You decide by how the people involved will feel.",
        "When choosing, you listen to others and try to keep the peace.",
        "Rapport with a person sways you more than an argument does.",
    ),
}

TYPES = len(TRAITS) * len(STYLES)
_TRAINING_FRAGMENTS = 3


@dataclass(frozen=True)
class Persona:
    """A personality: a Big Five trait, a decision style, and the words that describe them to a model."""

    trait: str
    style: str
    description: str

    @property
    def type(self) -> str:
        return f"{self.trait}/{self.style}"


@cache
def personas_of(type_index: int, held_out: bool) -> Sequence[Persona]:
    """The personas of one type. Six are held out for testing; search, training and validation use the other nine."""
    # 5 and 4 share no factor, so 20 indices give every pairing, and any short run of them is balanced.
    trait, style = list(TRAITS)[type_index % len(TRAITS)], list(STYLES)[type_index % len(STYLES)]
    fragments = TRAITS[trait][_TRAINING_FRAGMENTS:] if held_out else TRAITS[trait][:_TRAINING_FRAGMENTS]
    return [Persona(trait, style, f"{first} {second}") for first in fragments for second in STYLES[style]]


def assigned_persona(index: int, scenarios: int, seed: int, held_out: bool) -> Persona:
    """The persona of item `index`, where items go round the scenarios: types in turn, and another on each repeat."""
    type_index = index + index // math.lcm(scenarios, TYPES)
    return random_for(seed, "persona", index).choice(personas_of(type_index % TYPES, held_out))


def random_persona(seed: int) -> Persona:
    random = random_for(seed, "persona")
    return random.choice(personas_of(random.randrange(TYPES), held_out=False))


def hard_persona(success_rates: Mapping[str, Sequence[float]], seed: int, index: int) -> Persona:
    """TRIP's population: a type is drawn in proportion to how often the agent has failed against it."""
    types = [personas_of(each, held_out=False) for each in range(TYPES)]
    seen = [success_rates.get(personas[0].type, ()) for personas in types]
    # Smoothed, so that an unmet type counts as middling and none ever drops out.
    weights = [(len(rates) - sum(rates) + 1) / (len(rates) + 2) for rates in seen]
    random = random_for(seed, "persona", index)
    return random.choice(random.choices(types, weights)[0])
