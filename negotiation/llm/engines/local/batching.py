"""Generating by continuous batching: sequences join and leave between any two forward passes."""

import logging
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from negotiation.llm.engines.exchange import Drawn
from negotiation.llm.engines.local.model import Chunk, PackedModel, row_length
from negotiation.llm.engines.local.prefix_cache import PrefixCache

logger = logging.getLogger(__name__)

_PREFILL_TOKENS_PER_PASS = 1024
# Every row is as long as the longest, so beyond this length fewer sequences run at once.
_TOKENS_PER_ROW = 2048
_SHARED_TOKENS_WORTH_A_WAIT = 16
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


@dataclass(eq=False)
class Submission:
    """A generation that the engine has taken. Its `future` gives it back once all its samples are finished."""

    generation: Generation
    samples: list[Sample]
    future: "Future[Submission]"
    cached_tokens: int = 0

    def settle(self, error: Exception | None = None) -> None:
        # The second test also shuts out a cancellation from another thread.
        if self.future.done() or not self.future.set_running_or_notify_cancel():
            return
        if error is None:
            self.future.set_result(self)
        else:
            self.future.set_exception(error)


@dataclass(eq=False)
class _Sequence:
    """A sample as it runs. A request starts as one, and forks into one for each sample once its prompt is computed."""

    request: Submission
    sample: Sample
    forked: bool = False
    inherited: Tensor | None = None
    computed: int = 0

    @property
    def adapter(self) -> str | None:
        return self.request.generation.adapter

    @property
    def pending(self) -> int:
        return len(self.sample.tokens) - self.computed

    @property
    def over(self) -> bool:
        return self.sample.finish_reason is not None or self.request.future.done()


