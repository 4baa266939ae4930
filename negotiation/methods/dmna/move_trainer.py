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
from negotiation.methods.dmna.trainer import EncodedState, OnePassTrainer, dpo_arguments
from negotiation.stages.cases import dialogues_of, se_of
from negotiation.stages.training.packing import next_token_log_probs
from negotiation.stages.training.schedule import Steps
from negotiation.stages.training.tokens import Letters, TokenExample, Tokens
from negotiation.stages.training.trainer import chat_format_of, load_policy, prepare_packing, save_policy
from negotiation.stages.training.worker import Worker

_PROMPTS_A_PASS = 24
_FADING_SHARE_OF_STEPS = 0.6
_WIDEST_GAP = 0.1

LetterScores = dict[Tokens, list[float]]
"""The log-probability of each letter, by prompt."""


def share_of_reference(step: int, steps: int) -> float:
    """The reference's weight in the first round, which fades until every letter is as likely as any other.

    The letter that a chat model likes to start with says nothing about the move, and a policy that is held to that
    liking goes on playing it. With no reference from the first step, a small model was slower to heed the figures.
    """
    return max(0.0, 1 - step / (_FADING_SHARE_OF_STEPS * steps))


def balanced(states: Sequence[EncodedState]) -> list[EncodedState]:
    """The states with their gaps capped, and each heavy one split into copies of about the mean weight.

    Blunders are learned at once, and at their full gaps would drown the close choices. A common prompt, such as the
    first turn's, matters in every dialogue, and a clipped step gains little from its weight alone.
    """
    capped = [[min(each, _WIDEST_GAP) for each in state.weights] for state in states]
    mean, found = fmean(map(sum, capped)), []
    for state, weights in zip(states, capped, strict=True):
        copies = max(1, round(sum(weights) / mean))
        found += [replace(state, weights=[each / copies for each in weights])] * copies
    return found


def train(job: DpoJob, worker: Worker) -> dict[str, Any]:
    letters, states = Letters(chat_format := chat_format_of(job.start), job.thinking), []
    for state in job.states:
        prompt = letters.prompt([{"role": role, "content": content} for role, content in state.prompt])
        replies = [TokenExample(prompt, (letters.tokens[reply[0][1].strip()],)) for reply in state.replies]
        states.append(EncodedState(replies, state.pairs, weights=state.gaps or [1.0] * len(state.pairs)))
    states = balanced(states) if job.dpo.balanced else states
    plan = Steps(
        [sum(state.weights) for state in states], job.dpo.batch_size, job.dpo.accumulation, worker.count, job.seed
    )
    arguments, model = dpo_arguments(job, plan, worker), load_policy(job.start, job.train, worker.dtype, job.seed)
    packed = job.dpo.one_pass and prepare_packing(model, worker)
    trainer = MoveTrainer(states, model, arguments, chat_format.tokenizer)
    trainer.job, trainer.letters, trainer.packed = job, letters, packed
    if (validation := job.validation) and validation.cases.starts(validation.count, "validation"):
        trainer.validation = validation
    summary = trainer.fit(plan, job.dpo.epochs, worker)
    if trainer.validation and (record := trainer.record()):
        summary["validation"] = record
        if worker.rank == 0:
            shutil.copytree(trainer.best, worker.run.saved, dirs_exist_ok=True)
    pairs = sum(len(state.pairs) for state in job.states)
    return summary | {"examples": pairs, "states": len(job.states), "one_pass": packed}


class MoveTrainer(OnePassTrainer):
    """DPO on letters. It validates before its first step and after each epoch, and keeps the `best` policy."""

    job: DpoJob
    letters: Letters
    packed: bool
    validation: PolicyValidation | None = None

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
    def best(self) -> Path:
        return self.worker.run.folder / "best"

    def record(self) -> dict[str, float] | None:
        """The first worker's record of the best policy. It is written last, so the policy beside it is whole."""
        file = self.best.with_suffix(".json")
        record: dict[str, float] | None = json.loads(file.read_bytes()) if file.exists() else None
        return self.worker.gather(record)[0]

    def checkpoint_to_resume(self) -> str | None:
        """The latest checkpoint, unless the best policy so far was left on another node's scratch disk."""
        return super().checkpoint_to_resume() if not self.validation or self.record() else None

    def before_first_step(self) -> None:
        super().before_first_step()
        if self.validation and not self.state.global_step:
            self._keep({"start": (se := self._se(self.validation)), "kept": se, "step": 0})

    def after_step(self) -> None:
        step = self.state.global_step
        if self.validation and step % math.ceil(self.state.max_steps / self.job.dpo.epochs) == 0:
            record, se = self.record(), self._se(self.validation)
            self.state.log_history.append({"step": step, "validation_se": se})
            if record and se > record["kept"]:
                self._keep(record | {"kept": se, "step": step})

    def _keep(self, record: dict[str, float]) -> None:
        file = self.best.with_suffix(".json")
        if self.worker.rank == 0:
            file.unlink(missing_ok=True)
            shutil.rmtree(self.best, ignore_errors=True)
        save_policy(self.deepspeed, self.processing_class, self.best)
        if self.worker.rank == 0:
            file.write_text(json.dumps(record))

    @torch.no_grad()
    def _se(self, validation: PolicyValidation) -> float:
        """The policy's mean `se`. Under ZeRO-3 every worker must take part in every pass."""
        was_training = self.deepspeed.training
        self.deepspeed.eval()
        se = (self._in_games if validation.cases.opponents.plays_games else self._in_dialogues)(validation, {})
        self.deepspeed.train(was_training)
        return se

    def _in_games(self, validation: PolicyValidation, scores: LetterScores) -> float:
        """Plays the cases as games, all of them on every worker."""
        games = list(map(Game.reset, validation.cases.drawn(validation.count, "validation")))
        while under_way := [place for place, game in enumerate(games) if game.is_under_way]:
            self.worker.show("Validating", "dialogues", len(games) - len(under_way), len(games))
            prompts = {place: self._prompt(validation, games[place].seats) for place in under_way}
            self._score(prompts.values(), scores)
            for place, prompt in prompts.items():
                games[place] = games[place].step(_likeliest(games[place].seats, scores[prompt]))
        self.worker.show("Validating", "dialogues", len(games), len(games))
        return fmean(game.reward for game in games)

    def _in_dialogues(self, validation: PolicyValidation, scores: LetterScores) -> float:
        """Plays the cases on the first worker, since an opponent may answer each worker differently. It sends the
        others each prompt, and at last the result or its error."""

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

    def _score(self, prompts: Iterable[Tokens], scores: LetterScores) -> None:
        """Adds the prompts that `scores` lacks."""
        new, letters = sorted(set(prompts) - scores.keys()), [self.letters.tokens[letter] for letter in LETTERS]
        for batch in (new[first : first + _PROMPTS_A_PASS] for first in range(0, len(new), _PROMPTS_A_PASS)):
            rows = next_token_log_probs(self.deepspeed, batch, self.packed)[:, letters]
            scores |= zip(batch, rows.tolist(), strict=True)


def _likeliest(seats: Seats, scores: Sequence[float]) -> Acts:
    return seats.move(max((place for place, legal in enumerate(seats.legal) if legal), key=scores.__getitem__))
