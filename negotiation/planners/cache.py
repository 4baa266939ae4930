"""Find a model in the Hugging Face cache."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache


def local_source(name: str) -> str:
    """The cached folder of a hub model, else `name`. Given a name, transformers asks the hub for updates."""
    if Path(name).is_dir():
        return name
    for file in ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"):
        if isinstance(found := try_to_load_from_cache(name, file), str):
            return str(Path(found).parent)
    return name
