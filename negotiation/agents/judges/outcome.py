"""The referee that is a model. The task's outcome says what it is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.agents.judges.choice import Chooser
from negotiation.core.dialogue import Dialogue, Verdict
from negotiation.language.answers import Choice, Examples, Option
from negotiation.tasks.task import Task


def verdict_prompts(task: Task) -> list[str]:
    # Format 1 holds the questions of its three kinds in every fingerprint.
    return ["observer", "options", "yes_or_no", "deal", "price", "split", "share", *task.outcome.questions]


@dataclass(frozen=True)
class OutcomeJudge:
    """With `veto`, a single vote for no deal is enough, as in PPDPP."""

    chooser: Chooser
    threshold: float = 0.5
    veto: bool = False

    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict | None:
        reader = _Reader(self.chooser, self.threshold, self.veto, dialogue)
        return await self.chooser.task.outcome.verdict(reader, dialogue, seed)


@dataclass(frozen=True)
class _Reader:
    chooser: Chooser
    threshold: float
    veto: bool
    dialogue: Dialogue

    def prompt(self, name: str, **values: object) -> str:
        return self.chooser.task.prompt(name, **values)

    def fill(self, template: str) -> str:
        return self.chooser.task.fill(template, self.dialogue.scenario, None)

    async def agreement(self, question: str, seed: int, examples: Examples | None = None) -> Verdict | None:
        task = self.chooser.task
        chat = task.after_examples(examples, self.dialogue) if examples else task.observing(self.dialogue, question)
        choice = await self.chooser.yes_or_no(chat, seed)
        if choice is None:
            return None
        yes, no = choice.probabilities
        agreed = yes > self.threshold and not (self.veto and no > 0)
        return Verdict("success" if agreed else "open", choice.estimator, probability=yes)

    async def choose(self, question: str, options: Sequence[Option], seed: int, shown: bool = True) -> Choice | None:
        ask = self.chooser.choose if shown else self.chooser.in_words
        return await ask(self.chooser.task.observing(self.dialogue, question), options, seed)
