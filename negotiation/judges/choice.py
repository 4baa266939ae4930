"""A distribution over a few options: the one operation behind priors, values, verdicts, votes and ratings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from negotiation.config import VoteSettings
from negotiation.judges.answers import LETTERS, Option, read_answer
from negotiation.protocols import ChatMessage, Model, Request
from negotiation.seeds import random_for
from negotiation.tasks.task import Task, with_request


@dataclass(frozen=True)
class Choice:
    probabilities: tuple[float, ...]
    estimator: str

    def expectation(self, values: Sequence[float]) -> float:
        return sum(probability * value for probability, value in zip(self.probabilities, values, strict=True))


@dataclass(frozen=True)
class Chooser:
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

        estimator, weights = "logprobs", None
        if self.model.abilities.estimator == "logprobs" and not self.votes_only:
            response = await self.model.complete(Request(chat, seed, max_tokens=1, temperature=1.0, logprobs=True))
            weights = _letter_masses(response.first_token, len(shown))
        if weights is None or not any(weights) or sum(weights) < self.votes.min_mass:
            estimator, weights = "votes", await self._count_votes(chat, shown, seed, as_prior)
        if not any(weights):
            return None
        total = sum(weights)
        return Choice(tuple(weights[order.index(index)] / total for index in range(len(options))), estimator)

    async def _count_votes(
        self, chat: list[ChatMessage], shown: list[Option], seed: int, as_prior: bool
    ) -> list[float]:
        votes = self.votes
        n, temperature = (
            (votes.prior_samples, votes.prior_temperature) if as_prior else (votes.samples, votes.temperature)
        )
        response = await self.model.complete(Request(chat, seed, self.model.abilities.answer_tokens, temperature, n=n))
        readings = [read_answer(text, shown) for text in response.texts]
        counts = [float(readings.count(index)) for index in range(len(shown))]
        return [count + 1 for count in counts] if as_prior and any(counts) else counts


def _letter_masses(first_token: Mapping[str, float], count: int) -> list[float]:
    masses = dict.fromkeys(LETTERS[:count], 0.0)
    for token, logprob in first_token.items():
        if (letter := token.strip(" \n(*.)")) in masses:
            masses[letter] += math.exp(logprob)
    return list(masses.values())
