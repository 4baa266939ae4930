"""What is left of a text that ran out of tokens."""

import re

# "$32." may be the start of "$32.50".
_TO_THE_LAST_STOP = re.compile(r""".*(?:[.!?…]["”')]*(?=\s)|(?:(?<!\d)\.|[!?…])["”')]*\Z|[。！？\n])""", re.S)
_LAST_FIGURE = re.compile(r"(?<!\S)\S*\d\S*\Z")


def whole_sentences(cut_off: str) -> str:
    """What can be said of a message that ran out of tokens: "I can offer you $32" was to be $320."""
    found = _TO_THE_LAST_STOP.match(cut_off)
    return found[0].rstrip() if found else ""


def without_last_figure(cut_off: str) -> str:
    """What can be read of a vote or a piece of advice that ran out of tokens."""
    return _LAST_FIGURE.sub("", cut_off)
