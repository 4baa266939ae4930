import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from negotiation.llm.engines.chat_format import ChatFormat
from negotiation.stages.training.packing import pack, reply_log_probs, takes_block_mask, use_banded_attention
from negotiation.stages.training.tokens import TokenExample, as_chat, encode
from tests.training.samples import dialogue, gradients, plain_token_log_probs, relative_error

# The last one has a turn from elsewhere, whose prompt is no prefix of the others.
DIALOGUES = [dialogue(7, 100), dialogue(1, 35), [*dialogue(3, 7000), dialogue(2, 55)[1]]]


def encoded(tokenizer):
    return [
        [
            encode(ChatFormat(tokenizer), as_chat(turn["prompt"]), [as_chat(turn["completion"])], 1024)[0]
            for turn in turns
        ]
        for turns in DIALOGUES
    ]


@pytest.mark.parametrize("form", ["sdpa", "eager", "banded", "a row each"])
def test_packed_dialogues_give_the_plain_loss_and_gradients(tiny_model, form):
    tokenizer, plain = AutoTokenizer.from_pretrained(tiny_model), AutoModelForCausalLM.from_pretrained(tiny_model)
    turns = [turn for turns in DIALOGUES for turn in turns]
    expected = torch.stack([plain_token_log_probs(plain, tokenizer, t["prompt"], t["completion"]).sum() for t in turns])

    model = AutoModelForCausalLM.from_pretrained(tiny_model, attn_implementation="eager" if form == "eager" else "sdpa")
    if form == "banded":
        use_banded_attention(model)
    found = reply_log_probs(model, encoded(tokenizer), packed=form != "a row each")

    assert found.tolist() == pytest.approx(expected.tolist(), abs=2e-4)
    assert relative_error(gradients(model, found.sum()), gradients(plain, expected.sum())) < 1e-4


def test_a_dialogue_is_one_row_and_a_stray_turn_another(tiny_model):
    rows = pack(encoded(AutoTokenizer.from_pretrained(tiny_model)))
    assert [sorted(row.branches) for row in rows] == [[0, 1, 2, 3, 4, 5, 6], [7], [8, 9, 10], [11]]


def test_very_many_replies_take_several_rows():
    rows = pack([[TokenExample((1, 2, 3), (reply,) * 100) for reply in range(25)]])
    assert [len(row.branches) for row in rows] == [10, 10, 5]


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("llama", {}, True),
        ("mistral", {"sliding_window": 4096}, True),
        ("mistral", {"sliding_window": 512}, False),
        ("mamba", {}, False),
        ("recurrent_gemma", {}, False),
        ("granitemoehybrid", {}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("bloom", {}, False),
    ],
)
def test_only_models_that_obey_the_mask_are_packed(kind, settings, expected):
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, num_hidden_layers=2, **settings))
    assert takes_block_mask(model, max_length=1024) is expected


def test_flash_attention_is_not_packed(tiny_model):
    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    model.config._attn_implementation = "flash_attention_2"
    assert not takes_block_mask(model, max_length=1024)
