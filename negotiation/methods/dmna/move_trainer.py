"""DPO on moves, as it runs on each worker. A reply is one letter, so all of a state's pairs come from one position."""

import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from negotiation.binding.deciders import moves_prompt
from negotiation.game.game import Game
from negotiation.language.answers import LETTERS
from negotiation.methods.dmna.launch import DpoJob
from negotiation.methods.dmna.loss import share_of_reference
from negotiation.methods.dmna.trainer import EncodedState, OnePassTrainer, dpo_arguments
from negotiation.training.attention import use_banded_attention
from negotiation.training.choices import Letters, next_token_log_probs
from negotiation.training.packing import takes_block_mask
from negotiation.training.plan import Steps
from negotiation.training.policy import chat_format_of, load_policy, save_policy
from negotiation.training.tokens import Example, Tokens
from negotiation.training.worker import Worker

_PROMPTS_A_PASS = 24


def train(job: DpoJob, worker: Worker) -> dict[str, Any]:
    letters, states = Letters(chat_format := chat_format_of(job.start), job.thinking), []
    for state in job.states:
        prompt = letters.prompt([{"role": role, "content": content} for role, content in state.prompt])
        replies = [Example(prompt, (letters.tokens[reply[0][1].strip()],)) for reply in state.replies]
        states.append(EncodedState(replies, state.pairs, weights=state.gaps or [1.0] * len(state.pairs)))
    plan = Steps(
        [sum(state.weights) for state in states], job.dpo.batch_size, job.dpo.accumulation, worker.count, job.seed
    )
    arguments, model = dpo_arguments(job, plan, worker), load_policy(job.start, job.train, worker.dtype, job.seed)
    packed = job.dpo.one_pass and takes_block_mask(model, job.train.max_length)
    if packed and not worker.run.gpu:
        use_banded_attention(model)
    trainer = MoveTrainer(states, model, arguments, chat_format.tokenizer)
    trainer.job, trainer.letters, trainer.packed = job, letters, packed
    trainer.games = list(
        map(Game.reset, job.validation.drawn(job.dpo.validation_cases, "validation") if job.validation else [])
    )
    summary = trainer.fit(plan, job.dpo.epochs, worker) | trainer.hand_over_the_best()
    return summary | {"examples": sum(len(state.pairs) for state in states), "states": len(states), "one_pass": packed}


class MoveTrainer(OnePassTrainer):
    """It plays the validation `games` before its first step and after each epoch, and keeps what did best."""

    job: DpoJob
    letters: Letters
    packed: bool
    games: Sequence[Game]

    def log_probs(self, model: Any, states: Sequence[EncodedState]) -> torch.Tensor:
        rows = next_token_log_probs(model, [state.replies[0].prompt for state in states], self.packed)
        return torch.cat(
            [row[[each.reply[0] for each in state.replies]] for row, state in zip(rows, states, strict=True)]
        )

    def sums(self, model: Any, states: Sequence[EncodedState]) -> dict[str, torch.Tensor]:
        left = share_of_reference(self.state.global_step, self.state.max_steps) if self.job.first_round else 1.0
        faded = [replace(state, reference=[left * each for each in state.reference]) for state in states]
        return super().sums(model, faded)

    @property
    def _best(self) -> Path:
        return self.worker.run.folder / "best"

    def _record(self) -> dict[str, float] | None:
        """The first worker's. It is written last, so the policy beside it is whole."""
        file = self._best.with_suffix(".json")
        record: dict[str, float] | None = json.loads(file.read_bytes()) if file.exists() else None
        return self.worker.gather(record)[0]

    def checkpoint_to_resume(self) -> str | None:
        """On another node's scratch disk the best policy so far is gone, and with it the start."""
        return super().checkpoint_to_resume() if not self.games or self._record() else None

    def before_first_step(self) -> None:
        super().before_first_step()
        if self.games and not self.state.global_step:
            self._keep({"start": (se := self._se()), "kept": se, "step": 0})

    def after_step(self) -> None:
        step = self.state.global_step
        if self.games and step % math.ceil(self.state.max_steps / self.job.dpo.epochs) == 0:
            record, se = self._record(), self._se()
            self.state.log_history.append({"step": step, "validation_se": se})
            if record and se > record["kept"]:
                self._keep(record | {"kept": se, "step": step})

    def _keep(self, record: dict[str, float]) -> None:
        file = self._best.with_suffix(".json")
        if self.worker.rank == 0:
            file.unlink(missing_ok=True)
            shutil.rmtree(self._best, ignore_errors=True)
        save_policy(self.deepspeed, self.processing_class, self._best)
        if self.worker.rank == 0:
            file.write_text(json.dumps(record))

    def hand_over_the_best(self) -> dict[str, Any]:
        if not (record := self._record() if self.games else None):
            return {}
        if self.worker.rank == 0:
            shutil.copytree(self._best, self.worker.run.saved, dirs_exist_ok=True)
        return {"validation": record}

    @torch.no_grad()
    def _se(self) -> float:
        """Every worker plays them all, since under ZeRO-3 each must take part in every pass."""
        assert self.job.validation
        task, games, scores = self.job.validation.task, list(self.games), dict[Tokens, list[float]]()
        letters, was_training = [self.letters.tokens[letter] for letter in LETTERS], self.deepspeed.training
        self.deepspeed.eval()
        while under_way := [place for place, game in enumerate(games) if game.is_under_way]:
            self.worker.show("Validating", "dialogues", len(games) - len(under_way), len(games))
            prompts = {place: self.letters.prompt(moves_prompt(task, games[place].view)) for place in under_way}
            new = sorted(set(prompts.values()) - scores.keys())
            for batch in (new[first : first + _PROMPTS_A_PASS] for first in range(0, len(new), _PROMPTS_A_PASS)):
                scores |= zip(
                    batch, next_token_log_probs(self.deepspeed, batch, self.packed)[:, letters].tolist(), strict=True
                )
            for place, prompt in prompts.items():
                acts = list(games[place].view.menu().values())
                games[place] = games[place].step(acts[max(range(len(acts)), key=scores[prompt].__getitem__)])
        self.worker.show("Validating", "dialogues", len(games), len(games))
        self.deepspeed.train(was_training)
        return fmean(game.reward for game in games)
