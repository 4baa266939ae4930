import uuid
from contextlib import ExitStack

import psycopg
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.serving.endpoint import Caller, service_of
from tests.serving.postgres import postgres_server


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    # Threads only get in each other's way on models this small.
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def tokenizer(tiny_model):
    return AutoTokenizer.from_pretrained(tiny_model)


@pytest.fixture(scope="session")
def plain_model(tiny_model):
    return AutoModelForCausalLM.from_pretrained(tiny_model)


@pytest.fixture(scope="session")
def make_adapter(tiny_model, tmp_path_factory):
    def make(seed=0, base=tiny_model, fill=None, **options):
        torch.manual_seed(seed)
        config = LoraConfig(**{"r": 4, "init_lora_weights": False, "target_modules": "all-linear", **options})
        model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
        for name, parameter in model.named_parameters():
            if fill is not None and "lora_B" in name:
                parameter.data.fill_(fill)
        folder = tmp_path_factory.mktemp("adapter")
        model.save_pretrained(folder, save_embedding_layers=False)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def adapters(make_adapter):
    uneven = {"target_modules": ["q_proj", "v_proj"], "use_rslora": True, "rank_pattern": {"v_proj": 2}}
    return make_adapter(1), make_adapter(2, **uneven)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture
def new_postgres_database(postgres):
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := f'kept_{uuid.uuid4().hex}')}")
    return f"serve.database={postgres}/{name}"


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The setting for each."""
    return "serve.database=null" if request.param == "sqlite" else request.getfixturevalue("new_postgres_database")


@pytest.fixture
def usual(server, tmp_path):
    models = [f"models.default.base_url={server.url}", "models.default.name=fake", "models.default.retries=0"]
    return [f"out={tmp_path / 'run'}", "agents=fixed-30", *models]


@pytest.fixture
def serve(usual):
    """Starts a server. Those of one test share a run folder."""
    with ExitStack() as running:

        def start(*overrides):
            return running.enter_context(Caller(*running.enter_context(service_of(*usual, *overrides))))

        yield start
