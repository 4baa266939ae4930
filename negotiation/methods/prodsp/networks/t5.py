"""T5 as a planner: one token a strategy, and logits for those tokens only."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork, Scores, pick


class T5Network(PlannerNetwork):
    """The strategies' vectors are parameters of their own, and the word embeddings stay fixed: they are over a quarter
    of t5-small, and a corpus uses few of them."""

    def __init__(self, t5: Any, tokenizer: Any, layout: Layout) -> None:
        super().__init__(tokenizer, layout, t5.config.d_model)
        self.t5 = t5
        self.token_ids: list[int] = tokenizer.convert_tokens_to_ids([f"[{each}]" for each in layout.strategies])
        words, head = t5.shared.weight, t5.lm_head.weight
        for table in (t5.shared, t5.encoder.embed_tokens, t5.decoder.embed_tokens, t5.lm_head):
            table.requires_grad_(False)
        self.inputs = torch.nn.Parameter(words[self.token_ids].clone())
        # T5 1.1 and Flan-T5 have an output layer of their own.
        self.outputs = None if head is words else torch.nn.Parameter(head[self.token_ids].clone())
        self.eval()

    def forward(self, histories: Sequence[Sequence[int]], plans: torch.Tensor) -> Scores:
        encoded = self._encode(histories)
        before = torch.cat([self._start(len(histories)), functional.embedding(plans[:, :-1], self.inputs)], dim=1)
        hidden = self.t5.decoder(inputs_embeds=before, **encoded, use_cache=False).last_hidden_state
        return Scores(self._log_probs(hidden), hidden[:, 0])

    @torch.no_grad()
    def decode(
        self, histories: Sequence[Sequence[int]], seeds: Sequence[int | None]
    ) -> tuple[list[list[int]], list[float]]:
        draws = [None if seed is None else random.Random(seed) for seed in seeds]
        encoded = self._encode(histories)
        latest, cache = self._start(len(histories)), None
        places, totals = [], torch.zeros(len(histories), device=self.inputs.device)
        for _ in range(self.layout.lookahead):
            output = self.t5.decoder(inputs_embeds=latest, **encoded, past_key_values=cache, use_cache=True)
            log_probs = self._log_probs(output.last_hidden_state[:, -1])
            picks = [pick(row, draw) for row, draw in zip(log_probs.exp().tolist(), draws, strict=True)]
            chosen = torch.tensor(picks, device=log_probs.device).unsqueeze(1)
            places.append(chosen)
            totals += log_probs.gather(1, chosen).squeeze(1)
            latest, cache = functional.embedding(chosen, self.inputs), output.past_key_values
        return torch.cat(places, dim=1).tolist(), totals.tolist()

    def _encode(self, histories: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        # In words, many of a batch's figures read alike.
        ids, rows = self.padded(histories).unique(dim=0, return_inverse=True)
        mask = ids >= 0
        strategy = ids.unsqueeze(-1) == ids.new_tensor(self.token_ids)
        vectors = torch.where(
            strategy.any(-1, keepdim=True), strategy.to(self.inputs.dtype) @ self.inputs, self.t5.shared(ids * mask)
        )
        hidden = self.t5.encoder(inputs_embeds=vectors, attention_mask=mask).last_hidden_state
        return {"encoder_hidden_states": hidden.index_select(0, rows), "encoder_attention_mask": mask[rows]}

    def _start(self, count: int) -> torch.Tensor:
        return self.t5.shared(torch.full((count, 1), self.t5.config.decoder_start_token_id, device=self.inputs.device))

    def _log_probs(self, hidden: torch.Tensor) -> torch.Tensor:
        config = self.t5.config
        scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1.0
        vectors = self.inputs if self.outputs is None else self.outputs
        return functional.log_softmax((hidden.float() * scale) @ vectors.float().T, dim=-1)
