"""A T5 with random weights, small enough to tune in a test."""

import string

import torch
from transformers import BertConfig, BertModel, BertTokenizer, T5Config, T5ForConditionalGeneration, T5Tokenizer

from negotiation.methods.prodsp.networks.network import Layout
from negotiation.methods.prodsp.networks.storage import new_planner, save_planner

WORDS = ("turn", "me:", "them:", "start", "the", "you", "price", "deal")


def save_tiny_planner_base(folder):
    """What `planner.name` can point to."""
    specials = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0)]
    characters = [(character, -5.0) for character in "▁" + string.ascii_letters + string.digits + string.punctuation]
    tokenizer = T5Tokenizer(vocab=specials + characters + [(f"▁{word}", -2.0) for word in WORDS], extra_ids=0)
    config = T5Config(
        vocab_size=len(tokenizer), d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4, decoder_start_token_id=0
    )
    torch.manual_seed(0)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_tiny_planner(folder, strategies, lookahead=3):
    """An untuned planner, as `BatchedPlanner` and PPO load it."""
    base = save_tiny_planner_base(folder / "base")
    save_planner(new_planner(str(base), Layout(tuple(strategies), lookahead, max_tokens=32)), folder)
    return folder


def save_tiny_encoder(folder):
    """What `encoder.name` can point to."""
    characters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{each}" for each in characters)]
    tokenizer = BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})
    config = BertConfig(
        vocab_size=len(pieces), hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=4
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
