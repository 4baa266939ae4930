import asyncio
import shutil

import openai
import pytest
import ray
import torch
from peft import PeftModel
from ray import serve
from transformers import AutoModelForCausalLM

from negotiation.config import EngineSettings, ModelSettings
from negotiation.core.errors import ServerFault, UserError
from negotiation.core.protocols import Request
from negotiation.llm.client.chat import connect
from negotiation.llm.engines import hosting
from negotiation.llm.engines.hosting import Hosting
from negotiation.runtime import resources
from negotiation.stages.endpoints import hosted_endpoint
from tests.serving.contract import MESSAGES, ChatContract, texts

pytestmark = pytest.mark.ray

SETTINGS = EngineSettings(device="cpu", dtype="float32", max_batch=65)


@pytest.fixture(scope="module")
def weights(tiny_model, adapters, tmp_path_factory):
    other = shutil.copytree(tiny_model, tmp_path_factory.mktemp("other") / "model")
    merged = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), adapters[1]).merge_and_unload()
    # A logit of zero is never the highest, so a greedy reply of this model goes on for as long as it is allowed to.
    merged.lm_head.weight.data[merged.config.eos_token_id] = 0
    merged.save_pretrained(other)
    return {"base": str(tiny_model), "tuned": adapters[0], "other": str(other)}


@pytest.fixture(scope="module")
def engines(local_ray, weights):
    with Hosting.planned(weights | {"plain": weights["base"]}, SETTINGS, plain=["plain"]).running() as handles:
        yield handles


@pytest.fixture
def model():
    return "base"


class TestEmbeddedEngine(ChatContract):
    async def test_each_name_answers_as_its_own_weights_do(self, chat, weights, tokenizer):
        prompt = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_tensors="pt")
        length = prompt["input_ids"].shape[1]
        responses = await asyncio.gather(*(chat(model=name) for name in weights))
        for source, response in zip(weights.values(), responses, strict=True):
            with torch.inference_mode():
                plain = AutoModelForCausalLM.from_pretrained(source).generate(**prompt, max_new_tokens=8)
            assert texts(response) == [tokenizer.decode(plain[0, length:], skip_special_tokens=True)]
            assert response.usage.prompt_tokens == length
        assert len({texts(response)[0] for response in responses}) == 3

    async def test_errors_carry_openai_codes(self, chat):
        for fields, code, param in [
            ({"model": "absent"}, "model_not_found", "model"),
            ({"model": "other", "max_tokens": 4096}, "context_length_exceeded", "messages"),
            ({"stream": True}, None, "stream"),
            ({"presence_penalty": 1}, None, "presence_penalty"),
        ]:
            with pytest.raises(openai.APIStatusError) as raised:
                await chat(**fields)
            assert (raised.value.code, raised.value.param) == (code, param)

    async def test_fields_that_change_nothing_are_accepted(self, chat):
        idle = await chat(stop=None, stream=False, presence_penalty=0.0, extra_body={"top_k": -1, "min_p": 0.0})
        assert texts(idle) == texts(await chat())

    async def test_64_calls_reach_the_engine_together_and_go_when_their_clients_leave(self, chat):
        def long_calls(count):
            return [asyncio.create_task(chat(model="other", max_tokens=3000)) for _ in range(count)]

        async def overtakes(calls):
            # The second short call cannot have been sent ahead of any of the long ones.
            for _ in range(2):
                await chat(model="other")
            overtaken = not any(call.done() for call in calls)
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
            return overtaken

        assert await overtakes(long_calls(64))
        # Had the 64 stayed, this call would take the last row, and the short ones would wait until it was done.
        witness = asyncio.create_task(chat(model="other", max_tokens=1500))
        assert await overtakes([witness])

    async def test_a_plain_model_reads_turns_joined_by_its_end_token(self, chat, tokenizer):
        turns = [{"role": "user", "content": "Would you take $120?"}, {"role": "assistant", "content": "I can do that"}]
        joined = "".join(turn["content"] + tokenizer.eos_token for turn in turns)
        assert (await chat(model="plain", messages=turns)).usage.prompt_tokens == len(tokenizer.encode(joined))


def test_names_with_one_base_share_a_replica_and_no_port_is_opened(engines):
    assert engines["base"] is engines["tuned"] is not engines["other"]
    assert not serve.status().proxies


async def test_timeout_holds_for_a_hosted_model(engines):
    settings = ModelSettings(name="other", timeout=0.001, retries=0)
    async with connect({"actor": hosted_endpoint("models.actor", settings, engines["other"])}) as models:
        with pytest.raises(ServerFault, match=r"raise models\.actor\.timeout"):
            await models["actor"].complete(Request(MESSAGES, seed=0, max_tokens=200, temperature=0))


def test_a_failed_start_gives_its_cause_and_removes_only_its_own_application(engines, tiny_model, tmp_path):
    broken = shutil.copytree(tiny_model, tmp_path / "model", ignore=shutil.ignore_patterns("chat_template.jinja"))
    before = set(serve.status().applications)
    with pytest.raises(UserError, match="no chat template"), Hosting.planned({"m": str(broken)}, SETTINGS).running():
        pass
    assert set(serve.status().applications) == before


def test_an_engine_that_other_work_keeps_out_fails_with_demand_and_supply(engines, tiny_model, monkeypatch):
    monkeypatch.setattr(resources, "SECONDS_FOR_ROOM", 1)
    crowd = ray.util.placement_group([{"CPU": ray.available_resources()["CPU"]}])
    try:
        assert crowd.wait(30)
        planned = Hosting.planned({"m": str(tiny_model)}, SETTINGS)
        with pytest.raises(UserError, match=r"engine found no room: needs 1 CPU, 0 of \d+ are free"), planned.running():
            pass
    finally:
        ray.util.remove_placement_group(crowd)


@pytest.mark.parametrize(
    ("installed", "gpus", "vllm", "demand"),
    [(True, 2, True, 2), (True, 1, False, 1), (False, 2, False, 2), (True, 0, False, 0)],
)
def test_vllm_is_chosen_with_the_extra_and_a_gpu_for_each_model(monkeypatch, installed, gpus, vllm, demand):
    monkeypatch.setattr(hosting, "gpus_for", lambda device, wanted: gpus)
    monkeypatch.setattr(hosting, "find_spec", lambda name: installed)
    planned = Hosting.planned({"a": "owner/a", "b": "owner/b"}, EngineSettings())
    assert (planned.vllm, planned.demand["GPU"]) == (vllm, demand)
