"""MultiESC (Cheng et al., 2022): a strategy scores its log-probability, plus the feedback to expect after it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from negotiation.methods.baselines.parts import WIDTH, Blueprint, Conditioned, Conditioner, Encode, States, head
from negotiation.methods.baselines.responding import LOOKAHEAD, Context, Example

_PAST = 4
# The paper's k and λ.
_FUTURES, _WEIGHT = 6, 0.7
_USUAL_FEEDBACK = 4.0


class MultiEsc(Conditioner):
    is_told_the_strategy = True

    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size)
        self.count = len(blueprint.strategies)
        self.into = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, WIDTH))
        self.label = nn.Embedding(self.count + 1, WIDTH)
        self.place = nn.Parameter(torch.randn(_PAST + LOOKAHEAD, WIDTH))
        self.sequence = nn.TransformerDecoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0.0, batch_first=True)
        self.next = nn.Linear(WIDTH, self.count)
        self.course, self.feedback = nn.GRU(WIDTH, WIDTH, batch_first=True), head(2 * WIDTH, 1)

    @classmethod
    def fit(cls, examples: Sequence[Example], blueprint: Blueprint) -> dict[str, Any]:
        return {"looks_ahead": any(each.feedback for each in examples)}

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        history = encode([each.history for each in contexts], self.blueprint.max_tokens)
        read = States(self.into(history.vectors), history.mask)
        own = ([labels[0] for labels in each.labels if labels][-_PAST:] for each in contexts)
        past = self.tensor([[self.count] * (_PAST - len(each)) + self._places(each) for each in own])
        if truth is None:
            likely = self._following(past, read)[:, -1]
            if self.blueprint.fitted["looks_ahead"]:
                rows = (States(read.vectors[[row]], read.mask[[row]]) for row in range(len(past)))
                likely = likely + _WEIGHT * torch.stack([*map(self._promise, past, rows)])
            return Conditioned(history, likely)
        plans = self.tensor([self._places(each.plan) + [self.count] * (LOOKAHEAD - len(each.plan)) for each in truth])
        whole = torch.cat([past, plans], 1)
        steps = self._following(whole[:, :-1], read)[:, -LOOKAHEAD:]
        later = nn.functional.nll_loss(
            steps[:, 1:].transpose(1, 2), plans[:, 1:], ignore_index=self.count, reduction="none"
        )
        given = self.tensor([float(each.feedback or 0) for each in truth])
        error = (self._expected(whole, read.mean) - given).square() * (given > 0)
        return Conditioned(history, steps[:, 0], later.mean(1) + error)

    def _places(self, strategies: Sequence[str]) -> list[int]:
        return [self.blueprint.strategies.index(each) for each in strategies if each in self.blueprint.strategies]

    def _following(self, sequences: Tensor, read: States) -> Tensor:
        """At each place, the log-probabilities of the strategy after it."""
        count, length = sequences.shape
        later = torch.ones(length, length, dtype=torch.bool, device=sequences.device).triu(1)
        memory, absent = read.vectors.expand(count, -1, -1), ~read.mask.expand(count, -1)
        states = self.sequence(
            self.label(sequences) + self.place[:length], memory, later, memory_key_padding_mask=absent
        )
        log_probs: Tensor = self.next(states).log_softmax(-1)
        return log_probs

    def _expected(self, sequences: Tensor, state: Tensor) -> Tensor:
        course = self.course(self.label(sequences))[0][:, -1]
        feedback: Tensor = self.feedback(torch.cat([course, state.expand(len(course), -1)], 1)).squeeze(1)
        return _USUAL_FEEDBACK + feedback

    def _promise(self, past: Tensor, read: States) -> Tensor:
        """For each strategy, the feedback to expect over the likeliest pairs of strategies that follow it."""
        every = self.tensor(range(self.count))
        pairs = torch.cartesian_prod(every, every)
        steps = self._following(torch.cat([past.expand(len(pairs), -1), pairs], 1), read)
        odds = (steps[:, -2].gather(1, pairs[:, 1:]) + steps[:, -1]).reshape(self.count, -1)
        likeliest, futures = odds.topk(min(_FUTURES, odds.shape[1]))
        plans = torch.stack(
            [every.unsqueeze(1).expand_as(futures), futures // self.count, futures % self.count], -1
        ).flatten(0, 1)
        expected = self._expected(torch.cat([past.expand(len(plans), -1), plans], 1), read.mean)
        return (likeliest.softmax(1) * expected.view_as(likeliest)).sum(1)
