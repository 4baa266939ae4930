"""DPO against TRL's own trainer: the same model, adapter, pairs, precision and threads, for one epoch."""

import math
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq

import negotiation
from benchmarks.common import LONG_REPEATS, SMALL_MODEL, Runs, scratch_settings, seconds
from negotiation.agents.actor import policy_prompt
from negotiation.agents.scripted import ScriptedWriter
from negotiation.commands.resolve import resolve
from negotiation.config import DpoSettings, TrainSettings
from negotiation.language.utterances import tagged
from negotiation.llm.engines.weights import find_weights
from negotiation.methods.dmna.dpo import ON_MOVES, ON_PROSE, DpoJob, are_prose, group_by_prompt
from negotiation.runtime.store.storage import Place
from negotiation.stages.cases import scripted_episodes
from negotiation.stages.endpoints import finish

_TEXT_STATES, _MOVE_STATES = 3, 8
_STRATEGIES = ("counter", "agree", "propose", "inquire", "disagree")


def _pairs_of_text() -> list[dict]:
    """Four for each state, with the last turns of scripted dialogues as the states."""
    with scratch_settings("data.generated=1000") as settings:
        setup, pairs = resolve(settings), []
        for episode in scripted_episodes(setup.training_data, settings.seed, _TEXT_STATES):
            state, writer = episode.dialogues("buyer", "seller")[-2], ScriptedWriter(setup.task)
            chosen, *others = (
                [{"role": "assistant", "content": tagged(name, finish(writer.write(state, name, 0)))}]
                for name in _STRATEGIES
            )
            pairs += [
                {"prompt": policy_prompt(setup.task, state), "chosen": chosen, "rejected": each} for each in others
            ]
        return pairs


def _pairs_of_moves() -> list[dict]:
    """As mining against the league gives them."""
    with scratch_settings("acts=binding", f"limit={_MOVE_STATES}") as settings:
        negotiation.mine(settings)
        rows = pq.read_table(Path(settings.out, "pairs"), columns=["prompt", "chosen", "rejected"]).to_pylist()
        return [row | {"gap": 1.0} for row in rows]


def _ours(pairs: list[dict], states_a_step: int) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        dpo = DpoSettings(epochs=1, accumulation=1, batch_size=states_a_step)
        train, place = TrainSettings(dtype="float32", max_length=2048), Place.at(scratch)
        loop = ON_PROSE if are_prose(pairs) else ON_MOVES
        job = DpoJob(group_by_prompt(pairs), find_weights(SMALL_MODEL), dpo, train, 0, loop=loop)
        return job.run(place / "out", place / "work")


def _stock(pairs: list[dict], batch: int, accumulation: int) -> tuple[float, float]:
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import PrinterCallback
    from trl import DPOConfig, DPOTrainer

    with tempfile.TemporaryDirectory() as scratch:
        # As ours on a CPU, it recomputes nothing.
        config = DPOConfig(
            scratch, use_cpu=True, bf16=False, gradient_checkpointing=False, per_device_train_batch_size=batch,
            gradient_accumulation_steps=accumulation, num_train_epochs=1, optim="adamw_torch", report_to="none",
            save_strategy="no", disable_tqdm=True, model_init_kwargs={"dtype": "float32"},
        )  # fmt: skip
        lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
        trainer = DPOTrainer(
            SMALL_MODEL,
            args=config,
            train_dataset=Dataset.from_list(pairs).select_columns(["prompt", "chosen", "rejected"]),
            peft_config=lora,
        )
        trainer.remove_callback(PrinterCallback)
        return seconds(trainer.train), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _beside_trl(pairs: list[dict], states_a_step: int, their_batch: int) -> Runs:
    states = len(group_by_prompt(pairs))
    accumulation = math.ceil(states_a_step * len(pairs) / states / their_batch)
    for _ in LONG_REPEATS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            theirs, their_memory = fresh.submit(_stock, pairs, their_batch, accumulation).result()
        own = _ours(pairs, states_a_step)
        yield {
            "pairs a state": len(pairs) / states,
            "TRL, pairs a second": len(pairs) / theirs,
            "speed-up": theirs / own["loop_seconds"],
            "TRL, peak GiB": their_memory,
            "peak GiB": own["peak_gib"],
        }


def dpo_on_text() -> Runs:
    """TRL takes one pair at a time, and so pays for no padding."""
    return _beside_trl(_pairs_of_text(), 1, 1)


def dpo_on_moves() -> Runs:
    """These prompts are short and alike in length, so TRL takes them in batches of its default size."""
    return _beside_trl(_pairs_of_moves(), _MOVE_STATES, 8)
