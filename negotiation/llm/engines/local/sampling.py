"""From one position's logits to a token."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_GREEDY_BELOW = 1e-5
_BLOCK = 256
_USUAL_NUCLEUS = 256


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_p: float = 1.0
    top_logprobs: int | None = None
    """How many alternatives to report. None asks for no log-probabilities at all."""


@dataclass(frozen=True)
class Drawn:
    token: int
    logprob: float = 0.0
    alternatives: tuple[tuple[int, float], ...] = ()


def random_stream(seed: int | None, sample: int) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else random.Random(f"{seed}/{sample}").getrandbits(128))


def draw(logits: Tensor, sampling: Sampling, stream: np.random.Generator, allowed: Sequence[int] | None) -> Drawn:
    """Log-probabilities are taken after the restriction to `allowed`, and before temperature and top_p."""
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
    """An exponential race among blocks of tokens, then another within the winner.

    Rounding differs with the batch, and changes a race's winner only in a near tie, where it would shift every
    boundary of a cumulative sum. Two levels need hundreds of random numbers, not one for each token.
    """
    blocks = torch.nn.functional.pad(weights, (0, -len(weights) % _BLOCK)).view(-1, _BLOCK).numpy()
    block = int((blocks.sum(axis=1) / stream.standard_exponential(len(blocks))).argmax())
    return block * _BLOCK + int((blocks[block] / stream.standard_exponential(_BLOCK)).argmax())
