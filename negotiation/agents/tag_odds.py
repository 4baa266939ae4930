"""How likely a model is to open its next message with each strategy's tag."""

import math
from collections.abc import Sequence

from negotiation.core.protocols import ChatMessage, Model, Request

# Below this, a token that starts several tags is shared evenly among them, instead of costing another request.
_WORTH_A_REQUEST = 0.05


async def tag_odds(
    model: Model, chat: Sequence[ChatMessage], strategies: Sequence[str], seed: int, start: str = "["
) -> dict[str, float]:
    """They add up to less than 1 by what the model would spend on anything else. It must be steerable."""
    response = await model.complete(Request(chat, seed, 1, temperature=1.0, logprobs=True, reply_start=start))
    odds = dict.fromkeys(strategies, 0.0)
    for token, logprob in response.first_token.items():
        begun, mass = start + token, math.exp(logprob)
        fitting = [name for name in strategies if token and _could_be(begun, f"[{name}]")]
        shares = dict.fromkeys(fitting, 1 / len(fitting)) if fitting else {}
        if len(fitting) > 1 and mass >= _WORTH_A_REQUEST:
            shares = await tag_odds(model, chat, fitting, seed, begun)
        for name, share in shares.items():
            odds[name] += mass * share
    return odds


def _could_be(begun: str, tag: str) -> bool:
    return tag.startswith(begun) or begun.startswith(tag)
