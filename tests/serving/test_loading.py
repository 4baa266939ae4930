import json
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub.constants
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from negotiation.config import EngineSettings
from negotiation.core.errors import UserError
from negotiation.llm.engines.local.chat import LocalModel, choose_dtype
from negotiation.llm.engines.local.model import Chunk
from negotiation.llm.engines.weights import ModelFamily, group_by_base, local_source

SMALL = {"vocab_size": 400, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {**SMALL, "intermediate_size": 64, "num_key_value_heads": 2}


def load_source(source, dtype="float32"):
    (family,) = group_by_base({"m": str(source)})
    return LocalModel(family, EngineSettings(dtype=dtype), "cpu")


def save(architecture, options, tokenizer, folder):
    AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **options)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_names_are_grouped_by_base_however_it_is_spelled(tiny_model, adapters, monkeypatch):
    monkeypatch.chdir(tiny_model.parent)
    assert group_by_base({"a": adapters[0], "hub": "some/model", "base": tiny_model.name, "b": adapters[1]}) == [
        ModelFamily(str(tiny_model), {"a": adapters[0], "base": None, "b": adapters[1]}),
        ModelFamily("some/model", {"hub": None}),
    ]


@pytest.mark.parametrize(
    ("config", "cause"),
    [("{", "broken"), ('{"base_model_name_or_path": null}', "names no base"), (None, "adapter too")],
)
def test_an_adapter_needs_a_base(tmp_path, adapters, config, cause):
    (tmp_path / "adapter_config.json").write_text(config or json.dumps({"base_model_name_or_path": adapters[0]}))
    with pytest.raises(UserError, match=cause):
        group_by_base({"m": str(tmp_path)})


@pytest.mark.parametrize("source", ["./no-such-folder", "nobody/no-such-model"])
def test_an_unknown_model_is_named(source):
    with pytest.raises(UserError, match=f"Cannot load the model {source}"):
        load_source(source)


@pytest.mark.parametrize(
    ("missing", "cause"),
    [("chat_template.jinja", "no chat template"), ("model.safetensors", "safetensors"), ("config.json", "config.json")],
)
def test_a_broken_folder_gives_its_cause(tiny_model, tmp_path, missing, cause):
    shutil.copytree(tiny_model, tmp_path / "model", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(UserError, match=cause):
        load_source(tmp_path / "model")


@pytest.mark.parametrize(
    "options", [{"use_dora": True}, {"modules_to_save": ["norm"]}, {"target_modules": ["lm_head"]}]
)
def test_adapters_beyond_plain_lora_are_refused(make_adapter, options):
    with pytest.raises(UserError, match="merge it into its base"):
        load_source(make_adapter(**options))


def test_an_adapter_that_lacks_weights_is_refused(make_adapter):
    whole, partial = make_adapter(), make_adapter(target_modules=["q_proj"])
    shutil.copy(f"{partial}/adapter_model.safetensors", whole)
    with pytest.raises(UserError, match="missing adapter keys"):
        load_source(whole)


@pytest.mark.parametrize(
    ("architecture", "options", "cause"),
    [("gemma2", {**GROUPED, "head_dim": 8}, "soft-capped"), ("bloom", SMALL, "standard attention")],
)
def test_attention_that_the_engine_would_get_wrong_is_refused(tokenizer, tmp_path, architecture, options, cause):
    with pytest.raises(UserError, match=cause):
        load_source(save(architecture, options, tokenizer, tmp_path))


def test_a_sliding_window_bounds_the_context(tokenizer, tmp_path):
    folder = save("mistral", {**GROUPED, "sliding_window": 48}, tokenizer, tmp_path)
    assert load_source(folder).model.context_length == 48


def test_a_cached_model_loads_from_its_snapshot_folder(tiny_model, tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--tiny"
    snapshot = shutil.copytree(tiny_model, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert load_source("someone/tiny").chat_format.tokenizer.name_or_path == str(snapshot)
    # A download that was cut short is left to the hub to finish.
    (snapshot / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"head": "2-of-2.safetensors"}}))
    assert local_source("someone/tiny") == "someone/tiny"


@pytest.mark.parametrize("kept", [["config.json"], ["config.json", "model.*"], ["model.*", "tokenizer*"]])
def test_a_partly_cached_model_is_not_taken_for_whole(tiny_model, tmp_path, monkeypatch, kept):
    repository = tmp_path / "models--someone--tiny"
    (snapshot := repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
    for pattern in kept:
        for file in Path(tiny_model).glob(pattern):
            shutil.copy(file, snapshot)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert local_source("someone/tiny") == "someone/tiny"


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_takes_bfloat16_only_where_the_cpu_computes_it(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert choose_dtype("auto", "cpu") == expected


@torch.inference_mode()
def test_bfloat16_stays_close_to_float32(adapters):
    def logits(dtype):
        model = load_source(adapters[0], dtype).model
        model.reserve(2, 32, 1024)
        model.forward([Chunk(0, 0, range(2, 30), adapters[0])])
        return model.forward([Chunk(0, 28, [7], adapters[0]), Chunk(1, 0, range(9))])

    torch.testing.assert_close(logits("bfloat16"), logits("float32"), atol=0.25, rtol=0)


def test_the_driver_does_not_import_torch():
    check = "import sys, negotiation.llm.engines.hosting; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
