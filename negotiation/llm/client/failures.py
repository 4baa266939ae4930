"""What a server's error means: the end of one item, a fault to try again later, or the end of the job."""

import re
from collections.abc import Mapping
from typing import Any

import openai

from negotiation.core.errors import ItemStopped, ServerFault, UserError
from negotiation.llm.client.endpoint import Endpoint

OUT_OF_CREDIT = re.compile(
    r"insufficient[ _](?:quota|credit|balance|funds)|credit balance|out of credit|API usage limits|spend_limit_reached",
    re.I,
)
_CONTEXT = re.compile(
    r"context[ _](?:length|size|window|limit)|maximum (?:model |prompt |input )?length|too many (?:input )?tokens"
    r"|(?:prompt|input|request) (?:is )?too (?:long|large)|token count.{0,40}exceeds|model token limit"
    r"|reduce the length of the messages|range of input length|`inputs` (?:tokens \+|must have less than)",
    re.I,
)
_FILTER = re.compile(
    r"content[ _](?:filter|policy|management)|moderation|flagged|guardrail|prohibited_content|data_?inspection", re.I
)
_WRONG_KEY = re.compile(r"api[ _]key (?:is )?(?:not valid|invalid|expired)|(?:invalid|incorrect)[ _]api[ _]key", re.I)
_NO_MODEL = re.compile(r"model_not_found|(?:invalid|unknown)[ _]model\b|not a valid model", re.I)
_NOT_FOR_REASONING = re.compile(
    r"(?=.*\b(?:max_tokens|temperature)\b).*(?:unsupported|not support|deprecated|only 1 is allowed)", re.I | re.S
)
_BY_WORDS = ((OUT_OF_CREDIT, 402), (_CONTEXT, 400), (_FILTER, 400), (_WRONG_KEY, 401), (_NO_MODEL, 404))


def status_of(error: Mapping[str, Any]) -> int:
    """For an error that came without one: its code, what its words mean, or else a passing fault."""
    if re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        return int(code)
    return next((status for words, status in _BY_WORDS if words.search(str(error))), 502)


def is_refusal(error: BaseException | None) -> bool:
    """Only a refusal of the request says that a field is not offered. A busy server or a spent account does not."""
    return (
        isinstance(error, openai.APIStatusError)
        and error.status_code in (400, 403, 422, 501)
        and not OUT_OF_CREDIT.search(error.response.text)
    )


def explained(error: openai.OpenAIError, endpoint: Endpoint) -> Exception:
    """Called once the client's retries are spent."""
    section, settings, api_key = endpoint.section, endpoint.settings, endpoint.api_key
    server = f"The server of {section} ({settings.base_url or 'the embedded engine'})"
    # The package's own text leaves out any answer that is not shaped as OpenAI's, such as Gemini's list.
    cause = f"{error.status_code} {error.response.text}" if isinstance(error, openai.APIStatusError) else str(error)
    # Some servers repeat the key that they refuse.
    detail = " ".join((cause.replace(api_key, "...") if api_key else cause).split())[:300]
    if isinstance(error, openai.APITimeoutError):
        return ServerFault(f"{server} did not answer in time. Check it, or raise {section}.timeout.")
    if isinstance(error, openai.APIConnectionError):
        return ServerFault(f"{server} cannot be reached. Check that it is running, and {section}.base_url.")
    if not isinstance(error, openai.APIStatusError):
        return ServerFault(f"{server} does not speak OpenAI's protocol: {detail}. A base_url usually ends in /v1.")
    status = error.status_code
    if status in (400, 413, 422) and _CONTEXT.search(cause):
        return ItemStopped("context_length")
    if status in (400, 403, 422) and _FILTER.search(cause):
        return ItemStopped("content_filter")
    if status == 402 and "retry-after" in error.response.headers:
        return ServerFault(f"{server} keeps asking to wait for credit. Lower {section}.concurrency. {detail}")
    if status == 402 or OUT_OF_CREDIT.search(cause):
        return UserError(
            f"{server} says that the account has no credit left, or has reached its spend limit. "
            f"Add credit or raise the limit, and run again. {detail}"
        )
    if status in (400, 422) and _NOT_FOR_REASONING.match(cause):
        return UserError(f"{server} refuses a sampling field. Set {section}.reasoning_tokens, to 2000 say. {detail}")
    if status in (401, 403) or (status == 400 and _WRONG_KEY.search(cause)):
        return UserError(f"{server} wants another key. Name its variable in {section}.api_key_env. {detail}")
    if status == 404 or (status == 400 and _NO_MODEL.search(cause)):
        return UserError(f"{server} has no model {settings.name!r}, or the base_url lacks its /v1. {detail}")
    if status in (400, 422) and settings.extra_body:
        return ServerFault(f"{server} refuses the request. Check {section}.extra_body. {detail}")
    return ServerFault(f"{server} failed: {detail}")
