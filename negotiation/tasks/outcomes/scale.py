"""An outcome that a judge rates on a scale, such as how the counterpart feels."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from negotiation.config import Section
from negotiation.core.dialogue import Dialogue, Scenario, Verdict
from negotiation.language.answers import Option
from negotiation.tasks.outcomes.base import Judge, Names, Outcome


class Level(Section):
    name: str
    text: str
    value: float
    ends: bool = False


class ScaleOutcome(Outcome):
    """A rating among `levels`. Success rests on the top one's probability or the mean; one that `ends` fails."""

    question: str
    levels: tuple[Level, ...] = Field(min_length=2, max_length=20)
    success: Literal["top", "mean"]
    ask_strategy: str | None = None
    agreed_labels: tuple[str, ...] = ()

    version = 2

    @property
    def names(self) -> Names:
        return Names(closing_strategy=self.ask_strategy, closing_labels=self.agreed_labels)

    def is_closed(self, dialogue: Dialogue) -> bool:
        return any(message.strategy in self.agreed_labels for message in dialogue.messages)

    @property
    def least_worth(self) -> float:
        return min(0.0, *(level.value for level in self.levels))

    @property
    def templates(self) -> dict[str, str]:
        return {"question": self.question} | {f"levels.{n}.text": level.text for n, level in enumerate(self.levels)}

    def options(self, filled: Callable[[str], str] = str) -> list[Option]:
        return [Option.named(level.name, filled(level.text)) for level in self.levels]

    async def verdict(self, judge: Judge, dialogue: Dialogue, seed: int) -> Verdict | None:
        choice = await judge.choose(judge.fill(self.question), self.options(judge.fill), seed)
        if choice is None:
            return None
        values = [level.value for level in self.levels]
        # Rounded, so that votes whose mean is exactly the threshold do not pass it by a float's error.
        score, top = round(choice.expectation(values), 9), choice.probabilities[values.index(max(values))]
        beliefs = list(zip(self.levels, choice.probabilities, strict=True))
        # Where a level is worth just the threshold, any sliver of belief in a higher one would lift the mean over it.
        # Log-probabilities always have such a sliver and votes seldom do, so most of the belief must lie above it too.
        mostly_above = judge.veto or sum(share for level, share in beliefs if level.value > judge.threshold) > 0.5
        if top > judge.threshold if self.success == "top" else score > judge.threshold and mostly_above:
            return Verdict("success", choice.estimator, score=score, probability=top)
        is_over = sum(share for level, share in beliefs if level.ends) > 0.5
        return Verdict("failure" if is_over else "open", choice.estimator, score=score, probability=top)

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        return verdict.score
