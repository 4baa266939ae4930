"""What a request asks of the engine, and how each of its samples grows, one drawn token at a time."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from negotiation.llm.engines.exchange import Drawn

_GREEDY_BELOW = 1e-5
_BLOCK = 256
_USUAL_NUCLEUS = 256


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_p: float = 1.0
    top_logprobs: int | None = None
    """How many alternatives to report. None asks for no log-probabilities at all."""


def random_stream(seed: int | None, sample: int) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else random.Random(f"{seed}/{sample}").getrandbits(128))


def draw(logits: Tensor, sampling: Sampling, stream: np.random.Generator, allowed: Sequence[int] | None) -> Drawn:
    """Draws a token. Log-probabilities are taken after the restriction to `allowed`, before temperature and top_p."""
    if allowed is not None:
        logits = logits[list(allowed)]
    if sampling.temperature < _GREEDY_BELOW:
        index = int(logits.numpy().argmax())
    else:
        probabilities = torch.softmax(logits / sampling.temperature, dim=0)
        index = _pick(_nucleus(probabilities, sampling.top_p), stream)
    tokens = range(len(logits)) if allowed is None else allowed
    if sampling.top_logprobs is None:
        return Drawn(tokens[index])
    logprobs = torch.log_softmax(logits, dim=0)
    values, places = logprobs.topk(min(sampling.top_logprobs, len(logprobs)))
    alternatives = zip((tokens[place] for place in places.tolist()), values.tolist(), strict=True)
    return Drawn(tokens[index], float(logprobs[index]), tuple(alternatives))


def _nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    if top_p >= 1:
        return probabilities
    # Sorting the whole vocabulary for each sample would cost as much as a small model's forward pass.
    values, places = probabilities.topk(min(_USUAL_NUCLEUS, len(probabilities)))
    if values.sum() < top_p:
        values, places = probabilities.sort(descending=True)
    kept = int((values.cumsum(0) < top_p).sum()) + 1
    return torch.zeros_like(probabilities).index_put_((places[:kept],), values[:kept])


def _pick(weights: Tensor, stream: np.random.Generator) -> int:
    """Draws an index by its weight: an exponential race among blocks of tokens, then another within the winner.

    Rounding differs with the batch, and changes a race's winner only in a near tie, where it would shift every boundary
    of a cumulative sum. Two levels need hundreds of random numbers, not one for each token.
    """
    blocks = torch.nn.functional.pad(weights, (0, -len(weights) % _BLOCK)).view(-1, _BLOCK).numpy()
    block = int((blocks.sum(axis=1) / stream.standard_exponential(len(blocks))).argmax())
    return block * _BLOCK + int((blocks[block] / stream.standard_exponential(_BLOCK)).argmax())


@dataclass(frozen=True)
class Generation:
    prompt: Sequence[int]
    max_tokens: int
    end_tokens: frozenset[int]
    adapter: str | None = None
    sampling: Sampling = field(default_factory=Sampling)
    n: int = 1
    seed: int | None = None
    choices: Sequence[Sequence[int]] | None = None
    """If given, a sample is one of these token sequences."""
    should_stop: Callable[[Sequence[int]], bool] | None = None
    """Sees a sample's tokens after each new one."""


class Sample:
    def __init__(self, generation: Generation, index: int) -> None:
        self.generation = generation
        self.tokens = list(generation.prompt)
        self.drawn: list[Drawn] = []
        self.finish_reason: Literal["stop", "length"] | None = None
        self._stream = random_stream(generation.seed, index)
        self._take_forced_tokens()

    @property
    def output(self) -> list[int]:
        return self.tokens[len(self.generation.prompt) :]

    def advance(self, logits: Tensor) -> None:
        self._append(draw(logits, self.generation.sampling, self._stream, self._allowed()))
        self._take_forced_tokens()

    def _take_forced_tokens(self) -> None:
        while self.finish_reason is None and (allowed := self._allowed()) and len(allowed) == 1:
            alternatives = ((allowed[0], 0.0),) if self.generation.sampling.top_logprobs else ()
            self._append(Drawn(allowed[0], 0.0, alternatives))

    def _remainders(self) -> list[Sequence[int]]:
        """What is left of each choice that the output so far can still become."""
        output = self.output
        choices = self.generation.choices or ()
        return [choice[len(output) :] for choice in choices if list(choice[: len(output)]) == output]

    def _allowed(self) -> list[int] | None:
        if self.generation.choices is None:
            return None
        # Where one choice is the start of another, the model takes the shorter by ending its turn.
        return sorted({token for rest in self._remainders() for token in rest[:1] or self.generation.end_tokens})

    def _append(self, drawn: Drawn) -> None:
        generation = self.generation
        self.tokens.append(drawn.token)
        self.drawn.append(drawn)
        if (
            drawn.token in generation.end_tokens
            or (generation.choices is not None and not any(self._remainders()))
            or (generation.should_stop is not None and generation.should_stop(self.output))
        ):
            self.finish_reason = "stop"
        elif len(self.drawn) >= generation.max_tokens:
            self.finish_reason = "length"


@dataclass(frozen=True)
class Generated:
    samples: list[Sample]
    cached_tokens: int
