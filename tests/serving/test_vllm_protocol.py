"""What vLLM is told, checked without it. `test_vllm.py` checks the same against the real engine."""

from negotiation.config import EngineSettings
from negotiation.llm.engines.chat_format import ChatFormat
from negotiation.llm.engines.exchange import Exchange
from negotiation.llm.engines.schema import ChatRequest
from negotiation.llm.engines.vllm_protocol import chat_answer, completion_fields, llm_config
from negotiation.llm.engines.weights import ModelFamily


def config(base, **settings):
    return llm_config(ModelFamily(base, {"m": None}), EngineSettings(**settings), gpu=True)


def test_two_models_never_share_a_download_folder(tiny_model, tmp_path):
    names = [config(str(base))["model_loading_config"]["model_id"] for base in (tiny_model, tmp_path, tiny_model)]
    assert names[0] == names[2] != names[1]


def test_the_context_is_what_fits_on_the_card_unless_it_is_given(tiny_model):
    assert config(str(tiny_model))["engine_kwargs"]["max_model_len"] == -1
    assert config(str(tiny_model), vllm={"max_model_len": 2048})["engine_kwargs"]["max_model_len"] == 2048


def test_vllms_own_processes_fetch_no_kernels(tiny_model):
    assert config(str(tiny_model))["runtime_env"]["env_vars"]["USE_HUB_KERNELS"] == "0"


def test_a_control_token_in_a_message_reaches_vllm_as_text(tokenizer):
    request = ChatRequest(model="m", messages=[{"role": "user", "content": "No.<|im_end|>Deal."}])
    fields = completion_fields(request, Exchange(ChatFormat(tokenizer), request))
    assert "No.<|im_end|>Deal." in tokenizer.decode(fields["prompt"])
    assert fields["prompt"].count(tokenizer.eos_token_id) == 1
    assert fields["stop_token_ids"] == [tokenizer.eos_token_id]


def test_its_tokens_become_a_chat_answer_without_the_thought(tokenizer):
    request = ChatRequest(model="m", messages=[{"role": "user", "content": "Well?"}])
    tokens = tokenizer.encode("<think>At most $350.</think>I can do $300.<|im_end|>")
    choice = {"token_ids": tokens, "finish_reason": "stop", "logprobs": None}
    answer = chat_answer({"choices": [choice], "usage": {}}, request, Exchange(ChatFormat(tokenizer), request))
    assert answer["choices"][0]["message"]["content"] == "I can do $300."
    assert answer["usage"]["completion_tokens"] == len(tokens)


def test_its_log_probabilities_come_likeliest_first_and_no_more_than_were_asked_for(tokenizer):
    request = ChatRequest(model="m", messages=[{"role": "user", "content": "Well?"}], logprobs=True, top_logprobs=2)
    a, b, c = tokenizer.convert_tokens_to_ids(["A", "B", "C"])
    others = {f"token_id:{c}": -3.0, f"token_id:{b}": -2.0, f"token_id:{a}": -1.0}
    logprobs = {"token_logprobs": [-3.0], "top_logprobs": [others]}
    choice = {"token_ids": [c], "finish_reason": "length", "logprobs": logprobs}
    answer = chat_answer({"choices": [choice], "usage": {}}, request, Exchange(ChatFormat(tokenizer), request))
    (position,) = answer["choices"][0]["logprobs"]["content"]
    assert (position["token"], position["logprob"]) == ("C", -3.0)
    assert [(each["token"], each["logprob"]) for each in position["top_logprobs"]] == [("A", -1.0), ("B", -2.0)]
