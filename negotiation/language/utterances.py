"""Cleans a model's output into one utterance, without its reasoning, control tokens, tags or speaker labels."""

import re
from collections.abc import Collection

_THINK = r"(?:\w+[:|])?(?:think(?:ing|_fast|_faster)?|thought|reasoning|scratchpad)(?::\w+)?"
_OPENS = (
    rf"<{_THINK}>|◁think▷|\[THINK\]|<\|(?:\w+:)?(?:start|begin|content)_(?:of_)?(?:think|thinking|thought)(?::\w+)?\|>"
    r"|<\|inner_prefix\|>|<\|open\|>think|<\|channel>(?:thought)?"
    # Harmony's channels and their like, whose header may start in the prompt.
    r"|(?:<\|start\|>assistant)?(?:<\|channel\|>(?:analysis|commentary)|\s?to=self\b)"
    # What is left of those where a server drops the special tokens, and families that mark a thought in words.
    r"|\A\s*(?-i:analysis(?=[A-Z])|thought\n|Here (?:is my thought process|are my reasoning steps):)"
)
_CLOSES = (
    rf"</{_THINK}>|◁/think▷|\[/THINK\]|<\|(?:\w+:)?end_(?:of_)?(?:think|thinking|thought)(?::\w+)?\|>"
    r"|<\|inner_suffix\|>|<\|close\|>think<\|sep\|>|<channel\|>|<\|content_text\|>"
    r"|(?:<\|channel\|>final|to=user)<\|message\|>"
    r"|(?-i:assistantfinal|assistant to=user|Here is my response:|\[BEGIN FINAL RESPONSE\])"
)
_OPENING, _CLOSING = re.compile(_OPENS, re.I), re.compile(_CLOSES, re.I)
_THOUGHT = re.compile(rf"(?:{_OPENS}).*?(?:{_CLOSES}|\Z)", re.S | re.I)
# Some chat templates open the thought themselves, so that only its end is in the output.
_OPENED_THOUGHT = re.compile(rf"\A.*(?:{_CLOSES})", re.S | re.I)
_AROUND_THE_ANSWER = re.compile(
    r"</?answer>|<\|(?:START|END)_RESPONSE\|>|<\|(?:begin|end)_of_solution\|>|\[END FINAL RESPONSE\]"
    r"|<\|(?:return|end|eot|end_message)\|>"
)
_LIKE_A_CONTROL_TOKEN = re.compile(r"<(?=[|｜/]?[\w▁:|]+[|｜]?>)|\[(?=/?[A-Z_]{3,}\])")

_TAG = re.compile(r"[*_`]*\[([^\[\]\n]{1,60})\][*_`]*:?")

_LOOSE_TAG = re.compile(r"[*_(]*([A-Za-z][A-Za-z -]{1,40})(?:\)|:|\*\*)[*_:]*")
_STRATEGY_LINE = re.compile(r"[*_]*strategy[*_]*\s*:[*_ ]*\[?([\w-]+(?:[\w -]*(?=[]\n]))?)\]?", re.I)
_TRAILING_TAG = re.compile(r"\[[A-Za-z][\w -]{0,40}\]\s*\Z")
# What a model adds for its operator's eyes, or echoes from a prompt for rewriting.
_ASIDE = re.compile(r"(?:\n\s*[*_(]*|\()(?:note|advice|draft|strategy|reasoning|explanation)[*_]*\s*:", re.I)


def without_reasoning(text: str) -> str:
    """Removes a model's reasoning, closed or cut off. It may hold a private limit, and is never passed on."""
    return _AROUND_THE_ANSWER.sub("", _OPENED_THOUGHT.sub("", _THOUGHT.sub("", text))).strip()


def opens_a_thought(text: str) -> bool:
    return bool(_OPENING.search(text))


def closes_a_thought(text: str) -> bool:
    return bool(_CLOSING.search(text))


def open_thought(text: str) -> str | None:
    """The mark of a thought that is still open where the text ends."""
    found = _OPENING.search(_CLOSING.split(text)[-1])
    return found[0] if found else None


def without_control_tokens(text: str) -> str:
    """Breaks up, with a space of no width, whatever a server's tokenizer might take for a control token."""
    return _LIKE_A_CONTROL_TOKEN.sub("\\g<0>\u200b", text)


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
