"""MISC and GLHG, the baselines that read commonsense, and the COMET model that can infer it."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
import transformers
from torch import nn

from negotiation.agents.guidance import as_words
from negotiation.llm.engines.weights import loading, local_source
from negotiation.methods.baselines.parts import (
    WIDTH,
    Blueprint,
    Conditioned,
    Conditioner,
    Encode,
    GraphAttention,
    States,
    head,
)
from negotiation.methods.baselines.responding import Context, Example

_RELATIONS = ("xIntent", "xNeed", "xWant", "xReact")
_TEXTS_AT_ONCE, _TOKENS_READ, _TOKENS_WRITTEN = 8, 64, 8


class Comet:
    """COMET-ATOMIC 2020 (Hwang et al., 2021), an encoder-decoder that completes a relation."""

    def __init__(self, name: str, device: torch.device) -> None:
        with loading(f"the model {name} for commonsense"):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(source := local_source(name))
            self._model = transformers.AutoModelForSeq2SeqLM.from_pretrained(source).to(device)
        # The relation is at the end.
        self._tokenizer.truncation_side = "left"

    def inferences(self, texts: Iterable[str]) -> dict[str, str]:
        distinct, found = sorted({*texts} - {""}, key=lambda text: (len(text), text)), dict[str, str]()
        for first in range(0, len(distinct), _TEXTS_AT_ONCE):
            batch = distinct[first : first + _TEXTS_AT_ONCE]
            asked = [f"{text} {relation} [GEN]" for text in batch for relation in _RELATIONS]
            inputs = self._tokenizer(asked, padding=True, truncation=True, max_length=_TOKENS_READ, return_tensors="pt")
            written = self._model.generate(
                **inputs.to(self._model.device), max_new_tokens=_TOKENS_WRITTEN, num_beams=1, do_sample=False
            )
            answers = iter(self._tokenizer.batch_decode(written, skip_special_tokens=True))
            found |= {text: as_words("; ".join(next(answers) for _ in _RELATIONS)) for text in batch}
        return found


class Misc(Conditioner):
    """MISC (Tu et al., 2022): the decoder attends to mixed strategies, and to commonsense that the history refines."""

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


_LAYERS, _PROBLEM_WEIGHT = 2, 0.5
_CAUSE, _INTENTION = 0, 1


class Glhg(Conditioner):
    """GLHG (Peng et al., 2022): a graph joins the global cause, the local intention and the history's tokens.

    The paper's model names no strategy. Here one is read from the graph, and the decoder is not told it.
    """

    def __init__(self, blueprint: Blueprint, size: int) -> None:
        super().__init__(blueprint, size)
        self.problems: list[str] = blueprint.fitted["problems"]
        self.into, self.back = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, WIDTH)), nn.Linear(WIDTH, size)
        # The pretrained decoder first meets the encoder's own states.
        nn.init.zeros_(self.back.weight)
        self.layers = nn.ModuleList(GraphAttention(WIDTH) for _ in range(_LAYERS))
        self.problem, self.strategy = head(WIDTH, 1 + len(self.problems)), head(size, len(blueprint.strategies))

    @classmethod
    def fit(cls, examples: Sequence[Example], blueprint: Blueprint) -> dict[str, Any]:
        return {"problems": sorted({each.problem for each in examples if each.problem})}

    def forward(self, contexts: Sequence[Context], encode: Encode, truth: Sequence[Example] | None) -> Conditioned:
        tokens = self.blueprint.max_tokens
        cause = encode([each.situation for each in contexts], tokens // 4).max
        intention = encode([each.inferences[1] for each in contexts], tokens // 4).max
        history = encode([each.history for each in contexts], tokens)
        nodes = States.joined(States.single(cause), States.single(intention), history)
        edges, graph = self._edges(contexts, nodes.mask), self.into(nodes.vectors)
        for layer in self.layers:
            graph = layer(graph, edges)
        memory = States(nodes.vectors + self.back(graph), nodes.mask)
        logits = self.strategy(memory.mean)
        if truth is None:
            return Conditioned(memory, logits)
        problems = self.tensor(
            [1 + self.problems.index(each.problem) if each.problem in self.problems else 0 for each in truth]
        )
        loss = nn.functional.cross_entropy(self.problem(graph[:, _CAUSE]), problems, ignore_index=0, reduction="none")
        return Conditioned(memory, logits, _PROBLEM_WEIGHT * loss)

    def _edges(self, contexts: Sequence[Context], there: torch.Tensor) -> torch.Tensor:
        """The cause meets every node, and the intention the latest exchange, with which the history begins."""
        count, places = there.shape[1], self.tensor(range(there.shape[1]))
        # Some four characters a token.
        latest = self.tensor([2 + len(each.history.partition(" me: ")[0]) // 4 for each in contexts])
        edges = torch.zeros(len(contexts), count, count, dtype=torch.bool, device=there.device)
        edges[:, _CAUSE], edges[:, _INTENTION] = there, there & (places < latest.unsqueeze(1))
        return edges | edges.transpose(1, 2) | (places == places.unsqueeze(1))
