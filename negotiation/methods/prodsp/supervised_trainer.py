"""Supervised tuning of the planner, as it runs on each worker."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from negotiation.agents.guidance import PlanExample
from negotiation.llm.engines.weights import on_disk
from negotiation.methods.prodsp.networks.network import Layout, PlannerNetwork
from negotiation.methods.prodsp.networks.storage import new_planner, save_planner
from negotiation.methods.prodsp.supervised import PlannerJob
from negotiation.stages.training.learner import Learner
from negotiation.stages.training.schedule import batches_of, class_weights
from negotiation.stages.training.tunable import Figures, relative_rates
from negotiation.stages.training.worker import Worker


class _Example(NamedTuple):
    tokens: list[int]
    plan: list[int]


def train(job: PlannerJob, worker: Worker) -> dict[str, Any]:
    settings = job.planner
    layout = Layout(job.strategies, settings.lookahead, settings.max_tokens)
    load_start = partial(new_planner, on_disk(job.start), layout, settings.dropout, settings.layers)
    network = load_start()
    examples = _encode(network, job.examples)
    valid = sorted(_encode(network, job.valid), key=lambda example: len(example.tokens))
    learner = Learner(network, relative_rates(network.tuned_parameters().values(), settings.learning_rate), worker)
    weights = class_weights([example.plan[0] for example in examples], len(job.strategies), settings.balance)
    figures_of = partial(_figures, learner.engine, weights)

    batches = batches_of([len(each.tokens) for each in examples], settings.batch_size, settings.epochs, job.seed)

    def validated(step: int) -> dict[str, float]:
        ends_an_epoch = step % (len(batches) // settings.epochs) == 0
        measured = learner.measure(valid, figures_of, settings.batch_size) if ends_an_epoch else {}
        return {f"valid_{name}": fmean(values) for name, values in measured.items()}

    history = learner.descend("Planner", examples, batches, figures_of, job.seed, validated)
    learner.save(network, load_start, save_planner)
    return {"steps": len(history), "examples": len(examples), "history": history}


def _encode(network: PlannerNetwork, examples: Sequence[PlanExample]) -> list[_Example]:
    layout = network.layout
    histories = network.tokenize([example.history for example in examples])
    return [
        _Example(tokens, [layout.strategies.index(strategy) for strategy in example.plan[: layout.lookahead]])
        for tokens, example in zip(histories, examples, strict=True)
    ]


def _figures(engine: Any, weights: Sequence[float], batch: Sequence[_Example]) -> Figures:
    """The loss is the plan's weighted negative log-probability; the accuracy is that of its first strategy."""
    rows = [torch.tensor(example.plan) for example in batch]
    padded = pad_sequence(rows, batch_first=True, padding_value=-1).to(engine.device)
    plans = padded.clamp(min=0)
    scores = engine([example.tokens for example in batch], plans)
    place_weights = torch.tensor(weights, device=engine.device)[plans] * (padded >= 0)
    return {
        "loss": -(scores.of(plans) * place_weights).sum(1),
        "accuracy": (scores.log_probs[:, 0].argmax(-1) == plans[:, 0]).float(),
    }
