"""BERTScore, which needs torch and so lives apart from the other corpus metrics."""

from collections.abc import Sequence

from negotiation.engines.hub import loading, local_source


def bert_score_f1(replies: Sequence[str], references: Sequence[str], model: str) -> float:
    """The mean F1, not rescaled, at the layer that `bert-score` recommends for `model`, or else at its last layer.

    A pair with an empty side scores 0, and so do no pairs at all.
    """
    from bert_score import BERTScorer
    from bert_score.utils import model2layers
    from transformers import AutoConfig, RobertaTokenizer

    # For an empty text, bert-score calls a tokenizer method that transformers no longer has.
    pairs = [pair for pair in zip(replies, references, strict=True) if all(text.strip() for text in pair)]
    if not pairs:
        return 0.0
    with loading(f"the model {model} for BERTScore"):
        source = local_source(model)
        layers = model2layers.get(model) or AutoConfig.from_pretrained(source).num_hidden_layers
        scorer = BERTScorer(model_type=source, num_layers=layers)
    if isinstance(scorer._tokenizer, RobertaTokenizer):
        # bert-score asks for this on each call, where transformers now ignores it.
        scorer._tokenizer = RobertaTokenizer.from_pretrained(source, add_prefix_space=True)
    _, _, f1 = scorer.score([reply for reply, _ in pairs], [reference for _, reference in pairs])
    return float(f1.sum()) / len(replies)
