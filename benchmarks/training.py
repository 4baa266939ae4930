"""DPO against TRL's own trainer: the same model, adapter, pairs, precision and threads, for one epoch."""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks.common import REPEATS, SMALL_MODEL, Runs, scratch_settings, seconds
from negotiation.agents.actor import policy_prompt
from negotiation.agents.scripted import ScriptedWriter
from negotiation.config import DpoSettings, TrainSettings
from negotiation.language.utterances import tagged
from negotiation.methods.dmna.launch import train_dpo
from negotiation.pipeline.resolve import resolve
from negotiation.runtime.store.storage import Place
from negotiation.stage.endpoints import finish
from negotiation.stage.scripted import scripted_episodes

# Mining against the rules gives about three pairs for each state that has any.
_AS_MINED = (4, 3, 2)
_STRATEGIES = ("counter", "agree", "propose", "inquire", "disagree")


def scripted_pairs(rejected: tuple[int, ...]) -> list[dict]:
    """So many pairs for each state, with the last turns of scripted dialogues as the states."""
    with scratch_settings("data.generated=1000") as settings:
        setup, pairs = resolve(settings), []
        for episode, count in zip(
            scripted_episodes(setup.training_data, settings.seed, len(rejected)), rejected, strict=True
        ):
            state, writer = episode.dialogues("buyer", "seller")[-2], ScriptedWriter(setup.task)
            chosen, *others = (
                [{"role": "assistant", "content": tagged(name, finish(writer.write(state, name, 0)))}]
                for name in _STRATEGIES
            )
            pairs += [
                {"prompt": policy_prompt(setup.task, state), "chosen": chosen, "rejected": each}
                for each in others[:count]
            ]
        return pairs


def ours(pairs: list[dict], model: str = SMALL_MODEL) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        dpo, train = DpoSettings(epochs=1, accumulation=1), TrainSettings(dtype="float32", max_length=2048)
        return train_dpo(pairs, model, Place.at(scratch) / "out", Place.at(scratch) / "work", dpo, train, 0)


def _stock(pairs: list[dict]) -> tuple[float, float]:
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import PrinterCallback
    from trl import DPOConfig, DPOTrainer

    with tempfile.TemporaryDirectory() as scratch:
        # As ours on a CPU: no recomputation and no padding, and a step for each state's worth of pairs.
        config = DPOConfig(
            scratch, use_cpu=True, bf16=False, gradient_checkpointing=False, per_device_train_batch_size=1,
            gradient_accumulation_steps=4, num_train_epochs=1, optim="adamw_torch", report_to="none",
            save_strategy="no", disable_tqdm=True, model_init_kwargs={"dtype": "float32"},
        )  # fmt: skip
        lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
        trainer = DPOTrainer(SMALL_MODEL, args=config, train_dataset=Dataset.from_list(pairs), peft_config=lora)
        trainer.remove_callback(PrinterCallback)
        return seconds(trainer.train), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def dpo_speed() -> Runs:
    for _ in REPEATS:
        figures = {}
        for name, rejected in {"4 a state": (4, 4), "as mined": _AS_MINED}.items():
            pairs = scripted_pairs(rejected)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                theirs, their_memory = fresh.submit(_stock, pairs).result()
            own = ours(pairs)
            figures |= {
                f"{name}: TRL, pairs a second": len(pairs) / theirs,
                f"{name}: speed-up": theirs / own["loop_seconds"],
                f"{name}: TRL, peak GiB": their_memory,
                f"{name}: peak GiB": own["peak_gib"],
            }
        yield figures
