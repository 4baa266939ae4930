"""Score many replies, or the next token of many prompts, in one pass over the prompt tokens that they share.

A row is a trunk of prompt tokens followed by branches, one a reply. A branch sees the trunk up to where its own
prompt ends, and itself, and its positions go on from there. So each reply gets the probabilities that it would get
alone. A branch begins with its prompt's last token, which predicts the reply's first; then only branches need logits,
and with padding on the left they are the last positions of every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface

from negotiation.stages.training.tokens import TokenExample, Tokens, shared_start

TRUNK = -1
PADDING = -2

# The mask grows with the square of a row, so very many replies, or prompts, take several rows.
_BRANCH_TOKENS = 1024
_ROW_TOKENS = 640
_BAND = 192

_Layout = list[tuple[int, int, int]]
"""Each place in a row as (token, position, owner). The owner is TRUNK, PADDING or the number of a branch."""


@dataclass
class PackedRow:
    """A trunk and its branches, which are keyed by their example's place among all that are scored together."""

    trunk: Tokens
    branches: dict[int, TokenExample]

    @property
    def targets(self) -> list[int]:
        """The token that each place of the branches predicts."""
        return [token for example in self.branches.values() for token in example.reply]

    def takes(self, example: TokenExample) -> bool:
        stem = example.prompt[:-1]
        return self.trunk[: len(stem)] == stem and len(self.targets) + len(example.reply) <= _BRANCH_TOKENS

    def layout(self) -> _Layout:
        places = [(token, position, TRUNK) for position, token in enumerate(self.trunk)]
        for index, example in self.branches.items():
            read = enumerate((example.prompt[-1], *example.reply)[:-1], len(example.prompt) - 1)
            places += [(token, position, index) for position, token in read]
        return places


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


def pack(groups: Sequence[Sequence[TokenExample]]) -> list[PackedRow]:
    """A row for each group, and further rows for those of its examples whose prompt is no prefix of the longest."""
    rows: list[PackedRow] = []
    first = 0
    for group in groups:
        own: list[PackedRow] = []
        for index, example in sorted(enumerate(group, first), key=lambda entry: -len(entry[1].prompt)):
            if row := next((row for row in own if row.takes(example)), None):
                row.branches[index] = example
            else:
                own.append(PackedRow(example.prompt[:-1], {index: example}))
        rows += own
        first += len(group)
    return rows


def reply_log_probs(model: Any, groups: Sequence[Sequence[TokenExample]], packed: bool = True) -> torch.Tensor:
    """The log-probability of each example's reply, in order. Unless `packed`, each example gets its own row."""
    rows = pack(groups if packed else [[example] for group in groups for example in group])
    scored = max(len(row.targets) for row in rows)
    logits, owners = _last_logits(model, [row.layout() for row in rows], scored, packed)
    targets = torch.tensor([[0] * (scored - len(row.targets)) + row.targets for row in rows], device=owners.device)
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
    # A masked sum, since index_add on a GPU adds in a different order each time.
    examples = torch.arange(sum(map(len, groups)), device=owners.device)
    return -torch.where(owners.flatten() == examples[:, None], losses, 0).sum(dim=1)


def next_token_log_probs(model: Any, prompts: Sequence[Tokens], packed: bool) -> torch.Tensor:
    """The next token's log-probabilities, a row for each prompt. Unless `packed`, each prompt is read by itself."""
    groups: list[list[Tokens]] = [[]]
    for prompt in prompts:
        if groups[-1] and (not packed or len(_prompts_layout([*groups[-1], prompt])) > _ROW_TOKENS):
            groups.append([])
        groups[-1].append(prompt)
    logits, _ = _last_logits(model, list(map(_prompts_layout, groups)), max(map(len, groups)), packed)
    return torch.cat([row[-len(group) :] for row, group in zip(logits, groups, strict=True)]).float().log_softmax(-1)


def _prompts_layout(prompts: Sequence[Tokens]) -> _Layout:
    """Lays out prompts behind their shared start. Their last tokens end the row, since only they need logits."""
    shared = len(shared_start([prompt[:-1] for prompt in prompts]))
    places = [(token, position, TRUNK) for position, token in enumerate(prompts[0][:shared])]
    for owner, prompt in enumerate(prompts):
        places += [(token, position, owner) for position, token in enumerate(prompt[shared:-1], shared)]
    return places + [(prompt[-1], len(prompt) - 1, owner) for owner, prompt in enumerate(prompts)]


def _last_logits(model: Any, rows: Sequence[_Layout], kept: int, packed: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """Runs the model on rows padded on the left. Returns the logits and the owners of their last `kept` places."""
    weight, width = next(model.parameters()), max(map(len, rows))
    padded = [[(0, 0, PADDING)] * (width - len(row)) + row for row in rows]
    tokens, positions, owners = torch.tensor(padded, device=weight.device).permute(2, 0, 1).contiguous()
    mask = _block_mask(positions, owners, weight.dtype) if packed else (owners != PADDING).long()
    output = model(input_ids=tokens, position_ids=positions, attention_mask=mask, logits_to_keep=kept, use_cache=False)
    return output.logits[:, -kept:], owners[:, -kept:]


def _block_mask(positions: torch.Tensor, owners: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The additive attention mask of packed rows, as (row, 1, query, key). No token sees one to its right."""
    places = torch.arange(owners.shape[1], device=owners.device)
    same_owner = owners[:, :, None] == owners[:, None, :]
    first_position = torch.where(same_owner, positions[:, None, :], len(places)).amin(dim=2, keepdim=True)
    in_own_prompt = (owners[:, None, :] == TRUNK) & (positions[:, None, :] < first_position)
    visible = (same_owner & (places[:, None] >= places)) | in_own_prompt
    return torch.where(visible, 0, torch.finfo(dtype).min).to(dtype)[:, None]


def use_banded_attention(model: Any) -> None:
    """Gives the model a faster attention for packed rows on a CPU. It then always needs a 4D additive mask.

    Given an explicit mask, torch's fused CPU kernel computes every score, and its backward pass is slow. Plain matrix
    products over bands of queries skip the scores above the diagonal, which a block mask never allows.
    """
    # Models that need more than plain attention, such as sinks, load with their own eager code.
    if model.config._attn_implementation == "sdpa":
        AttentionInterface.register("banded", _banded_attention)
        model.set_attn_implementation("banded")


def _banded_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    queries_per_key = query.shape[1] // key.shape[1]
    key, value = key.repeat_interleave(queries_per_key, dim=1), value.repeat_interleave(queries_per_key, dim=1)
    query = query * (query.shape[-1] ** -0.5 if scaling is None else scaling)
    bands = []
    for start in range(0, query.shape[2], _BAND):
        end = start + _BAND
        scores = query[:, :, start:end] @ key[:, :, :end].mT + attention_mask[:, :, start:end, :end]
        bands.append((scores.softmax(dim=-1) @ value[:, :, :end]).transpose(1, 2))
    return torch.cat(bands, dim=1), None
