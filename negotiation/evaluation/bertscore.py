"""BERTScore, which needs torch and so lives apart from the other corpus metrics."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from negotiation.llm.engines.weights import loading, local_source


def bert_scores(replies: Sequence[str], references: Sequence[str], model: str) -> dict[str, list[float]]:
    """Each pair's F1, at the layer that `bert-score` recommends for `model`, or else at its last layer. Where that
    has a baseline for the model, also the rescaled F1, which is 0 for unrelated sentences. A pair with an empty side
    scores 0 in both."""
    from bert_score import BERTScorer
    from bert_score.utils import model2layers
    from transformers import AutoConfig, RobertaTokenizer, logging

    # For an empty text, bert-score calls a tokenizer method that transformers no longer has.
    whole = [place for place, pair in enumerate(zip(replies, references, strict=True)) if all(map(str.strip, pair))]
    if not whole:
        return {"bert_score": [0.0] * len(replies)}
    with loading(f"the model {model} for BERTScore"):
        source = local_source(model)
        # The package knows models by the names that they had before the hub gave each an owner.
        known = model if model in model2layers else model.rpartition("/")[2]
        layers = model2layers.get(known) or AutoConfig.from_pretrained(source).num_hidden_layers
        # An encoder is loaded without its pretraining head, and transformers would list each of that head's weights.
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            scorer = BERTScorer(model_type=source, num_layers=layers)
        finally:
            logging.set_verbosity(verbosity)
    if isinstance(scorer._tokenizer, RobertaTokenizer):
        # bert-score asks for this on each call, where transformers now ignores it.
        scorer._tokenizer = RobertaTokenizer.from_pretrained(source, add_prefix_space=True)
    f1 = scorer.score([replies[place] for place in whole], [references[place] for place in whole])[2].numpy()
    scores = {"bert_score": f1}
    if (file := files("bert_score") / f"rescale_baseline/en/{known}.tsv").is_file():
        unrelated = np.loadtxt(str(file), delimiter=",", skiprows=1)[layers, -1]
        scores["bert_score_rescaled"] = (f1 - unrelated) / (1 - unrelated)
    by_place = {name: dict(zip(whole, own.tolist(), strict=True)) for name, own in scores.items()}
    return {name: [own.get(place, 0.0) for place in range(len(replies))] for name, own in by_place.items()}
