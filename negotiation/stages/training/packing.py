"""Score many replies in one pass over the prompt that they share.

A row is a trunk of prompt tokens followed by branches, one a reply. A branch sees the trunk up to where its own
prompt ends, and itself, and its positions go on from there. So each reply gets the probabilities that it would get
alone. A branch begins with its prompt's last token, which predicts the reply's first; then only branches need logits,
and with padding on the left they are the last positions of every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from negotiation.stages.training.tokens import Example, Tokens

TRUNK = -1
PADDING = -2

# The mask grows with the square of a row, so a prompt with very many replies takes several rows.
_BRANCH_TOKENS = 1024


@dataclass
class Row:
    """`branches` are keyed by the place of their example among all that are scored together."""

    trunk: Tokens
    branches: dict[int, Example]

    @property
    def branch_tokens(self) -> int:
        return sum(len(example.reply) for example in self.branches.values())

    def takes(self, example: Example) -> bool:
        stem = example.prompt[:-1]
        return self.trunk[: len(stem)] == stem and self.branch_tokens + len(example.reply) <= _BRANCH_TOKENS


def takes_block_mask(model: Any, max_length: int) -> bool:
    """Whether the mask alone decides what a token sees. It does not under flash attention, in recurrent or
    convolutional layers, or where a sliding window is short enough to matter."""
    config = model.config.get_text_config()
    window = getattr(config, "sliding_window", None)
    layers = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None) or ()
    return bool(
        config._attn_implementation in ("sdpa", "eager")
        and model.is_backend_compatible()
        and set(layers) <= {"attention", "full_attention", "sliding_attention"}
        and (not window or window >= max_length)
    )


def pack(groups: Sequence[Sequence[Example]]) -> list[Row]:
    """A row for each group, and further rows for those of its examples whose prompt is no prefix of the longest."""
    rows: list[Row] = []
    first = 0
    for group in groups:
        own: list[Row] = []
        for index, example in sorted(enumerate(group, first), key=lambda entry: -len(entry[1].prompt)):
            if row := next((row for row in own if row.takes(example)), None):
                row.branches[index] = example
            else:
                own.append(Row(example.prompt[:-1], {index: example}))
        rows += own
        first += len(group)
    return rows


def reply_log_probs(model: Any, groups: Sequence[Sequence[Example]], packed: bool = True) -> torch.Tensor:
    """The log-probability of each example's reply, in order. Unless `packed`, each example gets its own row."""
    rows = pack(groups if packed else [[example] for group in groups for example in group])
    weight = next(model.parameters())
    width = max(len(row.trunk) + row.branch_tokens for row in rows)
    columns = torch.tensor([_lay_out(row, width) for row in rows], device=weight.device)
    tokens, targets, positions, owners = columns.permute(2, 0, 1).contiguous()
    scored = max(row.branch_tokens for row in rows)
    logits = model(
        input_ids=tokens,
        position_ids=positions,
        attention_mask=block_mask(positions, owners, weight.dtype) if packed else (owners != PADDING).long(),
        logits_to_keep=scored,
        use_cache=False,
    ).logits[:, -scored:]
    targets, owners = targets[:, -scored:], owners[:, -scored:]
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
    # A masked sum, since index_add on a GPU adds in a different order each time.
    examples = torch.arange(sum(map(len, groups)), device=weight.device)
    return -torch.where(owners.flatten() == examples[:, None], losses, 0).sum(dim=1)


def _lay_out(row: Row, width: int) -> list[tuple[int, int, int, int]]:
    """Each place in the row as (token, the token that it predicts, position, owner)."""
    places = [(token, 0, position, TRUNK) for position, token in enumerate(row.trunk)]
    for index, example in row.branches.items():
        read = (example.prompt[-1], *example.reply[:-1])
        for position, (token, target) in enumerate(zip(read, example.reply, strict=True), len(example.prompt) - 1):
            places.append((token, target, position, index))
    return [(0, 0, 0, PADDING)] * (width - len(places)) + places


def block_mask(positions: torch.Tensor, owners: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Additive, of shape (row, 1, query, key). No token sees one to its right."""
    places = torch.arange(owners.shape[1], device=owners.device)
    same_owner = owners[:, :, None] == owners[:, None, :]
    first_position = torch.where(same_owner, positions[:, None, :], len(places)).amin(dim=2, keepdim=True)
    in_own_prompt = (owners[:, None, :] == TRUNK) & (positions[:, None, :] < first_position)
    visible = (same_owner & (places[:, None] >= places)) | in_own_prompt
    return torch.where(visible, 0, torch.finfo(dtype).min).to(dtype)[:, None]
