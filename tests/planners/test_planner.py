import asyncio
import itertools
import math
import threading
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from negotiation.core.errors import UserError
from negotiation.methods.prodsp.networks.network import Layout, T5Network
from negotiation.methods.prodsp.networks.storage import BatchedPlanner, load_network, new_planner, save_planner
from tests.tiny_planner import save_tiny_planner, save_tiny_planner_base

STRATEGIES = ("ask", "counter", "counter-noprice")
HISTORIES = ["", "turn 1", "turn 2 [ask] them: no", "turn 3 [counter-noprice] [ask] them: the price is 5 me: " * 9]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_planner(tmp_path_factory.mktemp("planner"), STRATEGIES, lookahead=2)


def disturbed(network):
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in network.tuned_parameters().values():
            parameter += 0.3 * parameter.std().clamp(min=0.1) * torch.randn(parameter.shape, generator=generator)
    return network


def probabilities_of_all_plans(network, history):
    plans = torch.tensor(list(itertools.product(range(3), repeat=2)))
    totals = network(network.tokenize([history] * len(plans)), plans).of(plans).sum(1).exp()
    return dict(zip(itertools.product(STRATEGIES, repeat=2), totals.tolist(), strict=True))


@pytest.mark.parametrize("history", HISTORIES)
def test_the_probabilities_of_all_plans_sum_to_one(folder, history):
    assert sum(probabilities_of_all_plans(load_network(folder), history).values()) == pytest.approx(1, abs=1e-5)


async def test_plans_are_drawn_as_often_as_their_log_probability_says(folder):
    expected, planner = probabilities_of_all_plans(load_network(folder), HISTORIES[2]), BatchedPlanner(folder)
    plans = await asyncio.gather(*(planner.plan(HISTORIES[2], seed) for seed in range(2000)))
    assert [math.exp(plan.logprob) for plan in plans] == pytest.approx([expected[p.strategies] for p in plans], 1e-4)
    counts = Counter(plan.strategies for plan in plans)
    assert {plan: counts[plan] / 2000 for plan in expected} == pytest.approx(expected, abs=0.035)


async def test_concurrent_requests_share_a_pass_and_get_the_plans_they_would_get_alone(folder, monkeypatch):
    planner = BatchedPlanner(folder)
    requests = list(itertools.product(HISTORIES, range(5), (False, True)))
    alone = [await planner.plan(*request) for request in requests]
    sizes, decode = [], T5Network.decode
    monkeypatch.setattr(T5Network, "decode", lambda *a: sizes.append(len(a[1])) or decode(*a))
    together = await asyncio.gather(*(planner.plan(*request) for request in requests))
    assert sizes == [32, 8]
    assert [plan.strategies for plan in together] == [plan.strategies for plan in alone]
    assert [plan.logprob for plan in together] == pytest.approx([plan.logprob for plan in alone], abs=1e-5)


async def test_the_loop_runs_during_a_pass_and_a_cancelled_request_harms_no_other(folder, monkeypatch):
    planner, decode = BatchedPlanner(folder), T5Network.decode
    entered, released = threading.Event(), threading.Event()

    def held(*arguments):
        entered.set()
        assert released.wait(60)
        return decode(*arguments)

    monkeypatch.setattr(T5Network, "decode", held)
    cancelled, kept = (asyncio.create_task(planner.plan("turn 1", seed)) for seed in range(2))
    await asyncio.to_thread(entered.wait)
    cancelled.cancel()
    released.set()
    assert (await kept).strategies == (await planner.plan("turn 1", 1)).strategies


async def test_a_failed_pass_reaches_its_requests_and_later_ones_are_served(folder, monkeypatch):
    planner = BatchedPlanner(folder)
    with monkeypatch.context() as patch:
        patch.setattr(T5Network, "decode", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await planner.plan("turn 1", 0)
    assert len((await planner.plan("turn 1", 0)).strategies) == 2


async def test_new_weights_choose_the_later_plans_and_stamp_them(folder):
    planner, other = BatchedPlanner(folder), disturbed(load_network(folder))
    before = await planner.plan("turn 1", 0)
    planner.load_weights(other.weights(), 7)
    after = await planner.plan("turn 1", 0)
    assert (before.version, after.version) == (0, 7)
    assert after.logprob != pytest.approx(before.logprob)
    assert math.exp(after.logprob) == pytest.approx(probabilities_of_all_plans(other, "turn 1")[after.strategies], 1e-4)
    with pytest.raises(ValueError, match="another planner"):
        planner.load_weights({}, 8)


def test_first_step_probabilities_are_the_marginals_of_whole_plans(folder):
    planner, network = BatchedPlanner(folder), load_network(folder)
    assert planner.strategies == STRATEGIES and planner.first_step_probabilities([]) == []
    for history, row in zip(HISTORIES[::-1], planner.first_step_probabilities(HISTORIES[::-1]), strict=True):
        whole = probabilities_of_all_plans(network, history)
        assert row == pytest.approx([sum(whole[first, then] for then in STRATEGIES) for first in STRATEGIES], abs=1e-5)


@pytest.mark.parametrize("own_output_layer", [False, True])
async def test_plain_transformers_gives_the_greedy_plan_and_its_probability(tmp_path, own_output_layer):
    base = save_tiny_planner_base(tmp_path / "base")
    if own_output_layer:
        weights = load_file(base / "model.safetensors")
        save_file({**weights, "lm_head.weight": weights["shared.weight"].flip(0)}, base / "model.safetensors")
    network = disturbed(new_planner(str(base), Layout(STRATEGIES, 2, 32)))
    assert (network.outputs is not None) == own_output_layer
    save_planner(network, tmp_path)
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert model.config.planner == {"strategies": list(STRATEGIES), "lookahead": 2, "max_tokens": 32}
    for history in HISTORIES:
        plan = await BatchedPlanner(tmp_path).plan(history, 0, greedy=True)
        inputs = tokenizer(history, truncation=True, return_tensors="pt")
        output = model.generate(**inputs, output_scores=True, return_dict_in_generate=True)
        text = tokenizer.decode(output.sequences[0], skip_special_tokens=True)
        assert text == "".join(f"[{strategy}]" for strategy in plan.strategies)
        plain = sum(scores.log_softmax(-1).max().item() for scores in output.scores)
        unsaved = math.log(probabilities_of_all_plans(network, history)[plan.strategies])
        assert [plain, unsaved] == pytest.approx([plan.logprob] * 2, abs=1e-4)


def test_a_tuned_planner_keeps_its_strategies_when_it_gets_another(folder):
    grown = new_planner(str(folder), Layout(("leave", *STRATEGIES), 2, 32))
    assert torch.equal(grown.inputs[1:], load_network(folder).inputs)


def test_what_is_not_a_planner_is_the_users_error(folder, tiny_model):
    for path, reason in ((folder / "gone", "no such folder"), (folder / "base", "no strategies")):
        with pytest.raises(UserError, match=reason):
            BatchedPlanner(path)
    with pytest.raises(UserError, match="must be a T5"):
        new_planner(str(tiny_model), Layout(("a", "b"), 1, 8))
