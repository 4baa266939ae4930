"""BlenderBot-Joint (Liu et al., 2021): the decoder writes a token for the strategy, and then the reply."""

from collections.abc import Sequence

from negotiation.agents.responding import Context, Example
from negotiation.methods.baselines.networks.parts import Conditioned, Conditioner, Encode


class Joint(Conditioner):
    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        return Conditioned(encode([each.history for each in contexts], self.blueprint.max_tokens), None)
