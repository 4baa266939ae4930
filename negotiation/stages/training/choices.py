"""Score one-token answers to many prompts in one pass. What the prompts begin with alike is read once."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import torch

from negotiation.language.answers import LETTERS
from negotiation.llm.engines.chat_format import ChatFormat
from negotiation.stages.training.packing import PADDING, TRUNK, block_mask
from negotiation.stages.training.tokens import Tokens

# The mask grows with the square of a row.
_ROW_TOKENS = 640


class Letters:
    """A chat's tokens up to where its answer's letter stands, and the token of each letter there."""

    def __init__(self, chat_format: ChatFormat, thinking: bool) -> None:
        self._format, self._thinking = chat_format, thinking
        replies = [chat_format.example([{"role": "user", "content": "Pick."}], each, thinking)[1] for each in LETTERS]
        self._lead = _shared_start(replies)
        self.tokens = {letter: reply[len(self._lead)] for letter, reply in zip(LETTERS, replies, strict=True)}

    def prompt(self, chat: Sequence[Mapping[str, Any]]) -> Tokens:
        return (*self._format.prompt(chat, self._thinking), *self._lead)


def next_token_log_probs(model: Any, prompts: Sequence[Tokens], packed: bool) -> torch.Tensor:
    """A row for each prompt, over the vocabulary. Unless they are `packed`, each prompt is read by itself."""
    groups: list[list[Tokens]] = [[]]
    for prompt in prompts:
        if groups[-1] and (not packed or len(_lay_out([*groups[-1], prompt])) > _ROW_TOKENS):
            groups.append([])
        groups[-1].append(prompt)
    rows, weight, kept = list(map(_lay_out, groups)), next(model.parameters()), max(map(len, groups))
    padded = [[(0, 0, PADDING)] * (max(map(len, rows)) - len(row)) + row for row in rows]
    tokens, positions, owners = torch.tensor(padded, device=weight.device).permute(2, 0, 1).contiguous()
    mask = block_mask(positions, owners, weight.dtype) if packed else (owners != PADDING).long()
    logits = model(
        input_ids=tokens, position_ids=positions, attention_mask=mask, logits_to_keep=kept, use_cache=False
    ).logits
    return torch.cat([row[-len(group) :] for row, group in zip(logits, groups, strict=True)]).float().log_softmax(-1)


def _lay_out(prompts: Sequence[Tokens]) -> list[tuple[int, int, int]]:
    """Each place as (token, position, owner). The prompts' last tokens end the row, since only they need logits."""
    shared = len(_shared_start([prompt[:-1] for prompt in prompts]))
    places = [(token, position, TRUNK) for position, token in enumerate(prompts[0][:shared])]
    for owner, prompt in enumerate(prompts):
        places += [(token, position, owner) for position, token in enumerate(prompt[shared:-1], shared)]
    return places + [(prompt[-1], len(prompt) - 1, owner) for owner, prompt in enumerate(prompts)]


def _shared_start(sequences: Sequence[Sequence[int]]) -> Tokens:
    return tuple(each[0] for each in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*sequences, strict=False)))
