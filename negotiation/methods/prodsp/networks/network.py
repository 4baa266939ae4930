"""A planner's network as training and rollouts use it, and its three kinds: an encoder, the tiny one and T5."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from negotiation.core.protocols import Step
from negotiation.game.planner import ACCEPT, NEVER, OFFER, PLACES, Choices, forward
from negotiation.stages.training.tunable import Tunable, Weights


@dataclass(frozen=True)
class Layout:
    """What a planner's folder records beside the weights."""

    strategies: Sequence[str]
    lookahead: int
    max_tokens: int


class Scores(NamedTuple):
    """A network's output. `log_probs[plan, place, strategy]` is conditional on the plan's earlier places, and
    `state[plan]` depends on the history alone."""

    log_probs: torch.Tensor
    state: torch.Tensor

    def of(self, plans: torch.Tensor) -> torch.Tensor:
        """The log-probability at each place of each plan."""
        return self.log_probs.gather(-1, plans.unsqueeze(-1)).squeeze(-1)


class PlannerNetwork(Tunable):
    """Scores plans, which are rows of indices into `layout.strategies`. `width` is the size of a state."""

    relative_rates = True
    """Its tensors were pretrained to very different sizes."""
    has_a_critic = False

    def __init__(self, tokenizer: Any, layout: Layout, width: int) -> None:
        super().__init__()
        self.tokenizer, self.layout, self.width = tokenizer, layout, width

    def forward(self, histories: Sequence[Sequence[int]], plans: Any) -> Scores:
        raise NotImplementedError

    @torch.no_grad()
    def decode(
        self, histories: Sequence[Sequence[int]], seeds: Sequence[int | None]
    ) -> tuple[list[list[int]], list[float]]:
        """A plan and its log-probability for each history, drawn with its own seed, or greedily without one. This
        is for plans of one step."""
        rows = self(histories, None).log_probs[:, 0]
        draws = [None if seed is None else random.Random(seed) for seed in seeds]
        picks = [pick(row, draw) for row, draw in zip(rows.exp().tolist(), draws, strict=True)]
        return [[index] for index in picks], [row[index] for row, index in zip(rows.tolist(), picks, strict=True)]

    def choices_of(self, steps: Sequence[Step]) -> Choices:
        """The steps of some dialogues as arrays."""
        for plan in (step.plan.strategies for step in steps):
            if len(plan) != self.layout.lookahead or not set(plan) <= set(self.layout.strategies):
                raise ValueError(f"The planner cannot have drawn the plan {plan}.")
        plans = [[*map(self.layout.strategies.index, step.plan.strategies)] for step in steps]
        inputs = np.fromiter(self.tokenize([step.history for step in steps]), object)
        return Choices(inputs, np.array(plans), np.array([step.plan.logprob for step in steps]))

    def tokenize(self, histories: Sequence[Any]) -> list[list[int]]:
        if not histories:
            return []
        return list(self.tokenizer(list(histories), truncation=True, max_length=self.layout.max_tokens)["input_ids"])

    def padded(self, histories: Sequence[Sequence[int]]) -> torch.Tensor:
        """One row a history, filled up with -1."""
        rows = [torch.tensor(tokens) for tokens in histories]
        return pad_sequence(rows, batch_first=True, padding_value=-1).to(next(self.parameters()).device)


def pick(probabilities: Sequence[float], draw: random.Random | None) -> int:
    indices = range(len(probabilities))
    return draw.choices(indices, probabilities)[0] if draw else max(indices, key=probabilities.__getitem__)


class EncoderNetwork(PlannerNetwork):
    """An encoder as a planner, as in PPDPP and TRIP: it classifies the next strategy."""

    def __init__(self, classifier: Any, tokenizer: Any, layout: Layout) -> None:
        super().__init__(tokenizer, layout, classifier.config.hidden_size)
        self.classifier = classifier
        # A third of RoBERTa's weights, of which a corpus uses few.
        classifier.get_input_embeddings().requires_grad_(False)
        self.eval()

    def forward(self, histories: Sequence[Sequence[int]], plans: torch.Tensor | None) -> Scores:
        ids = self.padded(histories)
        mask = ids >= 0
        output = self.classifier(ids.where(mask, self.tokenizer.pad_token_id), mask, output_hidden_states=True)
        return Scores(output.logits.float().log_softmax(-1).unsqueeze(1), output.hidden_states[-1][:, 0])


class TinyNetwork(PlannerNetwork):
    """The tiny planner as torch trains it. Its state is its own estimate of the value."""

    relative_rates, has_a_critic = False, True

    def __init__(self, weights: Weights, strategies: Sequence[str]) -> None:
        super().__init__(None, Layout(strategies, PLACES, 0), 1)
        for name, values in weights.items():
            layer, part = name.split(".")
            if not hasattr(self, layer):
                self.add_module(layer, torch.nn.Module())
            self.get_submodule(layer).register_parameter(part, torch.nn.Parameter(torch.tensor(values)))

    def choices_of(self, steps: Sequence[Step]) -> Choices:
        inputs = pad_sequence([torch.tensor(step.history) for step in steps], batch_first=True).numpy()
        return Choices(
            inputs, *(np.array([getattr(step.plan, name) for step in steps]) for name in ("picks", "logprob"))
        )

    def forward(self, histories: Any, plans: torch.Tensor) -> Scores:
        weights, inputs = dict(self.named_parameters()), torch.as_tensor(histories, device=plans.device)
        logits, values = forward(weights, inputs, torch.relu_, lambda logits: logits.detach().softmax(1))
        # A plan to accept has no offer to choose.
        logits[OFFER] = (
            logits[OFFER] - 2 * NEVER * plans[:, ACCEPT, None] * torch.arange(logits[OFFER].shape[1]).to(plans).sign()
        )
        width = max(each.shape[1] for each in logits)
        padded = [functional.pad(each, (0, width - each.shape[1]), value=-4 * NEVER) for each in logits]
        return Scores(torch.stack(padded, 1).log_softmax(-1), values)


class T5Network(PlannerNetwork):
    """T5 as a planner: one token a strategy, and logits for those tokens only.

    The strategies' vectors are parameters of their own, and the word embeddings stay fixed: they are over a quarter of
    t5-small, and a corpus uses few of them.
    """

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
