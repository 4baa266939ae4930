"""How one model's chats become tokens, and its tokens a reply. Both engines and every trainer go through here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from negotiation.language.utterances import open_thought, without_reasoning
from negotiation.llm.engines.weights import local_source

Chat = Sequence[Mapping[str, str]]

# A Unicode noncharacter. The text on its two sides is tokenised apart, so no token can span it.
_CUT = "\ufdd0"
# What stands for a message's words, while the template shows what it puts around them.
_WORDS, _THOUGHT, _NEXT = "\ufdd1words", "\ufdd1thought", "\ufdd1next"
_ASKED = [{"role": "user", "content": "Hello."}]
_BRACKETED = re.compile(r"[<\[◁].+[>\]▷]", re.S)


class TemplateRefusal(ValueError):
    """The chat template cannot render these messages."""


@dataclass(frozen=True)
class TurnMarks:
    """What a template puts around a reply that is still to be written."""

    lead: str
    """The text between the generation prompt and the words of a reply without a thought."""
    is_thinking: bool
    """Whether the generation prompt leaves a thought open."""
    endings: tuple[str, ...]
    """The control tokens, or else the plain text, that follow the words."""


def load_chat_format(name: str, template: str | None = None) -> "ChatFormat":
    from transformers import AutoTokenizer

    # Where `mistral_common` is installed, Mistral's folders would get a tokenizer that has no template.
    tokenizer = AutoTokenizer.from_pretrained(local_source(name), trust_remote_code=False, mistral_format=False)
    tokenizer.chat_template = template or tokenizer.chat_template
    if not tokenizer.chat_template:
        raise ValueError("its tokenizer has no chat template; use an instruction-tuned model")
    return ChatFormat(tokenizer)


class ChatFormat:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        # Such tokens as <think> and <tool_call> are often not marked as special.
        controls = [each.content for each in added if each.special or _BRACKETED.fullmatch(each.content)]
        self._control = _any_of(controls)
        self._special = _any_of(
            [each.content for each in added if each.special and each.content != tokenizer.unk_token]
        )
        self._turns = {thinking: self._turn(thinking) for thinking in (False, True)}

    def prompt(self, chat: Chat, thinking: bool = False, start: str | None = None) -> list[int]:
        """What the model reads before it writes, or before it goes on from the `start` of a reply."""
        asked, lead = self._render(self._as_text(chat), thinking, asking=True), self._turns[thinking].lead
        if start is not None:
            return self._ids(asked + lead + self._cut(start))
        # A space is better left to the reply's first token.
        return self._ids(asked + lead * bool(lead.strip() and not thinking))

    def transcript(self, chat: Chat, thinking: bool = False) -> list[int]:
        return self._ids(self._render(self._as_text(chat), thinking))

    def example(self, chat: Chat, reply: str, thinking: bool = False) -> tuple[list[int], list[int]]:
        """The prompt as it is served, and the tokens that then say `reply` and end the turn."""
        prompt, turn, said = self.prompt(chat, thinking), self._turns[thinking], self._as_text(chat)
        before = self._render([*said, {"role": "assistant", "content": _WORDS}], thinking).rindex(_WORDS)
        words = self._render([*said, {"role": "assistant", "content": self._cut(reply)}], thinking)[before:]
        # Some templates end a turn only by starting the next.
        words += "" if any(ending in words for ending in turn.endings) else "".join(turn.endings[:1])
        whole = self._ids(self._render(said, thinking, asking=True) + turn.lead + words)
        if whole[: len(prompt)] == prompt:
            return prompt, whole[len(prompt) :]
        # Tokens merged across the boundary, and the prompt must stay what the server reads.
        return prompt, self._ids(turn.lead * thinking + words)

    def end_tokens(self, thinking: bool = False) -> frozenset[int]:
        """The tokens that end a turn: the tokenizer's, and the template's, which the model may not declare."""
        marks = [ending for ending in self._turns[thinking].endings if self._control.fullmatch(ending)]
        return frozenset({*self.tokenizer.convert_tokens_to_ids(marks), self.tokenizer.eos_token_id} - {None})

    def end_texts(self, thinking: bool = False) -> list[str]:
        return [ending for ending in self._turns[thinking].endings if not self._control.fullmatch(ending)]

    def said(self, written: str, thinking: bool = False) -> str:
        """The words in what the model wrote, given with its special tokens, which may be all that marks a thought."""
        written = "<think>" * (thinking and self._turns[True].is_thinking) + written
        words = without_reasoning(written)
        # A continued reply keeps the space that it starts with. What follows any other special token is no reply.
        return self._special.split(written if words == written.strip() else words, maxsplit=1)[0]

    def _turn(self, thinking: bool) -> TurnMarks:
        answered = [*_ASKED, {"role": "assistant", "content": _WORDS}]
        asked, finished = self._render(_ASKED, thinking, asking=True), self._render(answered, thinking)
        if _WORDS not in finished:
            raise TemplateRefusal("its chat template leaves out the text of a message")
        before, _, after = finished.partition(_WORDS)
        lead = before.removeprefix(asked) if before.startswith(asked) else ""
        opening = asked.rpartition(_ASKED[0]["content"])[2]
        if mark := open_thought(opening + lead):
            lead += _closing(mark, opening + lead)
        followed = self._render([*answered, {"role": "user", "content": _NEXT}], thinking)
        tails = (after, followed.partition(_WORDS)[2].partition(_NEXT)[0])
        inner = self._after_a_thought() if thinking else ""
        endings = dict.fromkeys(filter(None, (self._ending(tail, inner) for tail in tails)))
        return TurnMarks(lead, open_thought(opening) is not None, tuple(endings))

    def _after_a_thought(self) -> str:
        """What the template puts between a thought and the words. Some put the token that ends a turn."""
        reply = {"role": "assistant", "content": _WORDS, "reasoning_content": _THOUGHT, "thinking": _THOUGHT}
        return self._render([*_ASKED, reply], thinking=True).partition(_THOUGHT)[2].partition(_WORDS)[0]

    def _ending(self, tail: str, inner: str) -> str | None:
        plain = self._control.split(tail, maxsplit=1)[0].strip().partition("\n")[0]
        # Anything shorter is punctuation, which a reply may well hold.
        if len(plain) > 2:
            return plain
        return next((mark for mark in self._control.findall(tail) if mark not in inner), None)

    def _as_text(self, chat: Chat) -> list[dict[str, str]]:
        return [{"role": message["role"], "content": self._cut(message["content"])} for message in chat]

    def _cut(self, text: str) -> str:
        """The text with a cut in each control token, which the template and the tokenizer then take for plain text."""
        while (cut := self._control.sub(lambda mark: f"{mark[0][0]}{_CUT}{mark[0][1:]}", text)) != text:
            text = cut
        return text

    def _render(self, chat: Chat, thinking: bool, asking: bool = False) -> str:
        options = {"add_generation_prompt": asking, "enable_thinking": thinking, "tokenize": False}
        try:
            return str(self.tokenizer.apply_chat_template(list(chat), **options))
        except (TemplateError, ValueError, TypeError) as error:
            raise TemplateRefusal(str(error)) from error

    def _ids(self, text: str) -> list[int]:
        return [
            token for ids in self.tokenizer(text.split(_CUT), add_special_tokens=False)["input_ids"] for token in ids
        ]


def _any_of(marks: Sequence[str]) -> re.Pattern[str]:
    longest_first = sorted((mark for mark in marks if len(mark) > 1), key=len, reverse=True)
    starts = re.escape("".join({mark[0] for mark in longest_first}))
    # Some tokenizers have thousands, so the first character is looked at first.
    return re.compile(f"(?=[{starts}])(?:{'|'.join(map(re.escape, longest_first))})" if longest_first else "(?!)")


def _closing(mark: str, opened: str) -> str:
    """The text that closes a thought, for a template that opens one whatever it is told."""
    if not re.fullmatch(r"[<\[◁][\w:]+[>\]▷]", mark):
        raise TemplateRefusal(f"its chat template opens a thought with {mark.strip()}, and shows no way to close it")
    closing = f"{mark[0]}/{mark[1:]}"
    return f"\n{closing}\n\n" if opened.endswith("\n") else closing
