"""An encoder as a planner, as in PPDPP and TRIP: it classifies the next strategy."""

from collections.abc import Sequence
from typing import Any

import torch

from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork, Scores


class EncoderNetwork(PlannerNetwork):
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
