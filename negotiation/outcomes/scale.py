"""The counterpart's state, judged on a scale."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from negotiation.config import Section
from negotiation.core.dialogue import Dialogue, Scenario, Verdict
from negotiation.language.answers import Option
from negotiation.outcomes.base import Judge, Outcome


class Level(Section):
    name: str
    text: str
    value: float


class ScaleOutcome(Outcome):
    """Success rests on the top level's probability, or on the mean."""

    question: str
    levels: tuple[Level, ...] = Field(min_length=2, max_length=20)
    success: Literal["top", "mean"]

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
        succeeded = (top if self.success == "top" else score) > judge.threshold
        return Verdict("success" if succeeded else "open", choice.estimator, score=score, probability=top)

    def worth(self, scenario: Scenario, role: str, verdict: Verdict) -> float | None:
        return verdict.score
