"""Loading a model: from the Hugging Face cache where it is whole, and with any failure named."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import snapshot_download

from negotiation.core.errors import UserError


def local_source(name: str) -> str:
    """The folder of a hub model that is cached whole, else `name`. Given a name, transformers asks the hub about
    every file, even those that are here."""
    with suppress(OSError, ValueError):
        # The hub's own check passes any snapshot that it has no listing of, and with a listing wants even the README.
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns="config.json"))
        index = folder / "model.safetensors.index.json"
        shards = json.loads(index.read_text())["weight_map"].values() if index.exists() else ["model.safetensors"]
        has_weights = all((folder / shard).exists() for shard in shards) or (folder / "pytorch_model.bin").exists()
        if has_weights and (folder / "config.json").exists() and any(folder.glob("tokenizer*")):
            return name if Path(name).is_dir() else str(folder)
    return name


@contextmanager
def loading(what: str) -> Iterator[None]:
    # The libraries report a bad folder through a dozen unrelated exception types.
    try:
        yield
    except Exception as error:
        raise UserError(f"Cannot load {what}: {' '.join(str(error).split()):.400}") from error
