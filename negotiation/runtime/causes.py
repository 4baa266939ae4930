"""Why a process failed, read from its traceback or its log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from negotiation.core.errors import UserError
from negotiation.runtime.ray_private import worker_output

_LONGEST = 1000
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_EXCEPTION = r"[\w.]*(?:Error|Exception): "
# vLLM logs every line of a traceback as "(EngineCore pid=7) ERROR 01-01 12:00:00 [core.py:9] LINE".
_LOGGED = re.compile(rf"\bERROR [^\]\n]*\] ({_EXCEPTION}.*)")


def last_exception(traceback: str) -> str:
    """The exception that ends a traceback, with all the lines of its message."""
    text = _COLOURS.sub("", traceback)
    start = max((found.start() for found in re.finditer(rf"^{_EXCEPTION}", text, re.M)), default=0)
    return " ".join(text[start:].split()).removeprefix(f"{UserError.__module__}.UserError: ")[:_LONGEST]


@contextmanager
def with_logged_cause() -> Iterator[None]:
    """In a Ray actor: replaces vLLM's "See root cause above" with the errors that its subprocesses logged."""
    try:
        yield
    except RuntimeError as error:
        if "root cause" not in str(error):
            raise
        log = worker_output()
        logged = _LOGGED.findall(_COLOURS.sub("", log.read_text(errors="replace")))
        causes = list(dict.fromkeys(each.strip() for each in logged if "root cause" not in each))
        raise UserError(f"{' '.join(causes[-2:]) or str(error):.700} The whole log is {log}.") from error
