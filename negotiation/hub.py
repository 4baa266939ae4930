"""Loading a model: from the Hugging Face cache where it is whole, and with any failure named."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from negotiation.errors import UserError


def local_source(name: str) -> str:
    """The folder of a hub model that is cached whole, else `name`. Given a name, transformers asks the hub about
    every file, even those that are here."""
    config = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return name
    folder = Path(config).parent
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_text())["weight_map"].values() if index.exists() else ["model.safetensors"]
    has_weights = all((folder / shard).exists() for shard in shards) or (folder / "pytorch_model.bin").exists()
    return str(folder) if has_weights and any(folder.glob("tokenizer*")) else name


@contextmanager
def loading(what: str) -> Iterator[None]:
    # The libraries report a bad folder through a dozen unrelated exception types.
    try:
        yield
    except Exception as error:
        raise UserError(f"Cannot load {what}: {' '.join(str(error).split()):.400}") from error
