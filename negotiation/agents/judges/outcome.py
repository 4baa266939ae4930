"""The referee that is a model, and the settings under which it judges. The task's outcome says what it is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from negotiation.agents.judges.choice import Chooser
from negotiation.config import Settings, VoteSettings
from negotiation.core.dialogue import Dialogue, Verdict
from negotiation.core.protocols import Model
from negotiation.core.spec import Spec, keyed
from negotiation.language.answers import Choice, Examples, Option
from negotiation.tasks import Task


def verdict_prompts(task: Task) -> list[str]:
    # Format 1 holds the questions of its three kinds in every fingerprint.
    return ["observer", "options", "yes_or_no", "deal", "price", "split", "share", *task.outcome.questions]


@dataclass(frozen=True)
class OutcomeJudge:
    """A model as referee. With `veto`, a single vote for no deal is enough, as in PPDPP."""

    chooser: Chooser
    threshold: float = 0.5
    veto: bool = False

    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict | None:
        reader = _Reader(self.chooser, self.threshold, self.veto, dialogue)
        return await self.chooser.task.outcome.verdict(reader, dialogue, seed)


@dataclass(frozen=True)
class _Reader:
    """The questions that an outcome may put to the judge about one dialogue."""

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


_PPDPP_TURNS = 8
_PPDPP_VOTES = 10


def with_turn_cap(task: Task, settings: Settings) -> Task:
    cap = settings.eval.max_turns or (_PPDPP_TURNS if settings.protocol == "ppdpp" else task.max_turns)
    return replace(task, max_turns=cap)


@dataclass(frozen=True)
class Judging(Spec):
    """How a judge decides an episode. Figures from different protocols cannot be compared."""

    protocol: str
    threshold: float = keyed("eval.threshold")
    votes: VoteSettings = keyed(but=("prior_samples", "prior_temperature"))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.protocol, settings.eval.threshold, settings.votes)

    @classmethod
    def in_training(cls, votes: VoteSettings) -> Self:
        return cls("default", OutcomeJudge.threshold, votes)

    @property
    def votes_only(self) -> bool:
        return self.protocol == "ppdpp"

    def judge(self, task: Task, model: Model) -> OutcomeJudge:
        votes = self.votes.model_copy(update={"samples": _PPDPP_VOTES}) if self.votes_only else self.votes
        return OutcomeJudge(Chooser(task, model, votes, self.votes_only), self.threshold, veto=self.votes_only)
