"""Commonsense from COMET-ATOMIC 2020 (Hwang et al., 2021), an encoder-decoder that completes a relation."""

from collections.abc import Iterable

import torch
import transformers

from negotiation.agents.plans import as_words
from negotiation.llm.engines.weights import loading, local_source

_RELATIONS = ("xIntent", "xNeed", "xWant", "xReact")
_TEXTS_AT_ONCE, _TOKENS_READ, _TOKENS_WRITTEN = 8, 64, 8


class Comet:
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
