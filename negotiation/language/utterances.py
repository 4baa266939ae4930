"""From what a model wrote to one clean utterance."""

import re
from collections.abc import Collection

from negotiation.language.markup import without_reasoning

_TAG = re.compile(r"[*_`]*\[([^\[\]\n]{1,60})\][*_`]*:?")

_LOOSE_TAG = re.compile(r"[*_(]*([A-Za-z][A-Za-z -]{1,40})(?:\)|:|\*\*)[*_:]*")
_STRATEGY_LINE = re.compile(r"[*_]*strategy[*_]*\s*:[*_ ]*\[?([\w-]+(?:[\w -]*(?=[]\n]))?)\]?", re.I)
_TRAILING_TAG = re.compile(r"\[[A-Za-z][\w -]{0,40}\]\s*\Z")
# What a model adds for its operator's eyes, or echoes from a prompt for rewriting.
_ASIDE = re.compile(r"(?:\n\s*[*_(]*|\()(?:note|advice|draft|strategy|reasoning|explanation)[*_]*\s*:", re.I)


def read_utterance(raw: str, speaker: str, other: str, strategies: Collection[str]) -> tuple[str | None, str]:
    """The strategy, if a valid one was given, and the text without tags, speaker labels or the other side's lines."""
    text = without_reasoning(raw)
    own_label = re.compile(rf"[*_]*(?:{re.escape(speaker)}|assistant|draft|message|reply|response)[*_]*\s*:[*_]*", re.I)
    tags: list[str] = []
    while found := _TAG.match(text) or own_label.match(text) or _loose_tag(text, strategies):
        tags += found.groups()
        text = text[found.end() :].lstrip()
    text = _ASIDE.split(text, maxsplit=1)[0]
    next_speaker = rf"(?:^|(?<=[\n.!?\"]))\s*[*_]*(?:{re.escape(speaker)}|{re.escape(other)}|user)[*_]*\s*:"
    text = re.split(next_speaker, text, maxsplit=1, flags=re.I)[0]
    tags += _TAG.findall(text)
    text = _TAG.sub(lambda tag: "" if _spelling(tag[1]) in strategies else tag[0], text)
    text = " ".join(_TRAILING_TAG.sub("", text).split())
    if len(text) > 1 and text[0] in '"“' and text[-1] in '"”' and not re.search('["“”]', text[1:-1]):
        text = text[1:-1].strip()
    return next((name for name in map(_spelling, tags) if name in strategies), None), text


def _loose_tag(text: str, strategies: Collection[str]) -> re.Match[str] | None:
    """A tag in another form: "Strategy: counter", "(counter)" or "**Counter:**"."""
    named = _LOOSE_TAG.match(text)
    return _STRATEGY_LINE.match(text) or (named if named and _spelling(named[1]) in strategies else None)


def _spelling(tag: str) -> str:
    return "-".join(tag.lower().removeprefix("strategy:").replace("_", " ").split())


def tagged(strategy: str, text: str) -> str:
    return f"[{strategy}] {text}"
