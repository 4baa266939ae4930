"""A distribution over a few options: the one operation behind priors, values, verdicts, votes and ratings."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from negotiation.config import VoteSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.protocols import ChatMessage, Model, Request
from negotiation.core.seeds import derive_seed, random_for
from negotiation.language.answers import LETTERS, YES_OR_NO, Choice, Option, read_answer
from negotiation.tasks.task import Task
from negotiation.tasks.templates import with_request


@dataclass(frozen=True)
class Chooser:
    """A model that is asked to choose among options, by log-probabilities or by votes."""

    task: Task
    model: Model
    votes: VoteSettings
    votes_only: bool = False

    async def choose(
        self, question: list[ChatMessage], options: Sequence[Option], seed: int, as_prior: bool = False
    ) -> Choice | None:
        """How the model's belief is spread over the options, in their order. None if no answer could be read."""
        # Small models favour some letters, so no option keeps its letter from one question to the next.
        order = random_for(seed, "order").sample(range(len(options)), len(options))
        shown = [options[index] for index in order]
        lettered = [(letter, option.text) for letter, option in zip(LETTERS, shown, strict=False)]
        chat = with_request(question, self.task.prompt("options", options=lettered))
        choice = await self._estimate(chat, shown, seed, lettered=True, as_prior=as_prior)
        if choice is None:
            return None
        return Choice(tuple(choice.probabilities[order.index(index)] for index in range(len(shown))), choice.estimator)

    async def yes_or_no(self, question: list[ChatMessage], seed: int) -> Choice | None:
        """The belief in yes and in no, asked for in those words. With two letters, a small model's liking for one of
        them outweighs what it knows, and shuffling the letters turns its answer into a coin's."""
        chat = with_request(question, self.task.prompt("yes_or_no"))
        return await self._estimate(chat, YES_OR_NO, seed, lettered=False)

    async def in_words(self, question: list[ChatMessage], options: Sequence[Option], seed: int) -> Choice | None:
        """The belief in options that are not shown. An answer that names none of them is no vote.

        Unless the estimator is votes, the model's likeliest answer comes first, and is enough if it can be read.
        """
        if self.model.abilities.estimator == "logprobs" and not self.votes_only:
            response = await self.model.complete(Request(question, seed, self.model.abilities.answer_tokens, 0.0))
            if (named := read_answer(response.answers[0], options, False)) is not None:
                return _shares([index == named for index in range(len(options))], "logprobs")
        return _shares(await self._count_votes(question, options, seed, lettered=False, as_prior=False), "votes")

    async def _estimate(
        self, chat: list[ChatMessage], options: Sequence[Option], seed: int, lettered: bool, as_prior: bool = False
    ) -> Choice | None:
        estimator, weights = "logprobs", None
        if self.model.abilities.estimator == "logprobs" and not self.votes_only:
            response = await self.model.complete(Request(chat, seed, max_tokens=1, temperature=1.0, logprobs=True))
            weights = _masses(response.first_token, options, lettered)
        if weights is None or not any(weights) or sum(weights) < self.votes.min_mass:
            estimator, weights = "votes", await self._count_votes(chat, options, seed, lettered, as_prior)
        return _shares(weights, estimator)

    async def _count_votes(
        self, chat: list[ChatMessage], options: Sequence[Option], seed: int, lettered: bool, as_prior: bool
    ) -> list[float]:
        votes = self.votes
        n, temperature = (
            (votes.prior_samples, votes.prior_temperature) if as_prior else (votes.samples, votes.temperature)
        )
        response = await self.model.complete(Request(chat, seed, self.model.abilities.answer_tokens, temperature, n=n))
        readings = [read_answer(text, options, lettered) for text in response.answers]
        counts = [float(readings.count(index)) for index in range(len(options))]
        return [count + 1 for count in counts] if as_prior and any(counts) else counts


def _shares(weights: Sequence[float], estimator: str) -> Choice | None:
    total = sum(weights)
    return Choice(tuple(weight / total for weight in weights), estimator) if total else None


def _masses(first_token: Mapping[str, float], options: Sequence[Option], lettered: bool) -> list[float]:
    labels = LETTERS[: len(options)] if lettered else [option.text.lower() for option in options]
    masses = dict.fromkeys(labels, 0.0)
    for token, logprob in first_token.items():
        if (label := (token if lettered else token.lower()).strip(" \n(*.)")) in masses:
            masses[label] += math.exp(logprob)
    return list(masses.values())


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
