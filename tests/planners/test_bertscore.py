import shutil
from statistics import fmean

import pytest
import torch
from bert_score.utils import model2layers
from transformers import BertConfig, BertModel, BertTokenizer

from negotiation.core.errors import UserError
from negotiation.evaluation.corpus_metrics import bert_scores


def bert_score_f1(*given):
    return fmean(bert_scores(*given)["bert_score"])


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "good", "deal", "no", "way"]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}, model_max_length=64).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return str(folder)


def test_a_closer_reply_scores_higher(encoder):
    same, close, far = (
        bert_score_f1([reply], ["a good deal"], encoder) for reply in ("a good deal", "a good", "no way")
    )
    assert same == pytest.approx(1) and same > close > far


def test_an_empty_reply_counts_as_zero(encoder):
    assert bert_score_f1(["deal", " "], ["deal", "deal"], encoder) == pytest.approx(0.5)


def test_a_missing_model_is_the_users_error():
    with pytest.raises(UserError, match="nobody/nothing for BERTScore"):
        bert_score_f1(["deal"], ["deal"], "nobody/nothing")


def test_it_is_rescaled_only_by_the_baseline_of_a_model_of_that_name(encoder, tmp_path, monkeypatch):
    asked = ["a good deal", "no way"], ["a good deal"] * 2
    assert bert_scores(*asked, encoder).keys() == {"bert_score"}
    monkeypatch.setitem(model2layers, "bert-base-uncased", 1)
    found = bert_scores(*asked, str(shutil.copytree(encoder, tmp_path / "bert-base-uncased")))
    # The package's baseline for that model's first layer.
    assert found["bert_score_rescaled"] == pytest.approx(
        [(each - 0.322) / (1 - 0.322) for each in found["bert_score"]], abs=1e-3
    )
