"""What models read and write as structure and not as words: the marks around a thought, and control tokens."""

import re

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


def without_reasoning(text: str) -> str:
    """Reasoning, closed or cut off, may hold a private limit, and is never passed on."""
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
    """For a tokenizer that is out of reach: a space of no width breaks whatever it might take for a control token."""
    return _LIKE_A_CONTROL_TOKEN.sub("\\g<0>\u200b", text)
