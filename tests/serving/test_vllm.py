"""The engine contract on real vLLM. It needs the extra and a model: docs/models.md has the command."""

import json
import os

import pytest

from negotiation.config import EngineSettings
from negotiation.llm.engines.hosting import Hosting
from tests.serving.contract import ChatContract

pytest.importorskip("vllm")
pytestmark = [pytest.mark.ray, pytest.mark.slow]


@pytest.fixture(scope="module")
def engines(local_ray, make_adapter):
    base = os.environ.get("VLLM_TEST_MODEL") or pytest.skip("set VLLM_TEST_MODEL to a chat model")
    settings = EngineSettings(kind="vllm", **json.loads(os.environ.get("VLLM_TEST_ENGINE", "{}")))
    with Hosting.planned(
        {"base": base, "tuned": make_adapter(base=base, r=8, fill=0.02)}, settings
    ).running() as handles:
        yield handles


@pytest.fixture
def model():
    return "base"


class TestVllm(ChatContract):
    pass
