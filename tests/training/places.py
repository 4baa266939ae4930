"""The training jobs, for tests that have plain paths and rows of messages."""

from negotiation.llm.engines.weights import find_weights
from negotiation.methods.dmna.dpo import DpoJob, group_by_prompt
from negotiation.methods.prodsp.ppo_job import PpoJob
from negotiation.methods.prodsp.supervised import PlannerJob
from negotiation.methods.warmup.method import SupervisedJob
from negotiation.runtime.store.storage import Place
from negotiation.stages.training.tokens import as_chat


def train_dpo(pairs, start, out, work, dpo, train, seed):
    return DpoJob(group_by_prompt(pairs), find_weights(start), dpo, train, seed).run(Place.at(out), Place.at(work))


def train_supervised(dialogues, start, out, work, warmup, train, seed):
    chats = tuple(tuple((as_chat(each["prompt"]), as_chat(each["completion"])) for each in own) for own in dialogues)
    return SupervisedJob(chats, find_weights(start), warmup, train, seed).run(Place.at(out), Place.at(work))


def train_planner(examples, valid, strategies, out, work, planner, train, seed):
    job = PlannerJob(tuple(examples), tuple(valid), strategies, planner.name, planner, train, seed)
    return job.run(Place.at(out), Place.at(work))


def train_ppo(start, rollouts, out, work, ppo, train, seed):
    return PpoJob(Place.at(start), rollouts, ppo, train, seed).run(Place.at(out), Place.at(work))
