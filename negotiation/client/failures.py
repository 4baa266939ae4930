"""What a server's error means: the end of one item, or of the job."""

import re

import openai

from negotiation.config import ModelSettings
from negotiation.errors import ItemStopped, UserError

_CONTEXT = re.compile(r"context[ _](?:length|size|window)|maximum (?:model )?length|too many tokens", re.I)
_FILTER = re.compile(r"content[ _](?:filter|policy|management)", re.I)


def explained(error: openai.OpenAIError, role: str, settings: ModelSettings, api_key: str | None) -> Exception:
    """Called once the client's retries are spent."""
    server = f"The server of models.{role} ({settings.base_url})"
    # Some servers repeat the key that they refuse.
    detail = " ".join((str(error).replace(api_key, "...") if api_key else str(error)).split())[:300]
    if isinstance(error, openai.APITimeoutError):
        return UserError(f"{server} did not answer in time. Check it, or raise models.{role}.timeout.")
    if isinstance(error, openai.APIConnectionError):
        return UserError(f"{server} cannot be reached. Check that it is running, and models.{role}.base_url.")
    if not isinstance(error, openai.APIStatusError):
        return UserError(f"{server} does not speak OpenAI's protocol: {detail}. A base_url usually ends in /v1.")
    cause = f"{error.code} {error}"
    if error.status_code in (400, 413, 422) and _CONTEXT.search(cause):
        return ItemStopped("context_length")
    if error.status_code == 400 and _FILTER.search(cause):
        return ItemStopped("content_filter")
    if error.status_code in (401, 403):
        return UserError(f"{server} wants another key. Name its variable in models.{role}.api_key_env. {detail}")
    if error.status_code == 404:
        return UserError(f"{server} has no model {settings.name!r}, or the base_url lacks its /v1. {detail}")
    return UserError(f"{server} failed: {detail}")
