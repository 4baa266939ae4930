import copy

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from negotiation.llm.engines.chat_format import ChatFormat
from negotiation.llm.engines.exchange import Exchange, ReplyCodec
from negotiation.llm.engines.schema import ApiError, ChatRequest
from tests.tiny_model import CHAT_TEMPLATE

MESSAGES = [{"role": "system", "content": "You are the buyer."}, {"role": "user", "content": "It is €120."}]


def render_prompt(tokenizer, request):
    return Exchange(ChatFormat(tokenizer), request).prompt


def test_prompts_are_the_chat_templates_own_tokens(tokenizer):
    request = ChatRequest(model="m", messages=MESSAGES)
    expected = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True)["input_ids"]
    assert render_prompt(tokenizer, request) == expected


def test_a_continued_message_is_left_open(tokenizer):
    messages = [*MESSAGES, {"role": "assistant", "content": "[counter]"}]
    request = ChatRequest(model="m", messages=messages, continue_final_message=True, add_generation_prompt=False)
    prompt = render_prompt(tokenizer, request)
    assert prompt == tokenizer.apply_chat_template(messages, continue_final_message=True)["input_ids"]
    assert tokenizer.decode(prompt).endswith("assistant\n[counter]")


def test_a_templates_refusal_is_the_clients_error(tokenizer):
    strict = copy.deepcopy(tokenizer)
    strict.chat_template = "{{ raise_exception('no system role') if messages[0].role == 'system' }}" + CHAT_TEMPLATE
    with pytest.raises(ApiError, match="no system role") as raised:
        render_prompt(strict, ChatRequest(model="m", messages=MESSAGES))
    assert raised.value.status == 400


def test_replies_keep_their_spacing_with_a_tokenizer_that_marks_word_starts():
    pieces = Tokenizer(models.Unigram([(piece, -1.0) for piece in ("▁a", "▁deal", "deal", "?")], unk_id=3))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    codec = ReplyCodec(PreTrainedTokenizerFast(tokenizer_object=pieces), [0])
    assert codec.decode([1]) == " deal"
    assert codec.encode([" deal", "deal"]) == [[1], [2]]
