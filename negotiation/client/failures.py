"""What a server's error means: the end of one item, a fault to try again later, or the end of the job."""

import re

import openai

from negotiation.config import ModelSettings
from negotiation.errors import ItemStopped, ServerFault, UserError

OUT_OF_CREDIT = re.compile(r"insufficient[ _](?:quota|credit|balance|funds)|credit balance|out of credit", re.I)
_CONTEXT = re.compile(r"context[ _](?:length|size|window)|maximum (?:model )?length|too many tokens", re.I)
_FILTER = re.compile(r"content[ _](?:filter|policy|management)", re.I)
_NOT_FOR_REASONING = re.compile(r"(?=.*\b(?:max_tokens|temperature|top_p)\b).*(?:unsupported|not support)", re.I | re.S)


def explained(error: openai.OpenAIError, section: str, settings: ModelSettings, api_key: str | None) -> Exception:
    """Called once the client's retries are spent."""
    server = f"The server of {section} ({settings.base_url or 'the embedded engine'})"
    # Some servers repeat the key that they refuse.
    detail = " ".join((str(error).replace(api_key, "...") if api_key else str(error)).split())[:300]
    if isinstance(error, openai.APITimeoutError):
        return ServerFault(f"{server} did not answer in time. Check it, or raise {section}.timeout.")
    if isinstance(error, openai.APIConnectionError):
        return ServerFault(f"{server} cannot be reached. Check that it is running, and {section}.base_url.")
    if not isinstance(error, openai.APIStatusError):
        return ServerFault(f"{server} does not speak OpenAI's protocol: {detail}. A base_url usually ends in /v1.")
    status, cause = error.status_code, f"{error.code} {error}"
    if status in (400, 413, 422) and _CONTEXT.search(cause):
        return ItemStopped("context_length")
    if status == 400 and _FILTER.search(cause):
        return ItemStopped("content_filter")
    if status == 402 or OUT_OF_CREDIT.search(cause):
        return UserError(f"{server} says that the account has no credit left. Add some, and run again. {detail}")
    if status in (400, 422) and _NOT_FOR_REASONING.match(cause):
        return UserError(f"{server} refuses a sampling field. Set {section}.reasoning_tokens, to 2000 say. {detail}")
    if status in (401, 403):
        return UserError(f"{server} wants another key. Name its variable in {section}.api_key_env. {detail}")
    if status == 404:
        return UserError(f"{server} has no model {settings.name!r}, or the base_url lacks its /v1. {detail}")
    return ServerFault(f"{server} failed: {detail}")
