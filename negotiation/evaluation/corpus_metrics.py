"""Agreement with a human corpus: of the predicted strategy, and of the written reply. Higher is better."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from negotiation.core.seeds import digest
from negotiation.llm.engines.weights import loading, local_source

CORPUS_METRICS = {
    "accuracy": "Accuracy",
    "weighted_f1": "Weighted F1",
    "macro_f1": "Macro F1",
    "macro_auc": "Macro AUC",
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "rouge_l": "ROUGE-L",
    "bert_score": "BERTScore",
    "bert_score_rescaled": "BERTScore, rescaled",
}
"""Each one's label, by its name."""
_GROUPS = 20


def strategy_metrics(
    true: Sequence[str | Collection[str]],
    probabilities: Sequence[Sequence[float] | None],
    strategies: Sequence[str],
    sets: bool = False,
) -> dict[str, float]:
    """Scores in [0, 1] for rows of probabilities in the order of `strategies`. None predicts nothing, and is wrong.
    The likeliest strategy is predicted or, of `sets`, each that is likelier than not; accuracy then needs them all.

    Macro F1 averages over the strategies that are true or predicted somewhere, and macro AUC over the true ones. What
    is undefined is left out: the AUC when all examples have one label, and everything without examples.
    """
    from sklearn.metrics import f1_score, roc_auc_score

    if not true:
        return {}
    truth = np.array([[name in ([own] if isinstance(own, str) else own) for name in strategies] for own in true])
    odds = np.array([row or [0.0] * len(strategies) for row in probabilities])
    likeliest = (np.arange(len(strategies)) == odds.argmax(1, keepdims=True)) & odds.any(1, keepdims=True)
    # Odds that add up to 1 are those of a model that picks one strategy.
    predicted = np.where(np.isclose(odds.sum(1, keepdims=True), 1), likeliest, odds > 0.5) if sets else likeliest
    used = np.flatnonzero((truth | predicted).any(0))
    metrics = {"accuracy": float((truth == predicted).all(1).mean())} | {
        f"{average}_f1": float(f1_score(truth, predicted, labels=used, average=average, zero_division=0))
        for average in ("weighted", "macro")
    }
    if len(varied := np.flatnonzero(truth.any(0) & ~truth.all(0))):
        metrics["macro_auc"] = fmean(roc_auc_score(truth[:, place], odds[:, place]) for place in varied)
    return metrics


def reply_metrics(replies: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Corpus BLEU up to each order and mean ROUGE-L, ignoring case, in [0, 1]. Empty without replies."""
    from sacrebleu import BLEU

    rouges = [rouge_l(reply, reference) for reply, reference in zip(replies, references, strict=True)]
    if not rouges:
        return {}
    # Without `force`, sacrebleu warns about corpora whose full stops are set off by spaces.
    found = BLEU(lowercase=True, force=True).corpus_score(list(replies), [list(references)])
    bleus = {
        order: BLEU.compute_bleu(
            found.counts[:order], found.totals[:order], found.sys_len, found.ref_len, "exp", max_ngram_order=order
        )
        for order in range(1, 5)
    }
    return {**{f"bleu_{order}": min(each.score / 100, 1.0) for order, each in bleus.items()}, "rouge_l": fmean(rouges)}


def intervals_of(
    scores: Callable[[Sequence[int]], Mapping[str, float]], listings: Sequence[str]
) -> dict[str, list[float]]:
    """95% intervals, by the jackknife over groups of listings. `scores` takes the places of some examples."""
    groups = {name: place % _GROUPS for place, name in enumerate(sorted({*listings}, key=digest))}
    if (count := min(len(groups), _GROUPS)) < 2:
        return {}
    without = [
        scores([place for place, name in enumerate(listings) if groups[name] != group]) for group in range(count)
    ]
    reaches = {
        name: (
            value,
            float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * np.var([each[name] for each in without]))),
        )
        for name, value in scores(range(len(listings))).items()
        if all(name in each for each in without)
    }
    # Of the scores, only a rescaled one can be below 0.
    return {
        name: [max(value - reach, -np.inf if name.endswith("rescaled") else 0.0), min(value + reach, 1.0)]
        for name, (value, reach) in reaches.items()
        if reach
    }


@lru_cache(maxsize=8192)
def rouge_l(reply: str, reference: str) -> float:
    """The F-measure of the longest common subsequence of words, without stemming."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    # Left to choose its tokenizer, the scorer logs through absl, which configures the root logger.
    scorer = RougeScorer(["rougeL"], tokenizer=DefaultTokenizer())
    return float(scorer.score(reference, reply)["rougeL"].fmeasure)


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
