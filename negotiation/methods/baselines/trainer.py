"""The trainer of all six baselines, as it runs on each worker."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from negotiation.llm.engines.weights import on_disk
from negotiation.methods.baselines.commonsense import Comet
from negotiation.methods.baselines.method import ResponderJob
from negotiation.methods.baselines.network import KINDS, new_responder, save_responder
from negotiation.methods.baselines.parts import Blueprint
from negotiation.methods.baselines.responding import Example
from negotiation.stages.training.learner import Learner
from negotiation.stages.training.schedule import batches_of, class_weights
from negotiation.stages.training.tunable import relative_rates
from negotiation.stages.training.worker import Worker


def train(job: ResponderJob, worker: Worker) -> dict[str, Any]:
    settings, blueprint, examples = job.responder, blueprint_for(job), list(job.examples)
    start = on_disk(settings.name) if blueprint.has_text else ""
    load_start = partial(new_responder, start, blueprint, settings.layers, job.seed)
    network = load_start()
    groups = relative_rates(network.model.parameters(), settings.learning_rate) if network.model else []
    if own := list(network.own.parameters()):
        groups.append({"params": own, "lr": settings.head_learning_rate})
    learner, weights = Learner(network, groups, worker), weights_for(job, blueprint.sets)
    if settings.comet:
        known = Comet(settings.comet, learner.device).inferences(
            text for each in examples for text in each.context.to_infer_from
        )
        examples = [replace(each, context=each.context.with_inferences(known)) for each in examples]
    batches = batches_of([*map(_length, examples)], settings.batch_size, settings.epochs, job.seed)
    history = learner.descend(job.kind, examples, batches, lambda batch: learner.engine(batch, weights), job.seed)
    learner.save(network, load_start, save_responder)
    return {"steps": len(history), "examples": len(examples), "sets": blueprint.sets, "history": history}


def blueprint_for(job: ResponderJob) -> Blueprint:
    kind, examples, settings = KINDS[job.kind], job.examples, job.responder
    blueprint = Blueprint(
        job.kind,
        job.strategies,
        acts=sorted({"me", "them", *(act for each in examples for act in each.context.acts)}),
        sets=kind.takes_sets and any(len(each.strategies) != 1 for each in examples),
        has_text=any(each.context.history for each in examples),
        max_tokens=settings.max_tokens,
        reply_tokens=settings.reply_tokens,
        comet=settings.comet,
    )
    return replace(blueprint, fitted=kind.fit(examples, blueprint))


def weights_for(job: ResponderJob, sets: bool) -> list[float]:
    """Each strategy's weight in the loss. For sets, that of a turn that has it beside one that lacks it."""
    balance, total = job.responder.balance, len(job.examples)
    if not sets:
        return class_weights(
            [job.strategies.index(each.plan[0]) for each in job.examples], len(job.strategies), balance
        )
    counts = Counter(name for each in job.examples for name in each.strategies)
    return [((total - counts[name] + 1) / (counts[name] + 1)) ** balance for name in job.strategies]


def _length(example: Example) -> int:
    return len(example.reply) or sum(map(len, example.context.labels))
