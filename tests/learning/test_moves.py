"""DMNA on moves: the search against coded opponents, its pairs, and DPO on one letter."""

from dataclasses import replace

import pytest
import torch
import yaml
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

import negotiation
from negotiation import load_settings
from negotiation.agents.counterparts.league import League
from negotiation.agents.search.mcts import Continuation, Node, back_up
from negotiation.cli import main
from negotiation.commands.resolve import resolve_for_training, training_stages
from negotiation.config import SearchSettings
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS
from negotiation.methods.dmna import menu_world
from negotiation.methods.dmna.dpo import group_by_prompt, pairs_in
from negotiation.methods.dmna.menu_world import MenuWorld
from negotiation.methods.dmna.move_trainer import balanced, share_of_reference
from negotiation.methods.dmna.trainer import EncodedState, dpo_sums
from negotiation.methods.dmna.tree_pairs import ranked_moves
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.training.packing import next_token_log_probs
from negotiation.stages.workspace import Workspace
from tests.adapters import change_from_base
from tests.samples import BOUND_BUYER, acted, bike, offer

LAST_TURN = replace(BOUND_BUYER, max_turns=2)


async def ranking(task, state, seed=0):
    world = MenuWorld(task, task.view(state, task.agent), League("league"), SearchSettings(), seed)
    return ranked_moves(await world.searched(0.0, seed), SearchSettings(margin=0.01)).pairs


async def test_on_the_last_turn_an_offer_within_the_limit_is_better_taken_than_left():
    pairs = await ranking(LAST_TURN, acted(LAST_TURN, bike(buyer_limit=180.0), offer(100), offer(160)))
    order = {(pair.chosen.strategy, pair.rejected.strategy) for pair in pairs}
    assert {("accept", "leave"), ("accept", "talk"), ("accept", "offer-0")} <= order
    assert not any(chosen in ("leave", "talk") or (rejected, chosen) in order for chosen, rejected in order)


async def test_only_the_best_moves_are_chosen_and_each_is_set_against_the_worst():
    pairs = await ranking(BOUND_BUYER, acted(BOUND_BUYER, bike(buyer_limit=180.0), offer(100), offer(190)))
    chosen, others = {pair.chosen for pair in pairs}, {pair.rejected for pair in pairs}
    assert len(chosen) == 3 and min(each.q for each in chosen) > max(each.q for each in others - chosen)
    assert {pair.chosen for pair in pairs if pair.rejected.strategy == "leave"} == chosen


def test_talk_is_never_chosen_even_where_it_did_best():
    root = Node()
    for move, value in {"talk": 0.9, "offer-10": 0.8, "leave": 0.0}.items():
        root.child(move).keep(Continuation((), move, "", value, True))
        back_up([root, root.child(move)], value)
    assert [pair.chosen.strategy for pair in ranked_moves(root, SearchSettings()).pairs] == ["offer-10"]


async def test_the_true_limit_of_the_other_side_changes_no_pair():
    states = [
        acted(BOUND_BUYER, bike(buyer_limit=180.0, seller_limit=each), offer(100), offer(190)) for each in (90, 185)
    ]
    assert await ranking(BOUND_BUYER, states[0]) == await ranking(BOUND_BUYER, states[1]) != []


async def test_waiting_is_no_free_move_against_a_seller_who_tires_of_it():
    state = acted(BOUND_BUYER, bike(buyer_limit=180.0), offer(100), offer(190), offer(120), offer(175))
    world = MenuWorld(BOUND_BUYER, BOUND_BUYER.view(state, "buyer"), League("mirror"), SearchSettings(), 0)
    waits, concedes = world.rewards_in(world.imagined(64, 0), ["talk", "offer-20"]).mean(1)
    assert waits < concedes - 0.1


async def test_a_planner_that_never_closes_does_not_make_every_patient_move_worthless(monkeypatch):
    monkeypatch.setattr(menu_world, "generalist", lambda: lambda seats: seats.leave)
    pairs = await ranking(BOUND_BUYER, acted(BOUND_BUYER, bike(buyer_limit=180.0)))
    assert ("offer-10", "offer-75") in {(pair.chosen.strategy, pair.rejected.strategy) for pair in pairs}


def test_balancing_caps_a_blunder_and_reads_a_common_prompt_several_times():
    rare, common = EncodedState([], [(0, 1)], weights=[0.9]), EncodedState([], [(1, 0)] * 50, weights=[0.02] * 50)
    *rares, one, other, third = balanced([rare] * 3 + [common])
    assert [each.weights for each in rares] == [[0.1]] * 3
    assert one == other == third and sum(one.weights) == pytest.approx(1 / 3)


@pytest.mark.parametrize("packed", [True, False])
def test_many_prompts_in_one_pass_get_the_odds_that_each_gets_alone(tiny_model, packed):
    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    prompts = [(*range(5, 45), *range(50 + place, 60 + 3 * place)) for place in range(30)] + [tuple(range(5, 45))]
    alone = torch.stack([model(torch.tensor([each])).logits[0, -1].log_softmax(-1) for each in prompts])
    assert torch.allclose(next_token_log_probs(model, prompts, packed), alone, atol=1e-4)


