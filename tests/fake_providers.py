"""Fakes of what providers do differently, as `interfere` functions for the fake server."""

from tests.fake_server import completion, failure

COMMON = {"model", "messages", "max_tokens", "temperature", "top_p", "n", "stop"}


def saying(content, finish_reason="stop", **message):
    def interfere(body):
        answer = completion(body)
        for choice in answer["choices"]:
            choice |= {"finish_reason": finish_reason, "message": {"role": "assistant", "content": content} | message}
        return 200, answer

    return interfere


def fake_gemini(body):
    """Refuses unknown names in a list, and counts its thinking only in the total."""
    if unknown := sorted(body.keys() - COMMON):
        return 400, [{"error": {"code": 400, "message": f'Invalid JSON payload. Unknown name "{unknown[0]}"'}}]
    answer = completion(body | {"seed": len(str(body))})
    answer["usage"]["total_tokens"] = sum(answer["usage"].values()) + 100
    return 200, answer


def fake_claude(body):
    """Ignores what it does not know, log-probabilities too."""
    if "top_p" in body and "temperature" in body:
        return failure(400, "`temperature` and `top_p` cannot both be specified for this model.")
    if body.get("temperature", 1) > 1:
        return failure(400, "temperature: range: 0..1")
    if body.get("n", 1) != 1:
        return failure(400, "n: must be 1")
    return 200, completion(body | {"logprobs": False})


def fake_mistral(body):
    """Has its own name for the seed, and sends content in parts."""
    if unknown := sorted(body.keys() - COMMON - {"random_seed"}):
        return 422, {
            "object": "error",
            "message": {"detail": [{"type": "extra_forbidden", "loc": ["body", unknown[0]]}]},
        }
    answer = completion(body)
    for choice in answer["choices"]:
        choice["message"]["content"] = [{"type": "text", "text": choice["message"]["content"]}]
    return 200, answer


def fake_with_five_logprobs(body):
    return failure(400, "top_logprobs must be at most 5") if body.get("top_logprobs", 0) > 5 else None


def fake_gpt(efforts, default):
    """OpenAI's reasoning models, which sample and give log-probabilities only at the effort `none`."""

    def interfere(body):
        known = COMMON | {"max_completion_tokens", "reasoning_effort", "seed", "logprobs", "top_logprobs"}
        if "max_tokens" in body:
            return failure(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")
        if unknown := sorted(body.keys() - known - {"response_format"}):
            return failure(400, f"Unknown parameter: '{unknown[0]}'.")
        if (effort := body.get("reasoning_effort", default)) not in efforts:
            return failure(400, f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model.")
        if effort != "none" and (body.get("temperature", 1) != 1 or "logprobs" in body):
            return failure(400, "Unsupported value: 'temperature'. Only the default (1) value is supported.")
        if body["max_completion_tokens"] < 16:
            return failure(400, "Could not finish the message because max_tokens or model output limit was reached.")
        return None

    return interfere


fake_gpt_5 = fake_gpt(("minimal", "low", "medium"), default="medium")
fake_gpt_5_1 = fake_gpt(("none", "low", "medium"), default="none")
fake_later_gpt = fake_gpt(("none", "low", "medium"), default="medium")


def gemini_asks_to_wait(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}


CLAUDE_SPEND_LIMITS = [
    failure(400, "You have reached your specified API usage limits. You will regain access on 2027-02-01."),
    failure(400, "You have reached your specified workspace API usage limits."),
    (429, {"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}),
]
PROVIDERS = [fake_gemini, fake_claude, fake_mistral, fake_with_five_logprobs, fake_gpt_5_1, fake_later_gpt]