class Engine:
    def __init__(self, model: PackedModel, max_batch: int, cache_tokens: int, free_bytes: int) -> None:
        # A quarter for the cache, one for the rows, one for their copy as they grow, and one for all else.
        share = max(0, free_bytes // 4 // model.bytes_a_token)
        self._model = model
        self._max_batch = max_batch
        self._row_tokens = min(max_batch * _TOKENS_PER_ROW, share)
        self._cache = PrefixCache(min(cache_tokens, share))
        self._arrivals: SimpleQueue[Submission | None] = SimpleQueue()
        self._waiting: deque[_Sequence] = deque()
        # A running sequence's index is its row in the model.
        self._running: list[_Sequence] = []
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def submit(self, generation: Generation) -> Future[Submission]:
        """Queues a generation. Cancelling the future drops it before the next forward pass."""
        request = Submission(generation, [Sample(generation, index) for index in range(generation.n)], Future())
        if request.samples[0].finish_reason is None:
            self._arrivals.put(request)
        else:
            request.settle()
        return request.future

    def close(self) -> None:
        self._arrivals.put(None)
        self._thread.join()

    @torch.inference_mode()
    def _serve(self) -> None:
        while self._take_arrivals():
            try:
                self._retire()
                self._admit()
                self._step()
            except Exception as error:
                logger.exception("The batch failed")
                for sequence in self._running:
                    sequence.request.settle(error)
                self._running.clear()
        for sequence in (*self._running, *self._waiting):
            sequence.request.future.cancel()

    def _take_arrivals(self) -> bool:
        """Takes in new requests, and sleeps while there is nothing to do. Returns False once the engine is closed."""
        while not (self._running or self._waiting) or not self._arrivals.empty():
            request = self._arrivals.get()
            if request is None:
                return False
            self._waiting.append(_Sequence(request, request.samples[0]))
        return True

    def _retire(self) -> None:
        """Drops finished sequences. The last sequence fills each gap, so that the rows in use stay one block."""
        for row in reversed(range(len(self._running))):
            if self._running[row].over:
                last = self._running.pop()
                if row < len(self._running):
                    self._running[row] = last
                    self._states(row, last.computed).copy_(self._states(len(self._running), last.computed))

    def _admit(self) -> None:
        postponed = []
        while self._waiting and self._has_room_for(self._waiting[0]):
            sequence = self._waiting.popleft()
            if sequence.over:
                continue
            with _failing_only(sequence.request):
                known = self._known_states(sequence)
                if self._shares_a_prefill(sequence, sum(piece.shape[-2] for piece in known)):
                    postponed.append(sequence)
                else:
                    self._start(sequence, known)
        self._waiting.extendleft(reversed(postponed))

    def _has_room_for(self, sequence: _Sequence) -> bool:
        rows = len(self._running) + 1
        return rows == 1 or (
            rows <= self._max_batch
            and rows * row_length(_longest([*self._running, sequence])) <= self._row_tokens
            and sum(other.pending for other in self._running) < _PREFILL_TOKENS_PER_PASS
        )

    def _known_states(self, sequence: _Sequence) -> list[Tensor]:
        if sequence.inherited is not None:
            return [sequence.inherited]
        # The last token is always computed, for its logits.
        return self._cache.lookup(sequence.adapter, sequence.sample.tokens[:-1])

    def _shares_a_prefill(self, sequence: _Sequence, known: int) -> bool:
        """Whether a prompt under way will soon put more of this one in the cache."""
        length = known + _SHARED_TOKENS_WORTH_A_WAIT
        if length > min(len(sequence.sample.tokens), self._cache.capacity):
            return False
        prefix = sequence.sample.tokens[:length]
        return any(
            not other.forked and other.adapter == sequence.adapter and other.sample.tokens[:length] == prefix
            for other in self._running
        )

    def _start(self, sequence: _Sequence, known: list[Tensor]) -> None:
        row = len(self._running)
        self._model.reserve(row + 1, _longest([*self._running, sequence]), self._row_tokens)
        for piece in known:
            self._model.row(row).narrow(-2, sequence.computed, piece.shape[-2]).copy_(piece)
            sequence.computed += piece.shape[-2]
        if not sequence.forked:
            sequence.request.cached_tokens = min(sequence.computed, len(sequence.request.generation.prompt))
        sequence.inherited = None
        self._running.append(sequence)

    def _step(self) -> None:
        if not self._running:
            return
        self._model.reserve(len(self._running), _longest(self._running), self._row_tokens)
        chunks = [
            Chunk(row, s.computed, s.sample.tokens[s.computed : s.computed + _PREFILL_TOKENS_PER_PASS], s.adapter)
            for row, s in enumerate(self._running)
        ]
        try:
            together = self._model.forward(chunks)
        except Exception:
            logger.exception("A forward pass failed; running its sequences one by one")
            together = None
        for sequence, chunk in zip(self._running, chunks, strict=True):
            with _failing_only(sequence.request):
                logits = self._model.forward([chunk])[0] if together is None else together[chunk.row]
                self._advance(sequence, chunk, logits)

    def _advance(self, sequence: _Sequence, chunk: Chunk, logits: Tensor) -> None:
        if not logits.max().isfinite():
            # The row's next sequence would inherit these numbers through its masked positions.
            self._model.row(chunk.row).zero_()
            raise FloatingPointError("the model's logits are not finite")
        sequence.computed = chunk.end
        if sequence.pending:
            return
        request = sequence.request
        states = self._states(chunk.row, chunk.end)
        for sample in [sequence.sample] if sequence.forked else request.samples:
            sample.advance(logits)
        if not sequence.forked or sequence.sample.finish_reason:
            self._cache.store(sequence.adapter, sequence.sample.tokens[: chunk.end], states)
        if not sequence.forked:
            self._fork(sequence, states)
        if all(sample.finish_reason for sample in request.samples):
            request.settle()

    def _fork(self, sequence: _Sequence, states: Tensor) -> None:
        sequence.forked = True
        others = [sample for sample in sequence.request.samples[1:] if sample.finish_reason is None]
        if others:
            prompt_states = states.clone()
            self._waiting.extendleft(_Sequence(sequence.request, sample, True, prompt_states) for sample in others)

    def _states(self, row: int, length: int) -> Tensor:
        return self._model.row(row)[..., :length, :]


def _longest(sequences: list[_Sequence]) -> int:
    return max(len(sequence.sample.tokens) for sequence in sequences)


@contextmanager
def _failing_only(request: Submission) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.exception("A request failed")
        request.settle(error)
