"""A planner's network as training and rollouts use it, and its three kinds: an encoder, the tiny one and T5."""

import json
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from negotiation.agents.acts.deciders import in_words
from negotiation.game.seats import Figures
from negotiation.methods.prodsp.networks.tiny import CONFIG, INPUTS, NAME, WEIGHTS, features
from negotiation.stages.training.tunable import Tunable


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

    def inputs_of(self, figures: Figures, is_open: np.ndarray[Any, Any]) -> Sequence[Any]:
        """Its input at each open table of a batch."""
        return [in_words(figures.of_table(tuple(place))) for place in np.argwhere(is_open).tolist()]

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


_WIDTH = 48


class TinyNetwork(PlannerNetwork):
    """The tiny planner as torch trains it."""

    relative_rates = False

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        super().__init__(None, layout, _WIDTH)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed % 2**64)
            self.first, self.second = torch.nn.Linear(INPUTS - 1, _WIDTH), torch.nn.Linear(_WIDTH, _WIDTH)
            self.head = torch.nn.Linear(_WIDTH, len(layout.strategies))
        # The last input, which most tasks never set, starts at no weight. Random weights there would never be trained
        # away, and would change the planner's moves when it is first given the last word.
        self.first.weight = torch.nn.Parameter(torch.nn.functional.pad(self.first.weight.detach(), (0, 1)))
        with torch.no_grad():
            # At first every move is about as likely as any other.
            for parameter in self.head.parameters():
                parameter *= 0.1

    def inputs_of(self, figures: Figures, is_open: np.ndarray[Any, Any]) -> Sequence[Any]:
        return list(np.stack(np.broadcast_arrays(*features(figures), is_open)[:-1], -1)[is_open].tolist())

    def tokenize(self, histories: Sequence[Any]) -> list[list[Any]]:
        return list(histories)

    def forward(self, histories: Sequence[Sequence[Any]], plans: torch.Tensor | None) -> Scores:
        state = self.second(self.first(self.head.weight.new_tensor(histories)).tanh()).tanh()
        return Scores(self.head(state).log_softmax(-1).unsqueeze(1), state)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.state_dict(), folder / WEIGHTS)
        (folder / CONFIG).write_text(json.dumps({"model_type": NAME, "planner": asdict(self.layout)}, indent=2))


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
