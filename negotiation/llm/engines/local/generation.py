"""What a request asks of the engine, and the progress of each of its samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

from negotiation.llm.engines.local.sampling import Drawn, Sampling, draw, random_stream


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
class Result:
    samples: list[Sample]
    cached_tokens: int
