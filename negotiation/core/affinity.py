"""Which model calls belong together. They share the starts of their prompts, so one replica should answer them."""

from contextvars import ContextVar

AFFINITY: ContextVar[str] = ContextVar("affinity", default="")
"""The same throughout one search, episode or conversation. It decides where a call goes, and never its answer."""
