"""MISC (Tu et al., 2022): the decoder attends to mixed strategies, and to commonsense that the history refines."""

from collections.abc import Sequence

from torch import nn

from negotiation.agents.responding import Context, Example
from negotiation.methods.baselines.networks.parts import Blueprint, Conditioned, Conditioner, Encode, States, head


class Misc(Conditioner):
    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size)
        self.strategy = head(size, len(blueprint.strategies))
        self.codebook = nn.Linear(len(blueprint.strategies), size, bias=False)

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        tokens = self.blueprint.max_tokens
        history = encode([each.history for each in contexts], tokens)
        known = States.joined(*(encode([each.inferences[part] for each in contexts], tokens // 4) for part in (0, 1)))
        attended = nn.functional.scaled_dot_product_attention(
            known.vectors, history.vectors, history.vectors, history.mask.unsqueeze(1)
        )
        refined = States((known.vectors + attended) / 2, known.mask)
        logits = self.strategy(history.mean)
        return Conditioned(States.joined(history, refined, States.single(self.codebook(logits.softmax(-1)))), logits)