def test_of_two_pairs_that_disagree_the_one_with_the_wider_gap_wins():
    log_probs = torch.zeros(2, requires_grad=True)
    dpo_sums(log_probs, torch.zeros(2), torch.tensor([[0, 1], [1, 0]]), 0.5, torch.tensor([0.3, 0.1]))[
        "loss"
    ].backward()
    assert log_probs.grad.tolist() == pytest.approx([-0.05, 0.05])


@pytest.mark.parametrize(("share", "played"), [(share_of_reference, 1), (lambda step, steps: 1.0, 0)])
def test_only_a_fading_reference_lets_the_better_move_overtake_the_models_favourite_letter(share, played):
    reference, pairs, gaps = torch.tensor([-1.0, -6.0]), torch.tensor([[1, 0], [0, 1]]), torch.tensor([0.7, 0.3])
    scores = reference.clone().requires_grad_()
    optimiser = torch.optim.SGD([scores], lr=2)
    for step in range(80):
        optimiser.zero_grad()
        dpo_sums(scores, share(step, 80) * reference, pairs, 0.5, gaps)["loss"].backward()
        optimiser.step()
    assert scores.argmax() == played


def test_mining_against_the_league_needs_no_model_and_its_pairs_are_letters_with_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "start_ray", lambda self: pytest.fail("Ray was started"))
    negotiation.mine(load_settings(None, [f"out={tmp_path}", "limit=6"]))
    pairs = pairs_in(RunFolder(str(tmp_path)), "pairs")
    assert {pair[side][0]["content"] for pair in pairs for side in ("chosen", "rejected")} <= set(LETTERS[: len(MOVES)])
    assert min(pair["gap"] for pair in pairs) > 0.0099
    assert all(len(state.gaps) == len(state.pairs) > 4 for state in group_by_prompt(pairs))
    assert group_by_prompt(pairs_in(str(tmp_path / "pairs"), "pairs")) == group_by_prompt(pairs)


@pytest.mark.parametrize(
    ("overrides", "rate", "beta"),
    [([], 5e-4, 0.5), (["dpo.beta=0.1"], 5e-4, 0.1), (["acts=text"], 5e-6, 0.1), (["train.tuning=full"], 5e-6, 0.5)],
)
def test_a_dry_run_prints_the_defaults_that_the_run_would_use(tmp_path, capsys, overrides, rate, beta):
    with pytest.raises(SystemExit):
        main(["run", f"out={tmp_path}", *overrides, "--dry-run"])
    printed = yaml.safe_load(capsys.readouterr().out)["dpo"]
    assert (printed["learning_rate"], printed["beta"]) == (rate, beta)


def stages(tmp_path, *overrides):
    setup = resolve_for_training(load_settings(None, [f"out={tmp_path}", "wording=template", *overrides]))
    return {stage.name: stage for stage in training_stages(setup)}


def test_searches_rest_on_the_planner_and_on_whom_they_imagine(tmp_path):
    usual, named = (stages(tmp_path, *more)["mine"].fingerprint for more in ([], ["train_against=league"]))
    assert (usual["counterpart in the search"], named["counterpart in the search"]) == ("crowd", "league")
    assert {"the version of the search", "the version of generalist"} <= usual.keys()


def test_against_its_own_agent_each_round_meets_the_policy_of_the_one_before(tmp_path):
    found = stages(tmp_path, "train_against=dmna", "rounds=3")
    met = [found[name].roles["counterpart/policy"].output for name in ("mine-1", "mine-2", "mine")]
    assert met == [None, "rounds/1/policy", "rounds/2/policy"]


def test_an_opponent_that_needs_training_is_trained_first(tmp_path):
    found = stages(tmp_path, "agents=dmna", "train_against=prodsp", "planner.name=tiny")
    assert list(found) == ["planner", "ppo", "mine", "train"] and "ppo" in found["mine"].after


@pytest.mark.ray
def test_two_rounds_of_dpo_on_two_workers_hand_over_the_best_that_they_measured(local_ray, tiny_model, tmp_path):
    asked = [f"out={tmp_path}", f"models.default.name={tiny_model}", "task=terms-bench", "agents=dmna", "limit=24"]
    asked += ["rounds=2", "train.workers=2", "dpo.epochs=2", "dpo.learning_rate=1e-2", "dpo.validation_cases=12"]
    negotiation.mine(load_settings(None, asked))
    negotiation.train(load_settings(None, asked))
    records = RunFolder(str(tmp_path)).stages
    first, second = (records[name]["summary"] for name in ("train-1", "train"))
    for summary in (first, second):
        measured = [step["validation_se"] for step in summary["history"] if "validation_se" in step]
        assert len(measured) == 2 and summary["validation"]["kept"] == max(summary["validation"]["start"], *measured)
    assert first["validation"]["step"] and second["validation"]["start"] == pytest.approx(first["validation"]["kept"])
    before, after = (load_file(tmp_path / each / "adapter_model.safetensors") for each in ("rounds/1/policy", "policy"))
    assert all(torch.equal(before[name], after[name]) for name in before) == (second["validation"]["step"] == 0)
    assert change_from_base(tmp_path / "policy") > 0.01
