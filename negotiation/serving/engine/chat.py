"""Chat completions from one loaded model family."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from typing import Any

from negotiation.config import EngineSettings
from negotiation.runtime.weights import on_disk
from negotiation.serving.engine.batching import Engine
from negotiation.serving.engine.generation import Generation, Sample
from negotiation.serving.engine.loading import load
from negotiation.serving.engine.sampling import Drawn, Sampling
from negotiation.serving.engine.text import ReplyCodec, render_prompt
from negotiation.serving.schema import ApiError, ChatRequest
from negotiation.serving.weights import ModelFamily

# JSON has no infinity; this is what OpenAI and vLLM send in its place.
_LOWEST_LOGPROB = -9999.0


class ChatModel:
    def __init__(self, family: ModelFamily, settings: EngineSettings, device: str) -> None:
        self._adapters = {name: folder and on_disk(folder) for name, folder in family.adapters.items()}
        self._loaded = load(family, device, settings.dtype)
        self._engine = Engine(self._loaded.model, settings.max_batch, settings.cache_tokens)

    async def complete(self, request: ChatRequest) -> dict[str, Any]:
        prompt = render_prompt(self._loaded.tokenizer, request)
        codec = ReplyCodec(self._loaded.tokenizer, prompt)

        def has_stop_string(tokens: Sequence[int]) -> bool:
            text = codec.decode(tokens)
            return any(stop in text for stop in request.stop)

        generation = Generation(
            prompt=prompt,
            max_tokens=self._token_limit(request, len(prompt)),
            end_tokens=self._loaded.end_tokens,
            adapter=self._adapters[request.model],
            sampling=Sampling(request.temperature, request.top_p, request.top_logprobs if request.logprobs else None),
            n=request.n,
            seed=request.seed,
            choices=codec.encode(request.structured_outputs.choice) if request.structured_outputs else None,
            should_stop=has_stop_string if request.stop else None,
        )
        result = await asyncio.wrap_future(self._engine.submit(generation))
        completion_tokens = sum(len(sample.drawn) for sample in result.samples)
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.model,
            "choices": [_choice(index, sample, request, codec) for index, sample in enumerate(result.samples)],
            "usage": {
                "prompt_tokens": len(prompt),
                "completion_tokens": completion_tokens,
                "total_tokens": len(prompt) + completion_tokens,
                "prompt_tokens_details": {"cached_tokens": result.cached_tokens},
            },
        }

    def _token_limit(self, request: ChatRequest, prompt_tokens: int) -> int:
        context = self._loaded.model.context_length
        asked = request.max_completion_tokens or request.max_tokens
        if prompt_tokens + (asked or 1) > context:
            message = (
                f"This model's maximum context length is {context} tokens, but the request has "
                f"{prompt_tokens} in its messages and needs {asked or 1} for the completion."
            )
            raise ApiError(400, message, "context_length_exceeded", "messages")
        return asked or context - prompt_tokens


def _choice(index: int, sample: Sample, request: ChatRequest, codec: ReplyCodec) -> dict[str, Any]:
    text = codec.decode([token for token in sample.output if token not in sample.generation.end_tokens])
    end = min((text.index(stop) for stop in request.stop if stop in text), default=len(text))
    return {
        "index": index,
        "message": {"role": "assistant", "content": text[:end]},
        "finish_reason": sample.finish_reason,
        "logprobs": {"content": [_position(drawn, codec) for drawn in sample.drawn]} if request.logprobs else None,
    }


def _position(drawn: Drawn, codec: ReplyCodec) -> dict[str, Any]:
    def described(token: int, logprob: float) -> dict[str, Any]:
        text = codec.decode([token], special=True)
        return {"token": text, "logprob": max(logprob, _LOWEST_LOGPROB), "bytes": list(text.encode())}

    alternatives = [described(token, logprob) for token, logprob in drawn.alternatives]
    return {**described(drawn.token, drawn.logprob), "top_logprobs": alternatives}
