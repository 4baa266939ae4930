"""DPO on moves, as it runs on each worker. A reply is one letter, so all of a state's pairs come from one position."""

import asyncio
import json
import math
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from negotiation.agents.acts.deciders import moves_prompt
from negotiation.core.errors import UserError
from negotiation.game.game import Game
from negotiation.game.seats import Seats
from negotiation.game.table import Acts
from negotiation.language.answers import LETTERS
from negotiation.methods.dmna.dpo import DpoJob, PolicyValidation
from negotiation.methods.dmna.trainer import EncodedState, OnePassTrainer, dpo_arguments, share_of_reference
from negotiation.stages.cases import dialogues_of, se_of
from negotiation.stages.training.packing import next_token_log_probs, takes_block_mask, use_banded_attention
from negotiation.stages.training.schedule import Steps
from negotiation.stages.training.tokens import Letters, TokenExample, Tokens
from negotiation.stages.training.trainer import chat_format_of, load_policy, save_policy
from negotiation.stages.training.worker import Worker

_PROMPTS_A_PASS = 24

Scores = dict[Tokens, list[float]]
"""The log-probability of each letter, by prompt."""


def train(job: DpoJob, worker: Worker) -> dict[str, Any]:
    letters, states = Letters(chat_format := chat_format_of(job.start), job.thinking), []
    for state in job.states:
        prompt = letters.prompt([{"role": role, "content": content} for role, content in state.prompt])
        replies = [TokenExample(prompt, (letters.tokens[reply[0][1].strip()],)) for reply in state.replies]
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
    trainer.validates = bool(job.validation and job.validation.cases.starts(job.validation.count, "validation"))
    summary = trainer.fit(plan, job.dpo.epochs, worker) | trainer.hand_over_the_best()
    return summary | {"examples": sum(len(state.pairs) for state in states), "states": len(states), "one_pass": packed}


class MoveTrainer(OnePassTrainer):
    """It plays the validation cases before its first step and after each epoch, and keeps what did best."""

    job: DpoJob
    letters: Letters
    packed: bool
    validates: bool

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
        return super().checkpoint_to_resume() if not self.validates or self._record() else None

    def before_first_step(self) -> None:
        super().before_first_step()
        if self.validates and not self.state.global_step:
            self._keep({"start": (se := self._se()), "kept": se, "step": 0})

    def after_step(self) -> None:
        step = self.state.global_step
        if self.validates and step % math.ceil(self.state.max_steps / self.job.dpo.epochs) == 0:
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
        if not (record := self._record() if self.validates else None):
            return {}
        if self.worker.rank == 0:
            shutil.copytree(self._best, self.worker.run.saved, dirs_exist_ok=True)
        return {"validation": record}

    @torch.no_grad()
    def _se(self) -> float:
        """Under ZeRO-3 every worker must take part in every pass."""
        validation = self.job.validation
        assert validation
        was_training, scores = self.deepspeed.training, dict[Tokens, list[float]]()
        self.deepspeed.eval()
        se = (self._in_games if validation.cases.opponents.plays_games else self._in_dialogues)(validation, scores)
        self.deepspeed.train(was_training)
        return se

    def _in_games(self, validation: PolicyValidation, scores: Scores) -> float:
        """Every worker plays them all."""
        games = list(map(Game.reset, validation.cases.drawn(validation.count, "validation")))
        while under_way := [place for place, game in enumerate(games) if game.is_under_way]:
            self.worker.show("Validating", "dialogues", len(games) - len(under_way), len(games))
            prompts = {place: self._prompt(validation, games[place].seats) for place in under_way}
            self._score(prompts.values(), scores)
            for place, prompt in prompts.items():
                games[place] = games[place].step(_likeliest(games[place].seats, scores[prompt]))
        self.worker.show("Validating", "dialogues", len(games), len(games))
        return fmean(game.reward for game in games)

    def _in_dialogues(self, validation: PolicyValidation, scores: Scores) -> float:
        """The first worker plays them, since an opponent may answer each worker differently. It sends the others each
        prompt, and at last the result or its error."""

        def policy(seats: Seats) -> Acts:
            self._score([prompt := self.worker.gather(self._prompt(validation, seats))[0]], scores)
            return _likeliest(seats, scores[prompt])

        sent: Any = None
        if self.worker.rank == 0:
            try:
                places, endpoints = range(validation.count), validation.endpoints
                (episodes,) = asyncio.run(dialogues_of([policy], validation.cases, places, "validation", endpoints))
                sent = fmean(map(se_of, episodes))
            except UserError as error:
                sent = error
        while isinstance(found := self.worker.gather(sent)[0], tuple):
            self._score([found], scores)
        if isinstance(found, UserError):
            raise found
        return float(found)

    def _prompt(self, validation: PolicyValidation, seats: Seats) -> Tokens:
        return self.letters.prompt(moves_prompt(validation.cases.task, seats))

    def _score(self, prompts: Iterable[Tokens], scores: Scores) -> None:
        """Adds the prompts that `scores` lacks."""
        new, letters = sorted(set(prompts) - scores.keys()), [self.letters.tokens[letter] for letter in LETTERS]
        for batch in (new[first : first + _PROMPTS_A_PASS] for first in range(0, len(new), _PROMPTS_A_PASS)):
            rows = next_token_log_probs(self.deepspeed, batch, self.packed)[:, letters]
            scores |= zip(batch, rows.tolist(), strict=True)


def _likeliest(seats: Seats, scores: Sequence[float]) -> Acts:
    return seats.move(max((place for place, legal in enumerate(seats.legal) if legal), key=scores.__getitem__))
