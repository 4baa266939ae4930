"""How vLLM starts, with fakes of vLLM and of Ray's server for it."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import ray
from ray import serve

from negotiation import UserError
from negotiation.config import EngineSettings
from negotiation.llm.engines import hosting
from negotiation.llm.engines.hosting import Hosting
from negotiation.llm.engines.weights import ModelFamily
from negotiation.runtime.applications import LIFECYCLE, deployed, start_serve
from tests.conftest import ROOT
from tests.test_private_names import PROJECT

pytestmark = pytest.mark.ray

FAKED = ["ray.serve.llm", "ray.serve.llm.openai_api_models", "vllm.entrypoints.openai.models.protocol"]
NO_MEMORY = "ValueError: Free memory on device (3.1/79.2 GiB) on startup is less than desired GPU memory utilization."
SEE_ABOVE = "Engine core initialization failed. See root cause above. Failed core proc(s): {}"
CORE_LOG = "".join(
    f"(EngineCore pid=71) {level} 01-01 12:00:00 [core.py:1757] {line}\r\n"
    for level, line in [
        ("WARNING", "ImportError: an optional kernel is missing"),
        ("ERROR", "EngineCore failed to start."),
        ("ERROR", "Traceback (most recent call last):"),
        ("ERROR", '  File "gpu_worker.py", line 9, in init_device'),
        ("ERROR", "    raise ValueError("),
        ("ERROR", NO_MEMORY),
        ("ERROR", "Traceback (most recent call last):"),
        ("ERROR", "Exception: WorkerProc initialization failed. See stack trace for root cause."),
        ("INFO", "Shutting down."),
    ]
)


async def started(base, start=lambda: None, nodes=("one",), **engine_kwargs):
    """The model that a replica hands to vLLM. `start` stands in for vLLM's own start."""

    class FakeLLMServer:
        async def __init__(self, llm_config):
            start()

    fakes = {name: MagicMock() for name in FAKED}
    fakes["ray.serve.llm.deployment"] = SimpleNamespace(LLMServer=FakeLLMServer)
    named = "base" if "://" in base else base
    engine = SimpleNamespace(hf_model_id=named, actual_hf_model_id=named, engine_kwargs=engine_kwargs)
    with pytest.MonkeyPatch.context() as faking:
        for name, fake in fakes.items():
            faking.setitem(sys.modules, name, fake)
        faking.setattr("ray.util.placement_group_table", lambda group: {"bundles_to_node_id": dict(enumerate(nodes))})
        module = import_module("negotiation.llm.engines.vllm_replica")
        del sys.modules[module.__name__]
        faking.setattr("ray.util.get_current_placement_group", lambda: None)
        for name in ("load_chat_format", "keep_replica_on_loopback", "end_with"):
            faking.setattr(module, name, lambda *arguments: None)
        config = SimpleNamespace(model_id="base", get_engine_config=lambda: engine)
        await object.__new__(module.VllmReplica).__init__(config, ModelFamily(base, {"m": None}), None)
    return engine.hf_model_id


@pytest.mark.parametrize(
    ("log", "shown"), [(CORE_LOG, f": {NO_MEMORY} The whole log is"), ("", f"{SEE_ABOVE} The whole log is")]
)
def test_a_failed_start_shows_the_error_that_only_vllms_own_process_logged(local_ray, log, shown):
    class Replica:
        async def __init__(self):
            def fake_engine_core():
                subprocess.run(["printf", "%s", log], check=True)
                raise RuntimeError(SEE_ABOVE)

            await import_module("tests.serving.test_vllm_start").started("owner/model", fake_engine_core)

    start_serve()
    application = serve.deployment(Replica, **LIFECYCLE).bind()
    with pytest.raises(UserError) as error, deployed([application], "The model engine", {"CPU": 1}):
        pass
    assert shown in str(error.value) and "optional kernel" not in str(error.value)


@pytest.fixture
def snapshot(tiny_model, tmp_path, monkeypatch):
    """The hub's cache, with `owner/model` in it."""
    folder = shutil.copytree(tiny_model, tmp_path / "models--owner--model/snapshots" / ("a" * 40))
    (folder.parents[1] / "refs").mkdir()
    (folder.parents[1] / "refs/main").write_text(folder.name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    return str(folder)


async def test_a_cached_model_is_given_as_its_folder_wherever_that_is_the_same_model(snapshot):
    assert await started("owner/model", nodes=("one", "one")) == snapshot
    assert await started("owner/absent") == "owner/absent"
    assert await started("s3://bucket/model") == "base"
    assert await started("owner/model", revision="v2") == "owner/model"
    assert await started("owner/model", nodes=("one", "two")) == "owner/model"


FAKE_VLLM = {
    "utils/network_utils.py": "aiter_requires_tcp_store = bool\nget_file_store_init_method = lambda: 'file:///store'",
    "v1/executor/ray_executor_v2.py": """
import ray

class RayWorkerProc:
    def create_dist_init_method(self):
        return "tcp://host:1"

    def initialize_worker(self, address):
        super().__init__()
        return address

def start_a_worker():
    worker = ray.remote(RayWorkerProc).remote()
    return ray.get(worker.initialize_worker.remote(worker.create_dist_init_method.remote()))
""",
}


@pytest.mark.parametrize(("switch", "store"), [("0", "file:///store"), ("1", "tcp://host:1")], ids=["private", "other"])
def test_on_a_private_ray_vllms_workers_meet_in_a_file(local_ray, cold_workers, tmp_path, switch, store):
    for name, source in FAKE_VLLM.items():
        (tmp_path / "vllm" / name).parent.mkdir(parents=True)
        (tmp_path / "vllm" / name).write_text(source)
    plugins = list(PROJECT["entry-points"]["vllm.general_plugins"].values())

    @ray.remote(runtime_env={"env_vars": {"PYTHONPATH": f"{tmp_path}:{ROOT}"}})
    def fake_engine_core():
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = switch
        for plugin in plugins:
            resolve_name(plugin)()
        return import_module("vllm.v1.executor.ray_executor_v2").start_a_worker()

    assert ray.get(fake_engine_core.remote()) == store


@pytest.fixture
def planned(tmp_path, monkeypatch):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "owner/model"}))
    monkeypatch.setattr(hosting, "find_spec", lambda name: True)
    monkeypatch.setattr(hosting, "gpus_for", lambda device, wanted: 0 if device == "cpu" else 2)
    return lambda name=str(tmp_path), **settings: Hosting.planned({"m": name}, EngineSettings(**settings))


@pytest.mark.parametrize("float32", [{"dtype": "float32"}, {"vllm": {"dtype": "float"}}])
def test_an_adapter_in_float32_on_a_gpu_is_left_to_the_other_engine(planned, float32):
    assert (planned(**float32).vllm, planned(**float32).gpu) == (False, True)
    assert planned().vllm and planned("owner/model", **float32).vllm
    assert planned(kind="vllm", device="cpu", **float32).vllm
    for only_vllm in ({"kind": "vllm"}, {"tensor_parallel": 2}):
        with pytest.raises(UserError, match=r"adapter in float32.*engine\.dtype=bfloat16"):
            planned(**float32, **only_vllm)
