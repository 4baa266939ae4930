"""What a judge makes of the agent's last message: ratings from 1 to 5, and its strategy."""

import asyncio
from collections.abc import Mapping, Sequence

from negotiation.agents.judges.choice import Chooser
from negotiation.core.dialogue import Dialogue
from negotiation.core.seeds import derive_seed
from negotiation.language.answers import Option

_RATINGS = {1: "very poor", 2: "poor", 3: "fair", 4: "good", 5: "excellent"}
RATING_OPTIONS = [
    Option(f"{rating} ({word})", rf"(?<![\d./])(?<!of ){rating}(?!\.?\d)|(?<!very )\b{word}\b")
    for rating, word in _RATINGS.items()
]


async def rate(chooser: Chooser, dialogue: Dialogue, seed: int, aspects: Mapping[str, str]) -> dict[str, float | None]:
    """The expected rating on each aspect; None where it could not be read."""
    task = chooser.task

    async def on(name: str, aspect: str) -> float | None:
        question = task.observing(dialogue, task.prompt("quality", aspect=task.fill(aspect, dialogue.scenario, None)))
        choice = await chooser.choose(question, RATING_OPTIONS, derive_seed(seed, name))
        return choice.expectation(list(_RATINGS)) if choice else None

    ratings = await asyncio.gather(*(on(name, aspect) for name, aspect in aspects.items()))
    return dict(zip(aspects, ratings, strict=True))


async def strategy_in(chooser: Chooser, dialogue: Dialogue, seed: int) -> Sequence[float] | None:
    """The odds of each of the task's strategies, for a message that names none."""
    task = chooser.task
    options = [Option.named(name, f"{name}: {meaning}") for name, meaning in task.meanings(dialogue.scenario).items()]
    choice = await chooser.choose(task.observing(dialogue, task.prompt("strategy_used")), options, seed)
    return choice.probabilities if choice else None
